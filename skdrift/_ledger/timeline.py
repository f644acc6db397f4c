"""How far a ledger has got in time, and the signs that a time is a slip."""

import math
import time
import warnings
from dataclasses import dataclass, field

import numpy as np

from skdrift._jit.arrays import Floats
from skdrift._ledger.entries import Clock

_N_REACHED = 1000
_LEAP = 100  # A pause that is this many times the wait, and all the time before it, is in doubt.
_MONTH = 35 * 86_400e6  # No pause between dates is in doubt unless it is longer.


@dataclass
class Timeline:
    now: float = -math.inf
    first: float = math.inf  # The time of the earliest row.
    last: float = -math.inf  # The latest row time in the last call only, so a typo does not stick.
    reached: Floats = field(default_factory=lambda: np.empty(0))  # The latest values of `now`.

    @property
    def latest(self) -> float:
        return max(self.now, self.last)

    def note_rows(self, times: Floats) -> None:
        self.first, self.last = min(self.first, float(times.min())), float(times.max())

    def move_to(self, now: float) -> None:
        self.now, self.reached = now, np.append(self.reached, now)[-_N_REACHED:]

    def is_repeat(self, now: float, wait: float) -> bool:
        """Return whether `now` has been dealt with, though the clock may have gone back since."""
        if now > self.now:
            return now > self.last + wait and now in self.reached
        is_ahead = self.now > max(now, self.last) + wait  # Of this call, and of the rows too.
        is_too_old = len(self.reached) == _N_REACHED and now < self.reached.min()
        return not is_ahead or is_too_old or now in self.reached

    def check(self, name: str, times: Floats, clock: Clock, wait: float) -> None:
        """Refuse a leap from the past into the future, and warn of any other that is vast."""
        if not len(times):
            return
        start = self.latest if self.latest > -math.inf else np.median(times)
        steps = np.append(start, np.sort(times[times > start]))
        if len(steps) == 1:
            return
        longest = np.diff(steps).argmax()
        before, after = steps[longest : longest + 2]
        usual = 2 * wait + _MONTH * clock.are_dates
        if after - before <= usual:
            return
        leap = f"{name} leaps from {clock.show(before)} to {clock.show(after)}"
        if clock.are_dates and before <= time.time() * 1e6 < after - usual:
            raise ValueError(f"{leap}, which is far in the future. Correct the date.")
        if 0 < _LEAP * max(wait, before - min(self.first, times.min())) < after - before:
            warnings.warn(f"{leap}. Is that a typo, or another unit of time?", stacklevel=4)

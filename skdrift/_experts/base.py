"""What an expert is given, and what it must supply."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

from skdrift._jit.arrays import Floats, Integers, Record, resize

KINDS: dict[str, type["Expert"]] = {}


class Shape(NamedTuple):
    """The sizes on which arrays depend."""

    width: int  # How many weights a linear score has: the intercept's, and one for each input.
    n_outputs: int  # The length of a forecast: at least 2 classes, or a mean and a spread.
    sparse: bool
    row_length: int  # The most entries that `Row.z` can have: `width`, unless rows are sparse.
    is_level: tuple[bool, ...]  # For each column of `Row.table`, whether it holds levels' codes.
    n_texts: int = 0

    @property
    def n_heads(self) -> int:
        """How many linear scores tell the classes apart: one each, or one for two."""
        return 1 if self.n_outputs == 2 else self.n_outputs


class Row(NamedTuple):
    """One row, as the steps see it."""

    stream: Record  # The `STREAM_STATS` of the rows before it.
    z: Floats  # The intercept's input, and then the standardised inputs; no zeros, if sparse.
    slots: Integers  # If sparse, the index of the weight of each entry of `z`.
    table: Floats  # Raw values and encoded categories, with NaN for a gap.
    terms: Integers  # Those of the text columns, hashed.
    raw: bool  # Whether an expert that has no pool should write scores, and not probabilities.
    late: bool = False  # Whether the pool is learning from forecasts that were made earlier,
    outdated: bool = False  # and whether an abrupt change has been found since.
    is_skimmed: bool = False  # Whether trees just store it, to save time in a long batch.


class Change(NamedTuple):
    """How a learner is changing. Classes and text columns are only ever appended."""

    old: Shape
    new: Shape
    sources: Integers | None  # For each weight, its old index or −1; None if each stays in place.
    columns: Integers | None = None  # Likewise, for each column of the table.
    # When the layout turns sparse, each old input is gain · new input + shift.
    gain: Any = None
    shift: Any = None
    dimensions: tuple[float, float] = (1.0, 1.0)  # The stream's, before and after that.


class Expert(ABC):
    """A way of predicting. It makes one forecast or several, each a probability for every class
    or, for a number, a mean and a spread: the size of error that it expects of what is served.

    A subclass is a frozen dataclass of its options, which are plain values. Its state is a named
    tuple of arrays, which it declares, and which the learner allocates, copies and saves.
    """

    #: The class's name in a pickle.
    kind: ClassVar[str]
    #: Whether `learn` needs `predict` to have just run on the same row.
    learns_from_forecast: ClassVar[bool] = False
    #: What it mainly reads of a row: the "inputs", the "table" or the "texts".
    reads: ClassVar[str] = "inputs"
    #: Those of its `fallbacks` that depend on the very last rows, and mislead if labels are late.
    need_prompt_labels: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        KINDS[cls.kind] = cls

    @property
    @abstractmethod
    def names(self) -> Sequence[str]:
        """The name of each forecast."""

    @property
    def fallbacks(self) -> Sequence[str]:
        """The forecasts that are good enough to be served alone while the pool is learning."""
        return ()

    @property
    def trusted(self) -> Sequence[str]:
        """The forecasts, its own or others', that get most of the pool's weight at first."""
        return ()

    @abstractmethod
    def declare_state(self, shape: Shape) -> Any:
        """Declare the state of an expert that has seen nothing."""

    def declare_scratch(self, shape: Shape) -> Any:
        """Declare the arrays that the steps work in, and which are not saved.

        A field named `scaler` or `forecasts` is given the learner's own, to read.
        """
        return ()

    @property
    @abstractmethod
    def steps(self) -> tuple[Callable[..., None], Callable[..., None]]:
        """The two steps. Classes are coded 0, 1, ... in order of appearance.

        ``predict(state, scratch, row, forecasts)`` fills ``forecasts[forecast, output]``, and
        leaves the state alone. ``learn(state, scratch, row, forecasts, label, weight)`` learns the
        row, whose weight is about 1 for a typical row. State and scratch are passed by reference:
        read their fields by name, and do not unpack them.
        """

    def suits(self, shape: Shape) -> bool:
        """Return whether it can work at this shape. If not, it is retired for good."""
        return True

    def configure(self, state: Any, shape: Shape) -> None:
        """Bring the state into line with the options, when it is new or they have changed."""
        return

    def grow(self, state: Any, change: Change) -> Any:
        """Return the state for a new shape. The old state must stay as it is."""
        return resize(state, self.declare_state(change.new))

    def expect_column(self, state: Any, features: Sequence[int]) -> None:
        """Prepare, in place, for a column that has been missing until now, and has these numbers
        among the table's features."""
        return

    def linear_weights(self, state: Any, shape: Shape, stream: Record, shares: Floats) -> Any:
        """Return the weights on `Row.z`, (heads, width), of its forecasts' log-odds, summed with
        these `shares`; or 0 if they are not linear."""
        return 0.0

    def importances(self, state: Any, shape: Shape, stream: Record, shares: Floats) -> Any:
        """Return how much each of the features that it `reads` matters, or None."""
        return None

    def report(self, state: Any, shape: Shape, stream: Record) -> dict[str, float]:
        """Return what it has found out about the stream, by name."""
        return {}

"""Endless, seeded streams of labelled rows whose concept drifts.

Every stream has ``n_features``, gives its next rows through ``take(n)``, and can be iterated
over row by row. A copy or a pickle goes on from the row at which it was made.
"""

from skdrift._persistence import publish
from skdrift.streams._interval import DriftingInterval
from skdrift.streams._semicircle import RotatingSemicircle
from skdrift.streams._teacher import DriftingTeacher

__all__ = ["DriftingInterval", "DriftingTeacher", "RotatingSemicircle"]

publish(__name__, DriftingInterval, DriftingTeacher, RotatingSemicircle)

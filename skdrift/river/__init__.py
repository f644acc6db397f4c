"""skdrift's estimators and streams as native river objects. Needs the ``river`` extra."""

from skdrift._persistence import publish

try:
    from skdrift.river._classifier import RiverClassifier
    from skdrift.river._regressor import RiverRegressor
    from skdrift.river._stream import RiverStream
except ModuleNotFoundError as error:
    if error.name != "river":
        raise
    raise ImportError("skdrift.river needs river: install skdrift's `river` extra.") from error

__all__ = ["RiverClassifier", "RiverRegressor", "RiverStream"]

publish(__name__, RiverClassifier, RiverRegressor, RiverStream)

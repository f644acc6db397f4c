"""skdrift's classifiers and streams as native river objects. Needs the ``river`` extra."""

try:
    from skdrift.river._classifier import RiverClassifier
    from skdrift.river._stream import RiverStream
except ModuleNotFoundError as error:
    if error.name != "river":
        raise
    raise ImportError("skdrift.river needs river: install skdrift's `river` extra.") from error

__all__ = ["RiverClassifier", "RiverStream"]

# Pickles then name this package, and survive a move of the modules inside it.
RiverClassifier.__module__ = RiverStream.__module__ = __name__

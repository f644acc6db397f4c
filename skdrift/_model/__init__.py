"""The model under both faces: columns → experts → pool."""

from skdrift._model.model import Batch, Model
from skdrift._model.settings import Settings

__all__ = ["Batch", "Model", "Settings"]

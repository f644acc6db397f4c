"""The model under scikit-learn's estimators and river's: schema → experts → pool."""

from skdrift._model.batch import Batch
from skdrift._model.model import Model
from skdrift._model.settings import Settings

__all__ = ["Batch", "Model", "Settings"]

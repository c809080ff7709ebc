"""What every learner and every predictor offers."""

from abc import ABC, abstractmethod

from steelyard.core.arrays import Floats, Matrix
from steelyard.core.sample import Sample


class Predictor(ABC):
    """A fitted model, as a `@storable` dataclass. A row's answer never depends on the rest of its batch."""

    @abstractmethod
    def predict(self, X: Matrix) -> Floats:
        """Probabilities with one column for each class, or one value per row for regression."""


class Learner(ABC):
    @abstractmethod
    def fit(self, sample: Sample) -> Predictor:
        """Fit with the sample's weights as they are: their scale sets the strength of any penalty."""

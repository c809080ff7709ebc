"""Instance-based transfer learning: `train` and `weigh`, a service that calls them, and its client."""

from importlib import import_module
from typing import TYPE_CHECKING

from steelyard.core.errors import needing

if TYPE_CHECKING:
    from steelyard.app.client.answers import Dataset, Job, ServedPredictions, ServedWeights
    from steelyard.app.client.client import Client
    from steelyard.app.client.errors import JobFailed, ServiceError, Unreachable
    from steelyard.core.errors import InputError, SteelyardError
    from steelyard.core.models.file import load_model
    from steelyard.core.models.model import Model
    from steelyard.core.models.predictions import Predictions
    from steelyard.core.models.weights import Weights
    from steelyard.core.tasks.library import suggest, train, weigh

    __version__: str

__all__ = [
    "Client",
    "Dataset",
    "InputError",
    "Job",
    "JobFailed",
    "Model",
    "Predictions",
    "ServedPredictions",
    "ServedWeights",
    "ServiceError",
    "SteelyardError",
    "Unreachable",
    "Weights",
    "load_model",
    "suggest",
    "train",
    "weigh",
]

_HOMES = {
    "app.client.answers": ["Dataset", "Job", "ServedPredictions", "ServedWeights"],
    "app.client.client": ["Client"],
    "app.client.errors": ["JobFailed", "ServiceError", "Unreachable"],
    "core.errors": ["InputError", "SteelyardError"],
    "core.models.file": ["load_model"],
    "core.models.model": ["Model"],
    "core.models.predictions": ["Predictions"],
    "core.models.weights": ["Weights"],
    "core.tasks.library": ["suggest", "train", "weigh"],
}

if not TYPE_CHECKING:
    # Each name loads on first use: the client needs no numerical library, and the service no client.
    def __getattr__(name):
        if name == "__version__":
            return import_module("importlib.metadata").version("steelyard")
        for home, names in _HOMES.items():
            if name in names:
                with needing(f"steelyard.{name}", "--group client" if "client" in home else "."):
                    return getattr(import_module(f"steelyard.{home}"), name)
        raise AttributeError(f"module 'steelyard' has no attribute {name!r}")

    def __dir__():
        return [*globals(), *__all__, "__version__"]

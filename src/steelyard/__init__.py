"""Instance-based transfer learning: `train` and `weigh`, a service that calls them, and its client."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from steelyard.app.client.answers import Dataset, Job, Predictions, Weights
    from steelyard.app.client.client import Client
    from steelyard.app.client.errors import JobFailed, ServiceError, SteelyardError, Unreachable
    from steelyard.app.client.offline import load_model
    from steelyard.core.tasks.library import suggest, train, weigh

    __version__: str

__all__ = [
    "Client",
    "Dataset",
    "Job",
    "JobFailed",
    "Predictions",
    "ServiceError",
    "SteelyardError",
    "Unreachable",
    "Weights",
    "load_model",
    "suggest",
    "train",
    "weigh",
]

if not TYPE_CHECKING:
    # Every process of the service imports this package, and none of them needs the client.
    def __getattr__(name):
        if name == "__version__":
            return import_module("importlib.metadata").version("steelyard")
        if name not in __all__:
            raise AttributeError(f"module 'steelyard' has no attribute {name!r}")
        if name in ("suggest", "train", "weigh"):
            return getattr(import_module("steelyard.core.tasks.library"), name)
        modules = (
            import_module(f"steelyard.app.client.{m}") for m in ("errors", "answers", "offline", "client")
        )
        return next(getattr(module, name) for module in modules if hasattr(module, name))

    def __dir__():
        return [*globals(), *__all__, "__version__"]

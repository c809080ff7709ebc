"""The whole product as a library. The methods' classes load on first use, since predicting needs none."""

from importlib import import_module
from typing import TYPE_CHECKING

from steelyard.core.errors import InputError as InputError

if TYPE_CHECKING:
    from steelyard.core.methods import *  # noqa: F403
else:

    def __getattr__(name):
        if name == "__all__":
            return [each for each in vars(import_module("steelyard.core.methods")) if each[0] != "_"]
        # A module's name is asked for too, just before that module is imported.
        if name[0].isupper() or name in ("importance_resample", "rejection_sample"):
            return getattr(import_module("steelyard.core.methods"), name)
        raise AttributeError(f"module 'steelyard.core' has no attribute {name!r}")

    def __dir__():
        return [*globals(), *__getattr__("__all__")]

"""The numerics: arrays in, arrays out. Each folder exports its own methods."""

from steelyard.core.errors import InputError as InputError
from steelyard.core.generation import *  # noqa: F403
from steelyard.core.relational import *  # noqa: F403
from steelyard.core.selection import *  # noqa: F403
from steelyard.core.transfer import *  # noqa: F403
from steelyard.core.transfer.boosting import *  # noqa: F403
from steelyard.core.transfer.joint import *  # noqa: F403
from steelyard.core.weights import *  # noqa: F403

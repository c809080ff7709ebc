"""Instance generation: new rows and new images for the target."""

from steelyard.core.generation.style import StyleTransfer as StyleTransfer
from steelyard.core.generation.table import TableGenerator as TableGenerator

"""One encoder for each type of column. A new one is a file here and a name in `ENCODERS`."""

from steelyard.core.features.encoders.base import ColumnEncoder
from steelyard.core.features.encoders.categories import Categories
from steelyard.core.features.encoders.numbers import Numbers
from steelyard.core.features.encoders.terms import Terms
from steelyard.core.features.encoders.text import Text
from steelyard.core.features.encoders.ticks import Ticks
from steelyard.core.features.encoders.vectors import Vectors

ENCODERS: list[type[ColumnEncoder]] = [Numbers, Categories, Ticks, Vectors, Text, Terms]

"""Moved to steelyard.core.domains."""

from steelyard.core.domains import Domains as Domains
from steelyard.core.domains import effective_size as effective_size

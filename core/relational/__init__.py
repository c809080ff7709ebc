"""Markov logic networks and their transfer between domains."""

from steelyard.core.relational.model import RelationalModel as RelationalModel
from steelyard.core.relational.tamar import TAMAR as TAMAR

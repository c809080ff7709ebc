"""Trainers: a model for the target from source and target rows."""

from steelyard.core.transfer.pooled import Pooled as Pooled
from steelyard.core.transfer.source_only import SourceOnly as SourceOnly
from steelyard.core.transfer.target_only import TargetOnly as TargetOnly
from steelyard.core.transfer.weighted import Weighted as Weighted

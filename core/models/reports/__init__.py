"""The reports: their typed sections and verdicts."""

from steelyard.core.models.reports.sections import *  # noqa: F403

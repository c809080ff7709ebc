"""The first step: models of the source."""

"""Estimators of one weight per source row, from unlabelled target rows."""

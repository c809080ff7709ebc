"""A job's tables as one set of rows and columns: roles, conditions, stacking and the label."""

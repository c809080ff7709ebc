"""The source in the target's names, spellings and units: as the user gives them, or inferred."""

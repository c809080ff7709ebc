"""Everything that lasts, in one database."""

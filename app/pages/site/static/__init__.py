"""The pages' scripts and styles."""

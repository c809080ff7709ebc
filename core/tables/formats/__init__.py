"""The file formats, each read as untyped columns."""

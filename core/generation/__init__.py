"""New target instances, made with the help of the source."""

"""The second step of `auto`: a fitted source, adapted to one target."""

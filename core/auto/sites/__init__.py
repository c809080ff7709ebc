"""The second step of `auto` for many sites at once: what they share, and how each departs from it."""

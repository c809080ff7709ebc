"""The first step of `auto`: models of the source, which know no target label."""

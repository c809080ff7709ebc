"""The loops that numba compiles: the fused program and the tree walks."""

"""Ratios that are sums of kernels."""

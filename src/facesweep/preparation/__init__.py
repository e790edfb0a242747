"""Compiling kernels ahead of time, for container images."""

"""Turns JAX releases into a conda channel, with evidence for every package."""

__version__ = "0.1.0"

"""Slipway: an ML library's CI and release platform, declared in one file."""

__version__ = "0.2.0"

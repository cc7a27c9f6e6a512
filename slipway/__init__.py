"""Slipway: an ML library's CI and release platform, declared in one file.

Our code runs in four places: `ci` in a library's jobs, `controller` on AWS Lambda, `node` on a GPU machine, and the
rest on a person's machine or in the infrastructure repo's jobs. Each package's docstring says more.
"""

__version__ = "0.3.0"

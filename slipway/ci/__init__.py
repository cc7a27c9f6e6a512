"""The program that runs in a GitHub Actions job. Each stack's tools repo holds a copy, with spec/ and actions/.

`slipway legs` and `slipway run` start it on a developer's machine, through developer.py and the local.py modules.
What runs a leg or a gate imports only the standard library, and runs on Python 3.10 or later.
"""

"""The program that runs in a GitHub Actions job. Each stack's tools repo holds a copy, with spec/ and actions/.

What runs a leg or a gate imports only the standard library, and runs on Python 3.10 or later.
"""

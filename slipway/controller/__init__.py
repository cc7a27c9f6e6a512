"""Runs on AWS Lambda: the controller that starts and ends the pools' machines.

`handlers` holds the functions, and `reconcile` makes one pass: reading, deciding, acting. It is deployed alone, so it
imports nothing else of Slipway.
"""

"""`slipway setup`: does all of a first deployment's preparation that a program can, and asks for the rest.

It runs on a person's machine, and keeps no record of its progress. Each step looks at what exists, so it can be
stopped and run again at any point.
"""

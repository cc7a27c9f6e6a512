"""`slipway eject`: hands a repo back to its people. `plan.py` only reads, and `steps.py` only does what was planned.

The rulesets lose `slipway/` from their names, and the deploy App's bypass. A branch that only a pattern matches gets
the same workflows, and keeps its own legs. If it lacks a valid slipway.yaml or a file that `jobs` calls, it keeps its
old workflows. It then requires no gate, unless the repo used neither pools nor AWS.
"""

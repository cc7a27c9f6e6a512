"""Reads the stack's state, GitHub, AWS and registries, and ends in one frozen value: `observed.Observed`.

Nothing here writes. A refusal that needs to see what is live belongs here, and one that needs only the stack file
belongs in `slipway.spec`. The Pulumi program and `slipway doctor` share these checks.
"""

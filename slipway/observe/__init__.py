"""Reads the stack's state, GitHub, AWS and registries, and ends in one frozen value: `observed.Observed`.

Nothing here writes. A refusal that needs to see what is live belongs here, and one that needs only the stack file
belongs in `slipway.spec`. It runs in the Pulumi program, and in `slipway doctor` on a person's machine.
"""

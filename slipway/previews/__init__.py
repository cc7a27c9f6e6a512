"""Runs in the infrastructure repo's jobs: previews and the drift report. `slipway diff` shows the same locally."""

"""Runs on a person's machine, as `slipway doctor`: read-only checks of what would fail halfway through an update."""

"""Runs on a person's machine, as `slipway import`: writes the entry of `repos` that adopts a live repo as it is."""

"""`slipway import`: writes the entry of `repos` that adopts a live repo as it is."""

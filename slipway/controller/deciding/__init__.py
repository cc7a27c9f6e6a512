"""The second step of a pass: a `State` and the time become a list of actions. Pure."""

"""What GitHub holds now, and whether the stack can be deployed over it."""

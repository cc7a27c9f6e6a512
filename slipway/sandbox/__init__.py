"""Runs on a person's machine: the sandbox, which aims the real Pulumi engine and providers at local stand-ins."""

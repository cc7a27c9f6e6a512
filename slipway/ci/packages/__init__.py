"""Builds, checks and publishes packages."""

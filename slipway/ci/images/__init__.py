"""Builds, stages and publishes images."""

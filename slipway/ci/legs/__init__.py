"""Runs one leg, or the lint."""

"""Sums up a run: its table, its coverage and the daily issue."""

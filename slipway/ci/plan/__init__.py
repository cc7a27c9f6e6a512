"""Decides what a run does, stage by stage, and judges it at the gate."""

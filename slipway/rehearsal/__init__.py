"""Runs on a person's machine, as `slipway rehearse`: plays the workflows of a sandbox repo."""

from .job import StandIn, Step, StepError
from .rehearsal import Rehearsal
from .results import Job, Outcome, Published

__all__ = ["Job", "Outcome", "Published", "Rehearsal", "StandIn", "Step", "StepError"]

"""The leg's record, from which the run's table is made. It is in the artifact results-<leg>."""

import json
from typing import Any

from ..job import temporary
from ..tasks import LegDefinition
from . import artifact

FILE = artifact.RESULTS / "slipway-leg.json"


def write(leg: LegDefinition, outcome: str, cause: str, **more: object) -> None:
    """The cause must be masked already."""
    record = {"leg": leg.name, "wheel": leg.wheel, "required": leg.required, "outcome": outcome, "cause": cause}
    record |= {"began": False, "seconds": 0, "counts": {}, "failures": {}, **more}
    artifact.write(FILE, json.dumps(record, indent=1).encode())


def read() -> dict[str, Any]:
    return dict(json.loads(temporary(artifact.FOLDER, str(FILE)).read_bytes()))


def amend(outcome: str, cause: str) -> None:
    """Say how the leg ended after all. What its tests did stays."""
    artifact.write(FILE, json.dumps(read() | {"outcome": outcome, "cause": cause}, indent=1).encode())

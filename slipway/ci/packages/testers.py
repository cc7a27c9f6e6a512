"""Notes which of the repo's own wheels a leg in `tested_by` can get. Only those may fail on a plain machine."""

import re
from dataclasses import replace

from slipway.spec import Leg
from slipway.spec.library import in_checkout, read_library
from slipway.spec.problems import SpecError
from slipway.spec.runs_on import runs_on, system_of

from ..job import StepError
from ..settings import Settings
from . import dist
from .slipway_wheels import contents

_ARM = re.compile(r"(?i)(?<![a-z])(arm|aarch)(64)?(?![a-z])")
_INTEL_MAC = re.compile(r"(?i)intel|x64|x86|-large")
_PLATFORMS = {
    ("Linux", False): r"\w*linux\w*_x86_64",
    ("Linux", True): r"\w*linux\w*_aarch64",
    ("macOS", False): r"macosx_\w+_(x86_64|universal2)",
    ("macOS", True): r"macosx_\w+_(arm64|universal2)",
    ("Windows", False): "win_amd64",
    ("Windows", True): "win_arm64",
}
"""By a machine's system, and whether it is arm."""


def _can_get(leg: Leg, wheel: str) -> bool:
    """A runner's labels tell its machine, and a pool's is x86-64. An image or a hook may bring any Python."""
    system, labels = system_of(leg.runner), str(runs_on(leg.runner))
    is_arm = bool(_ARM.search(labels) or (system == "macOS" and not _INTEL_MAC.search(labels)))
    start, _, platforms = wheel.removesuffix(".whl").rpartition("-")
    if not any(re.fullmatch(f"any|{_PLATFORMS[system, is_arm]}", each) for each in platforms.split(".")):
        return False
    python = None if "before" in leg.hooks else re.fullmatch(r"3\.(\d+)(?:\.\d+)?(t?)", leg.python or "")
    return not python or contents.fits(f"{start}-any.whl", int(python[1]), python[2])


def main() -> None:
    try:
        legs = read_library(in_checkout(), Settings.load().terms).wheel_legs
    except SpecError as error:
        raise StepError(str(error)) from None

    def fits(built: dist.Built) -> bool:
        named = (leg for name, leg in legs.items() if {name, leg.key} & {*(built.tested_by or ())})
        return any(_can_get(leg, built.name) for leg in named)

    dist.save([replace(built, fits_a_tester=fits(built)) if built.build else built for built in dist.load_all()])

"""Whether this node is fit for a job. Each check raises `NodeError` with what is wrong."""

import re

from .config import NodeError, Settings
from .waiting import output_of

# nvidia-smi can list GPUs that CUDA cannot use, as it does until the NVSwitch fabric is up.
_START_CUDA = "import ctypes, sys; e = ctypes.CDLL('libcuda.so.1').cuInit(0); sys.exit(f'cuInit: {e}' if e else 0)"


def check_docker() -> None:
    output_of("docker", "info")


def check(settings: Settings, gpus: int) -> None:
    if gpus:
        _check_gpus(settings, gpus)
    if settings.efas:
        _check_efa(settings)


def devices(settings: Settings, gpus: int) -> list[str]:
    """Return a container's device files. With `--gpus` alone, it loses its GPUs whenever systemd reloads."""
    patterns = ("nvidia[0-9]*", "nvidiactl", "nvidia-uvm*") if gpus else ()
    nvidia = sorted(str(path) for pattern in patterns for path in settings.path("dev").glob(pattern))
    return nvidia + _efa_devices(settings)


def _efa_devices(settings: Settings) -> list[str]:
    return sorted(map(str, settings.path("dev/infiniband").glob("uverbs*"))) if settings.efas else []


def _check_gpus(settings: Settings, expected: int) -> None:
    query = "--query-gpu=index,ecc.errors.uncorrected.volatile.total"
    listing = output_of(settings.path("usr/bin/nvidia-smi"), query, "--format=csv,noheader")
    gpus = re.findall(r"^(\d+), (.+)$", listing, re.MULTILINE)
    if len(gpus) < expected:
        raise NodeError(f"nvidia-smi sees {len(gpus)} of {expected} GPUs")
    for index, errors in gpus:
        if errors not in ("0", "[N/A]"):
            raise NodeError(f"GPU {index} reports uncorrected memory errors: {errors}")
    try:
        output_of(settings.path("usr/bin/python3"), "-c", _START_CUDA)
    except NodeError as error:
        raise NodeError(f"CUDA does not start: {error}") from None


def _check_efa(settings: Settings) -> None:
    listing = output_of(settings.path("opt/amazon/efa/bin/fi_info"), "-p", "efa", "-t", "FI_EP_RDM")
    # A device is listed once for each of its fabrics, always with the same domain.
    found = min(len(set(re.findall(r"^\s*domain: (\S+)", listing, re.MULTILINE))), len(_efa_devices(settings)))
    if found < settings.efas:
        raise NodeError(f"{found} of {settings.efas} EFA devices are usable")

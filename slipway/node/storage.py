"""Instance storage, which is several times as fast as the root disk and costs nothing more."""

import shutil
import time
from pathlib import Path

from .config import NodeError, Settings
from .log import log
from .waiting import output_of, retry

MOUNT_SECONDS = 30
_SERVICES = ("docker.socket", "docker.service", "containerd.service")
# Docker keeps images in the first or, with the containerd image store, in the second.
_DOCKER_FOLDERS = ("var/lib/docker", "var/lib/containerd")


def find(settings: Settings) -> Path | None:
    """Return where the AMI has mounted the instance storage, or None if there is none that will do."""
    models = settings.path("sys/block").glob("nvme*/device/model")
    if not any("Instance Storage" in model.read_text() for model in models):
        return None
    disk = settings.path("opt/dlami/nvme")
    try:
        retry(lambda: output_of(settings.path("usr/bin/mountpoint"), disk), time.time() + MOUNT_SECONDS)
    except NodeError as error:
        log.info("using the root disk: %s", error)
        return None
    if shutil.disk_usage(disk).total < settings.least_disk_gb * 10**9:
        log.info("using the root disk: the instance storage is smaller than disk_gb")
        return None
    return disk


def move_folder(settings: Settings, disk: Path, folder: Path) -> None:
    """Put a folder on the instance storage, empty. Its path stays the same, so no config file has to change."""
    source = disk / folder.name
    source.mkdir(exist_ok=True)
    folder.mkdir(parents=True, exist_ok=True)
    output_of(settings.path("usr/bin/mount"), "--bind", source, folder)


def move_docker(settings: Settings, disk: Path) -> None:
    if output_of("docker", "image", "ls", "--quiet").strip():
        log.info("Docker stays on the root disk, with the images that the AMI holds")
        return
    systemctl = settings.path("usr/bin/systemctl")
    output_of(systemctl, "stop", *_SERVICES)
    for folder in _DOCKER_FOLDERS:
        move_folder(settings, disk, settings.path(folder))
    output_of(systemctl, "start", *_SERVICES)

"""All that a node does between its config and its job. Whatever can run side by side does."""

import json
import os
import time
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from dataclasses import asdict
from functools import partial
from pathlib import Path

from . import caches, health, pulling, runner, storage
from .cloud import Cloud
from .config import Config, Group, Job, Settings
from .log import log
from .store import JobStore, LastRun
from .waiting import in_background, output_of, retry

HOME = "opt/slipway"
DRIVER_SECONDS = 180
"""Docker and the GPUs' fabric may still be starting."""


def prepare(settings: Settings, config: Config, cloud: Cloud) -> Group:
    """Return when the node can take its job. The image and the caches may still be on their way."""
    home, gpus = settings.path(HOME), settings.gpus[cloud.instance_type]
    until = min(time.time() + DRIVER_SECONDS, config.start_by)
    peers = [(address, settings.port) for address in config.peers]
    job = _job(settings, config, cloud)
    group = partial(Group, config.rank, peers, config.token, str(home), gpus, job=job)

    devices_checked = _start("checked the devices", lambda: retry(lambda: health.check(settings, gpus), until))
    last_run = in_background(JobStore(job).last_run)
    disk = storage.find(settings)
    _make_home(settings, disk)
    docker_ready = _start("started Docker", lambda: _start_docker(settings, disk, until))
    signed_in = _start("signed in to ECR", lambda: _sign_in(settings, cloud))
    needed = [devices_checked, docker_ready, signed_in]
    if not config.rank:
        needed.append(_start("installed the runner", lambda: _install_runner(settings, config)))
    in_background(lambda: _fetch_ahead(group(), last_run.result(), [docker_ready, signed_in]))
    for each in wait(needed, return_when=FIRST_EXCEPTION).done:
        each.result()

    output_of("chown", "-R", f"{settings.user}:", home / "docker")  # The job may log in to more registries.
    ready = group(health.devices(settings, gpus))
    (home / "group.json").write_text(json.dumps(asdict(ready)))
    return ready


def _start(done: str, work: Callable[[], object]) -> Future[None]:
    def timed() -> None:
        began = time.monotonic()
        work()
        log.info("%s in %.1f s", done, time.monotonic() - began)

    return in_background(timed)


def _job(settings: Settings, config: Config, cloud: Cloud) -> Job:
    return Job(
        repository=config.repository.lower(),
        leg=config.leg,
        trust=config.trust,
        region=settings.region,
        bucket=settings.bucket,
        store_keys=config.store_keys or {},
        registry_url=settings.registry_url,
        mirror=settings.mirror,
        staged_in=config.staged_in,
        instance_type=cloud.instance_type,
        zone=cloud.zone,
        market=config.market,
        hourly_usd=config.hourly_usd,
        queued_at=config.queued_at,
        launched_at=config.launched_at,
    )


def _make_home(settings: Settings, disk: Path | None) -> None:
    """The runner, the checkout and the caches all lie in this folder."""
    home = settings.path(HOME)
    if disk:
        storage.move_folder(settings, disk, home)
    for folder in ("caches", "docker"):
        (home / folder).mkdir(parents=True)
    home.chmod(0o700)
    output_of("chown", "-R", f"{settings.user}:", home)
    os.environ["DOCKER_CONFIG"] = str(home / "docker")


def _start_docker(settings: Settings, disk: Path | None, until: float) -> None:
    retry(health.check_docker, until)
    if disk:
        storage.move_docker(settings, disk)
        retry(health.check_docker, until)


def _sign_in(settings: Settings, cloud: Cloud) -> None:
    temporary = settings.path(HOME) / "docker/temporary.json"
    temporary.write_text(json.dumps({"auths": cloud.registry_logins()}))
    temporary.replace(temporary.with_name("config.json"))  # `docker info` may be reading it.


def _install_runner(settings: Settings, config: Config) -> None:
    folder = settings.path(HOME) / "runner"
    runner.install(config, folder)
    output_of("chown", "-hR", f"{settings.user}:", folder)


def _fetch_ahead(group: Group, last_run: LastRun, docker: list[Future[None]]) -> None:
    caches.LegCaches(filter(caches.NAME.fullmatch, last_run.caches), group, log.info)
    if last_run.image and not last_run.image.startswith("-"):
        for each in docker:
            each.result()
        pulling.pull_ahead(last_run.image, group)

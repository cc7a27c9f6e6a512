"""All that a node does before its job. Whatever can run side by side does.

While a node boots, it begins to fetch the image and the caches that its leg used last time. That cannot help a leg's
first run, one that runs only in releases, or an image that needs the job's own login.
"""

import json
import os
import shutil
import time
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from dataclasses import asdict
from functools import partial
from pathlib import Path

from . import caches, health, pulling, runner, storage
from .cloud import Cloud
from .config import Config, Group, Job, Notice, Settings
from .log import log
from .store import JobStore, LastRun
from .waiting import in_background, output_of, retry

HOME = "opt/slipway"
DRIVER_SECONDS = 180
"""Docker and the GPUs' fabric may still be starting."""
MOST_IMAGES = 3
"""A spare that outlasts many jobs of other legs must not fill its disk with their images."""

_Work = list[Future[None]]


class Preparation:
    """Each method returns when the node is ready. The image and the caches may still be on their way."""

    def __init__(self, settings: Settings, cloud: Cloud) -> None:
        self._settings, self._cloud = settings, cloud
        self._home, self._gpus = settings.path(HOME), settings.gpus[cloud.instance_type]
        self._machine: tuple[Future[None], Future[None]] | None = None
        self._runner: tuple[str, str | None] | None = None
        self._images: list[list[str]] = []

    def as_a_spare(self, notice: Notice) -> None:
        """Each later notice can name a newer runner, or another image."""
        docker, others = self._begin(notice, notice.deadline, with_runner=True)

        def pull() -> None:
            _finish(docker)
            pulling.pull_for_a_spare(notice.digests, self._home)

        if notice.digests and notice.digests not in self._images and len(self._images) < MOST_IMAGES:
            self._images.append(notice.digests)
            in_background(pull)
        _finish(docker + others)

    def for_a_job(self, config: Config) -> Group:
        settings, home = self._settings, self._home
        peers = [(address, settings.port) for address in config.peers]
        job = _job(settings, config, self._cloud)
        group = partial(Group, config.rank, peers, config.token, str(home), self._gpus, job=job)

        last_run = in_background(JobStore(job).last_run)
        docker, others = self._begin(config, config.start_by, with_runner=not config.rank)
        in_background(lambda: _fetch_ahead(group(), last_run.result(), docker))
        _finish(docker + others)

        output_of("chown", "-R", f"{settings.user}:", home / "docker")  # The job may log in to more registries.
        ready = group(health.devices(settings, self._gpus))
        (home / "group.json").write_text(json.dumps(asdict(ready)))
        return ready

    def _begin(self, told: Config | Notice, until: float, *, with_runner: bool) -> tuple[_Work, _Work]:
        """Begin what is not done yet. Return what a pull waits for, and the rest."""
        settings = self._settings
        self._machine = devices_checked, docker_ready = self._machine or self._begin_once(until)
        # A login lasts 12 hours, and a spare can have waited for longer.
        signed_in = _start("signed in to ECR", lambda: _sign_in(settings, self._cloud))
        others = [devices_checked]
        if with_runner and self._runner != (release := (told.runner_url, told.runner_sha256)):
            self._runner = release
            others.append(_start("installed the runner", lambda: _install_runner(settings, *release, until)))
        return [docker_ready, signed_in], others

    def _begin_once(self, start_by: float) -> tuple[Future[None], Future[None]]:
        settings, until = self._settings, min(time.time() + DRIVER_SECONDS, start_by)
        checked = _start("checked the devices", lambda: retry(lambda: health.check(settings, self._gpus), until))
        disk = storage.find(settings)
        _make_home(settings, disk)
        return checked, _start("started Docker", lambda: _start_docker(settings, disk, until))


def _finish(work: _Work) -> None:
    for each in wait(work, return_when=FIRST_EXCEPTION).done:
        each.result()


def _start(done: str, work: Callable[[], object]) -> Future[None]:
    def timed() -> None:
        began = time.monotonic()
        work()
        log.info("%s in %.1f s", done, time.monotonic() - began)

    return in_background(timed)


def _job(settings: Settings, config: Config, cloud: Cloud) -> Job:
    return Job(
        root=settings.root,
        deadline=config.deadline,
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


def _install_runner(settings: Settings, url: str, sha256: str | None, until: float) -> None:
    folder = settings.path(HOME) / "runner"
    shutil.rmtree(folder, ignore_errors=True)
    runner.install(url, sha256, folder, until)
    output_of("chown", "-hR", f"{settings.user}:", folder)


def _fetch_ahead(group: Group, last_run: LastRun, docker: _Work) -> None:
    caches.LegCaches(filter(caches.NAME.fullmatch, last_run.caches), group, log.info)
    if last_run.image and not last_run.image.startswith("-"):
        _finish(docker)
        pulling.pull_ahead(last_run.image, group)

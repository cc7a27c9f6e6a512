"""Times the commands of slipway-ci: a cached image build against a cold one, and a promotion against a rebuild.

Each measurement gets a Docker engine that has never run, as a hosted runner would. That needs root and dockerd.

`build-image` and `promote` are timed from start to exit, with the build's own `type=registry,mode=max` cache. The image
starts from the sandbox's Python image. One layer installs botocore and pulumi-aws from local wheels, in place of a
library's heavy dependencies, and the last layers install the example library. A real image with CUDA is far larger, and
far slower to build.

Both registries are `crane registry serve` on loopback. Over a network every case takes longer, and those that mostly
move layers, such as promotion, lose the most. The builder is the engine's own, which downloads and unpacks every cached
layer even when nothing changed. That is most of a cached build's time. The workflows use a `docker-container` builder,
which cannot be started offline.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from importlib import metadata
from pathlib import Path

from slipway.ci.settings import PATH, ImageSettings, Settings
from slipway.rehearsal.engine import Engine
from slipway.sandbox import base_image, example, packages
from slipway.sandbox.toolchain import tool

DOCKER_ENGINE = Path(__file__).parents[1] / ".ci" / "docker-engine"

# The engine has no bridge network.
DOCKERFILE = """\
ARG BASE_IMAGE=scratch
FROM ${BASE_IMAGE}
RUN --network=none --mount=source=wheels,target=/wheels pip install --no-index --no-deps /wheels/*.whl
COPY pyproject.toml README.md /opt/trainer/
COPY src /opt/trainer/src
RUN --network=none pip install --no-index /opt/trainer
"""

# This Python has the libraries, so the time that a job takes to install them is left out.
SLIPWAY_CI = """\
import sys
from slipway.ci import commands, libraries
libraries.enter = lambda group: None
commands.main(sys.argv[1:])
"""

COLD, CACHED, EDITED = "Cold build", "Cached build, nothing changed", "Cached build, library code changed"
REBUILD, PROMOTION = "Rebuild for production", "Promotion"


@contextmanager
def registry(folder: Path) -> Iterator[str]:
    """An empty registry's address."""
    blobs = Path(tempfile.mkdtemp(dir=folder))
    log = blobs.with_suffix(".log")
    argv = [tool("crane"), "registry", "serve", "--address", "127.0.0.1:0", "--disk", blobs]
    with log.open("w") as output, subprocess.Popen(argv, stderr=output) as crane:
        try:
            while not (port := re.search(r"serving on port (\d+)\n", log.read_text())):
                if crane.poll() is not None:
                    sys.exit(log.read_text())
                time.sleep(0.05)
            yield f"127.0.0.1:{port[1]}"
        finally:
            crane.kill()
    shutil.rmtree(blobs)


@contextmanager
def fresh_engine(folder: Path) -> Iterator[dict[str, str]]:
    try:
        host = subprocess.check_output([DOCKER_ENGINE, "start", folder / "engine"], text=True).strip()
        engine = Engine.at(host)
        assert engine
        yield engine.env(folder / "docker-config")
    finally:
        subprocess.run([DOCKER_ENGINE, "stop", folder / "engine"], check=True)


def write_checkout(folder: Path, dependencies: list[str]) -> None:
    """The example library with its settings, and an image that first installs its dependencies."""
    images = ImageSettings("images.yaml", changes=[], dockerfile="Dockerfile")
    settings = Settings("trainer", "acme", tools="", protected=["main"], terms={}, production=True, images=images)
    texts = {PATH: json.dumps(asdict(settings)), "Dockerfile": DOCKERFILE}
    files = example.files() | {path: text.encode() for path, text in texts.items()}
    for package in map(metadata.distribution, dependencies):
        files[f"wheels/{packages.wheel_name(package)}"] = packages.wheel_of(package)
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    subprocess.run(["git", "init", "--quiet", folder], check=True)


def seconds_of(command: str, checkout: Path, staging: str, repository: str) -> float:
    with fresh_engine(checkout.parent) as engine:
        env = {
            "PATH": f"{tool('docker').parent}{os.pathsep}{os.environ['PATH']}",
            "RUNNER_TEMP": str(checkout.parent),
            "INPUTS": json.dumps({"image": "trainer", "repository": repository, "push": True, "cache": True}),
            "STAGING": staging,
            "GITHUB_REPOSITORY": "acme/trainer",
            "GITHUB_REF_NAME": "main",
            "GITHUB_SHA": "0" * 40,
            "GITHUB_RUN_ID": "1",
            "GITHUB_RUN_ATTEMPT": "1",
            **engine,
        }
        started = time.perf_counter()
        argv = [sys.executable, "-B", "-c", SLIPWAY_CI, command]
        done = subprocess.run(argv, cwd=checkout, env=env, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stdout + done.stderr)
        return time.perf_counter() - started


def one_round(checkout: Path) -> Iterator[tuple[str, float]]:
    """Production is another registry, and empty each time, so that every layer has to reach it.

    The cold build pushes to a staging registry that holds only the base image, and the cached ones use what it pushed.
    The rebuild has no cache.
    """
    with registry(checkout.parent) as staging:
        base_image.publish(f"http://{staging}")

        def write_config(production: str) -> None:
            entry = f"IMAGE_NAME: trainer, TAGS: [{production}/trainer:1], BASE_IMAGE: {staging}/{base_image.REFERENCE}"
            (checkout / "images.yaml").write_text(f"- {{{entry}}}\n")

        write_config(staging)
        repository = f"{staging}/staging"
        for case in (COLD, CACHED, EDITED):
            if case == EDITED:
                with (checkout / "src" / "trainer" / "model.py").open("a") as source:
                    source.write("# An edit.\n")
            yield case, seconds_of("build-image", checkout, repository, repository)
        for case, command in {PROMOTION: "promote", REBUILD: "build-image"}.items():
            with registry(checkout.parent) as production:
                write_config(production)
                yield case, seconds_of(command, checkout, repository, "production")
                # The registry takes a manifest whose layers it lacks, so this proves that they were all sent.
                validate = [tool("crane"), "validate", "--remote", f"{production}/trainer:1"]
                subprocess.run(validate, env={"DOCKER_CONFIG": str(checkout)}, check=True, stdout=subprocess.DEVNULL)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--packages", nargs="+", default=["botocore", "pulumi-aws"], help="pure Python, and installed")
    options = parser.parse_args()
    if os.geteuid():
        sys.exit(
            "This benchmark starts Docker engines of its own. Run `.ci/docker-engine install`, then this, as root."
        )

    samples = defaultdict(list)
    with tempfile.TemporaryDirectory(prefix="slipway-bench-") as folder:
        write_checkout(Path(folder, "checkout"), options.packages)
        for _ in range(options.rounds):
            for case, seconds in one_round(Path(folder, "checkout")):
                print(f"{case}: {seconds:.1f} s", file=sys.stderr)
                samples[case].append(seconds)

    median = {case: statistics.median(values) for case, values in samples.items()}
    print("| Case | Median | Range | Times faster |\n|---|--:|--:|--:|")
    baselines = {CACHED: COLD, EDITED: COLD, PROMOTION: REBUILD}
    for case in (COLD, CACHED, EDITED, REBUILD, PROMOTION):
        ratio = f"{median[baselines[case]] / median[case]:.1f}" if case in baselines else ""
        print(f"| {case} | {median[case]:.1f} s | {min(samples[case]):.1f} to {max(samples[case]):.1f} s | {ratio} |")


if __name__ == "__main__":
    main()

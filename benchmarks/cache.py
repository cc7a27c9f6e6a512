"""Times a leg that installs real packages from a local index, with a cold cache and then with a warm one.

It needs the Docker engine that DOCKER_HOST names, on this machine.

`slipway-ci leg` runs a real container, which installs boto3 and rich from pypiserver. One case builds botocore from an
sdist. Each job has a new checkout and a new container. A cold job's time includes saving the cache with tar, and a warm
one's includes unpacking it.

The index and the archive are on this machine. Over a network a cold job waits for the index, and a warm one for
GitHub's cache, so a cache of plain wheels pays only where the index is the slower. The packages are pure Python, packed
up again from an installed copy: one that compiles CUDA gains far more. The huggingface and ccache caches, and a pool's
store, are not measured.
"""

import argparse
import io
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import threading
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import pypiserver
from werkzeug.serving import WSGIRequestHandler, make_server

import slipway.ci
from slipway.ci import settings
from slipway.rehearsal.engine import Engine
from slipway.sandbox import base_image, packages
from slipway.sandbox.services import serve_registry
from slipway.sandbox.toolchain import tool

MAIN = Path(slipway.ci.__file__).with_name("__main__.py")
SETTINGS = {"library": "bench", "owner": "acme", "tools": "", "protected": ["main"], "terms": {}}
WANTED, FROM_SOURCE = ("boto3", "rich"), "botocore"
PIP = "python -m pip install --quiet --ignore-installed --trusted-host 127.0.0.1 --index-url $INDEX"
CASES = {
    "pip, wheels": ("pip", f"{PIP} --only-binary :all:"),
    "pip, one package built from source": ("pip", f"{PIP} --no-binary {FROM_SOURCE}"),
    "uv, wheels": ("uv", "uv pip install --quiet --system --only-binary :all: --index-url $INDEX"),
}
SETUP_PY = """\
from setuptools import find_namespace_packages, setup
setup(name={name!r}, version={version!r}, install_requires={needs!r}, packages=find_namespace_packages(),
      package_data={{"": ["*"]}})
"""


class Index:
    """A pypiserver that lets files be cached, as PyPI does, and counts the bytes of those that it sends."""

    def __init__(self, folder: Path) -> None:
        self._app = pypiserver.app(roots=[folder], disable_fallback=True, cache_control=86400, backend_arg="simple-dir")
        self.sent = 0

    def __call__(self, environ, start_response):
        for chunk in self._app(environ, start_response):
            self.sent += len(chunk) if environ["PATH_INFO"].startswith("/packages/") else 0
            yield chunk


class Quiet(WSGIRequestHandler):
    def log(self, *_) -> None:
        pass


def fill(folder: Path) -> None:
    """Pack up packages that are installed beside Slipway: all as wheels, and one as an sdist too."""
    folder.mkdir()
    for package in packages.with_dependencies([*WANTED, "setuptools"]):
        with zipfile.ZipFile(folder / packages.wheel_name(package), "w", zipfile.ZIP_DEFLATED) as wheel:
            for name, path in packages.files_of(package):
                wheel.writestr(name, path.read_bytes())
    package = metadata.distribution(FROM_SOURCE)
    top, needs = f"{package.name}-{package.version}", [need for need in package.requires if "extra" not in need]
    setup = SETUP_PY.format(name=package.name, version=package.version, needs=needs).encode()
    with tarfile.open(folder / f"{top}.tar.gz", "w:gz") as sdist:
        for name, path in packages.files_of(package):
            if ".dist-info/" not in name:
                sdist.add(path, f"{top}/{name}")
        entry = tarfile.TarInfo(f"{top}/setup.py")
        entry.size = len(setup)
        sdist.addfile(entry, io.BytesIO(setup))


@contextmanager
def pulled_image(folder: Path, env: dict[str, str]) -> Iterator[str]:
    url, registry = serve_registry(SimpleNamespace(folder=folder))
    image = f"{url.removeprefix('http://')}/{base_image.REFERENCE}"
    with registry:
        try:
            base_image.publish(url)
            subprocess.run(["docker", "pull", "--quiet", image], env=env, check=True, stdout=subprocess.DEVNULL)
            yield image
        finally:
            registry.kill()
            subprocess.run(["docker", "rmi", image], env=env, capture_output=True)


def uv_volumes() -> list[str]:
    """The image is made of this machine's files, so this machine's uv runs in it, given its libraries."""
    uv = Path(sysconfig.get_path("scripts"), "uv")
    libraries = re.findall(r"(\S+) => (/\S+)", subprocess.check_output(["ldd", uv], text=True))
    places = {uv: "bin/uv"} | {path: f"lib/{name}" for name, path in libraries}
    return [f"--volume={path}:/usr/local/{place}:ro" for path, place in places.items()]


def seconds_of_job(folder: Path, archive: Path, env: dict[str, str]) -> float:
    """Restore the cache if there is one, run the leg, and save the cache if the leg says that it has changed."""
    job = Path(tempfile.mkdtemp(dir=folder))
    (job / "checkout" / ".github").mkdir(parents=True)
    (job / "checkout" / settings.PATH).write_text(json.dumps(SETTINGS))
    env = env | {"GITHUB_SHA": "0" * 40, "RUNNER_TEMP": str(job), "GITHUB_OUTPUT": str(job / "outputs")}
    started = time.perf_counter()
    if archive.exists():
        subprocess.run(["tar", "-xf", archive], cwd=job, check=True)
    done = subprocess.run(
        [sys.executable, "-I", "-B", MAIN, "leg"], cwd=job / "checkout", env=env, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    if "cache-changed=true" in (job / "outputs").read_text():
        subprocess.run(["tar", "-cf", archive, "cache"], cwd=job, check=True)
    seconds = time.perf_counter() - started
    shutil.rmtree(job)
    return seconds


def row(case: str, rounds: int, folder: Path, index: Index, leg: dict[str, str], env: dict[str, str]) -> str:
    cache, install = CASES[case]
    imports = f"python -c 'import {', '.join(WANTED)}'"
    leg = leg | {"cache": cache, "command": f"{install} {' '.join(WANTED)}\n{imports}"}
    env, archive = env | {"INPUTS": json.dumps(leg)}, folder / "cache.tar"
    seconds, sent, saved_again = {"cold": [], "warm": []}, {}, 0
    for _ in range(rounds):
        archive.unlink(missing_ok=True)
        for state, samples in seconds.items():
            index.sent, before = 0, archive.exists() and archive.stat().st_mtime_ns
            samples.append(seconds_of_job(folder, archive, env))
            sent[state] = index.sent
            saved_again += bool(before) and archive.stat().st_mtime_ns != before
    cold, warm = map(statistics.median, seconds.values())
    times = [f"{statistics.median(each):.1f} s ({min(each):.1f} to {max(each):.1f})" for each in seconds.values()]
    sizes = [f"{size / 1e6:.1f} MB" for size in (*sent.values(), archive.stat().st_size)]
    return f"| {' | '.join([case, *times, f'{cold / warm:.1f}', *sizes, f'{saved_again} of {rounds}'])} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="run the cases whose names start so")
    arguments = parser.parse_args()
    if not (engine := Engine.find()):
        sys.exit("No Docker engine answers at DOCKER_HOST. `.ci/docker-engine start DIR` starts one.")
    with tempfile.TemporaryDirectory(prefix="slipway-bench-") as name:
        fill((folder := Path(name)) / "index")
        server = make_server("127.0.0.1", 0, index := Index(folder / "index"), threaded=True, request_handler=Quiet)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        (folder / "docker").symlink_to(tool("docker"))
        options = [
            "--network=host",
            f"--env=INDEX=http://127.0.0.1:{server.port}/simple/",
            "--env=PIP_DISABLE_PIP_VERSION_CHECK=1",
            *uv_volumes(),
        ]
        env = engine.env(folder / "config") | {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}
        with pulled_image(folder, env) as image:
            leg = {"name": "bench", "image": image, "docker-options": "\n".join(options)}
            print(
                "| Install | Cold | Warm | Times faster | Downloaded cold | Downloaded warm | Cache | Saved when warm |"
            )
            print("|---|--:|--:|--:|--:|--:|--:|--:|")
            for case in (case for case in CASES if case.startswith(arguments.only)):
                print(row(case, arguments.rounds, folder, index, leg, env), flush=True)


if __name__ == "__main__":
    main()

"""Deploys with a released version of the program, taken from git's history."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.sandbox.projects import CHECKOUT

RELEASE = "67073d8"


def pinned_resources():
    """The parent's URN and the retain flag of each resource of the release's example stack, by its URN.

    The file holds a resource on each line, as its type and its name, indented under its parent.
    """
    prefix, found, above = "urn:pulumi:sandbox::slipway", {}, []
    for line in Path(__file__).with_name("released_resources.txt").read_text().splitlines():
        token, name = line.removesuffix(" (retained)").split(maxsplit=1)
        del above[(len(line) - len(line.lstrip())) // 2 :]
        parent_type, parent = above[-1] if above else ("", f"{prefix}::pulumi:pulumi:Stack::slipway-sandbox")
        full_type = f"{parent_type}${token}".removeprefix("$")
        above.append((full_type, f"{prefix}::{full_type}::{name}"))
        found[above[-1][1]] = parent, line.endswith(" (retained)")
    return found


def write_released_example(project):
    (project / "stacks").mkdir(exist_ok=True)
    for name in ("stacks/base.yaml", "stacks/sandbox.yaml"):
        (project / name).write_bytes(released_file(name))


def released_file(path):
    return subprocess.run(["git", "show", f"{RELEASE}:{path}"], cwd=CHECKOUT, capture_output=True, check=True).stdout


@contextmanager
def released_program(box):
    """While this lasts, the sandbox's project runs the release's code. The stand-ins and the relay stay today's."""
    folder, main = box.project / "release", box.project / "__main__.py"
    folder.mkdir()
    archive = subprocess.run(["git", "archive", RELEASE, "slipway", "components"], cwd=CHECKOUT, capture_output=True)
    assert archive.returncode == 0, f"This test needs commit {RELEASE}. Run `git fetch --unshallow`."
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    (folder / "components").rename(folder / "slipway" / "components")
    today = main.read_text()
    main.write_text(f"import sys\nsys.path.insert(0, {str(folder)!r})\n{released_file('__main__.py').decode()}")
    try:
        yield
    finally:
        main.write_text(today)
        shutil.rmtree(folder)


def resources_in_state(box):
    """Each resource that the stack's state holds, by its URN."""
    resources = json.loads(box.pulumi("stack", "export").stdout)["deployment"]["resources"]
    return {resource["urn"]: resource for resource in resources}

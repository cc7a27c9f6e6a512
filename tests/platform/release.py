"""The releases: what each stored for the example stack, and its program, taken from git's history.

To record a release's state, add it to RELEASES and run `python -m tests.platform.release VERSION`.
"""

import json
import lzma
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from slipway.sandbox.sandbox import Sandbox
from tests.sandbox.projects import CHECKOUT, QUICKLY, new_project

RELEASES = {"0.1.0": "67073d8", "0.2.0": "3ece8fb"}
RECORDED = Path(__file__).with_name("recorded")


def recorded_state(version):
    """The resources in the state after the release has deployed its example stack."""
    return json.loads(lzma.decompress((RECORDED / f"state-{version}.json.xz").read_bytes()))


def pinned(resources):
    """The parent's URN and the retain flag of each resource, by its URN."""
    return {each["urn"]: (each["parent"], each.get("retainOnDelete", False)) for each in resources if "parent" in each}


def write_released_example(project, version):
    (project / "stacks").mkdir(exist_ok=True)
    for name in ("stacks/base.yaml", "stacks/sandbox.yaml"):
        (project / name).write_bytes(_git("show", f"{RELEASES[version]}:{name}"))


@contextmanager
def released_program(box, version):
    """While this lasts, the project runs the release's program and providers. The stand-ins stay today's."""
    main, today = box.project / "__main__.py", (box.project / "__main__.py").read_text()
    archive = _git("archive", RELEASES[version], "__main__.py", "slipway", "components")
    subprocess.run(["tar", "-x", "-C", box.project], input=archive, check=True)
    (box.project / "components").rename(box.project / "slipway" / "components")
    try:
        yield
    finally:
        main.write_text(today)
        shutil.rmtree(box.project / "slipway")


def resources_in_state(box):
    """Each resource that the stack's state holds, by its URN."""
    resources = json.loads(box.pulumi("stack", "export").stdout)["deployment"]["resources"]
    return {resource["urn"]: resource for resource in resources}


def _git(*arguments):
    done = subprocess.run(["git", *arguments], cwd=CHECKOUT, capture_output=True)
    assert done.returncode == 0, "This test needs the releases' commits. Run `git fetch --unshallow`."
    return done.stdout


def save(version, resources):
    """Leaves out what only the recording machine had: its paths, its ports and what it encrypted."""
    text = json.dumps([{k: v for k, v in each.items() if k != "sourcePosition"} for each in resources], indent=1)
    text = re.sub(r'"ciphertext": "[^"]*"', '"ciphertext": ""', text)
    text = re.sub(r"127\.0\.0\.1:\d+", "stand-in.invalid", text)
    (RECORDED / f"state-{version}.json.xz").write_bytes(lzma.compress(text.encode()))


def record(version):
    with tempfile.TemporaryDirectory() as folder:
        box = Sandbox(new_project(Path(folder)))
        write_released_example(box.project, version)
        box.start()
        try:
            box.seed()
            with released_program(box, version):
                box.up(env=QUICKLY)
            save(version, resources_in_state(box).values())
        finally:
            box.stop()


if __name__ == "__main__":
    record(sys.argv[1])

"""Judges that we did not write: GitHub's own workflow parser, and an IAM simulator. Both are npm packages."""

import atexit
import hashlib
import json
import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

from filelock import FileLock

from slipway.cache import cache_dir
from slipway.rehearsal import iam
from slipway.sandbox.toolchain import tool

HERE = Path(__file__).parent
ACCOUNT = "123456789012"


def workflow_errors(files):
    """What GitHub's parser finds wrong with the workflows among these files, which are given by their paths."""
    workflows = {path: text for path, text in files.items() if path.startswith(".github/workflows/")}
    # GitHub has taken this key since September 2026, and its published parser has not caught up.
    return [each for each in _ask("workflows", files=workflows) if not each.endswith("Unexpected value 'cache-mode'")]


def action_errors(files):
    """The same for actions."""
    return _ask("actions", files=files)


def iam_allows(policy, action, resource="*", context=None):
    """Whether a policy allows a request. The simulator decides, and rehearsal's evaluator must agree with it."""
    verdict = _ask("iam", policy=policy, action=action, resource=resource, context=context or {}, account=ACCOUNT)
    assert isinstance(verdict, str), f"The simulator refuses {action} on {resource}: {verdict}"
    allowed = verdict == "Allowed"
    assert iam.allows(policy["Statement"], action, resource, context) == allowed, (action, resource, context, verdict)
    return allowed


def _ask(judge, **question):
    process = _judges()
    print(json.dumps({"judge": judge, **question}), file=process.stdin, flush=True)
    return json.loads(process.stdout.readline())


@cache
def _judges():
    script = (HERE / "judge.js").read_text()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    process = subprocess.Popen([tool("node"), "--input-type=module", "--eval", script], cwd=_packages(), **pipes)
    atexit.register(process.communicate)
    return process


def _packages():
    """A folder of the cache that holds the locked packages. They are installed on first use."""
    digest = hashlib.sha256((HERE / "package-lock.json").read_bytes()).hexdigest()
    folder, programs = cache_dir() / "tools" / f"judges-{digest[:12]}", tool("node").parent
    with FileLock(f"{folder}.lock"):
        if not (folder / "installed").exists():
            shutil.copytree(HERE, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.py", "__pycache__"))
            env = os.environ | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
            subprocess.run([programs / "npm", "ci", "--ignore-scripts"], cwd=folder, env=env, check=True)
            (folder / "installed").touch()
    return folder

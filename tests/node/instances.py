"""An instance, played by a folder and a process that runs the real user data.

The user data is made for that folder, so the `shutdown` and `iptables` that it finds are scripts that keep a log,
and its metadata service is the one below, on loopback.
"""

import contextlib
import getpass
import hashlib
import io
import json
import os
import signal
import subprocess
import sys
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from slipway.node.bundle import user_data
from slipway.node.config import Settings
from tests.node.machines import docker_env, end_containers, script

PREFIX = "slipway-test"
DEVICES = ["nvidia-uvm", "nvidia0", "nvidia1", "nvidiactl", "infiniband/uverbs0", "infiniband/uverbs1"]

# Like the real runner, it goes on to the job's steps whatever the hook's status, as it would for `if: always()`.
_RUN_SH = b"""#!/bin/bash
echo "$ACTIONS_RUNNER_INPUT_JITCONFIG" >"$NODE_FOLDER/registered"
until [ -e "$NODE_FOLDER/job/steps.sh" ]; do sleep 0.05; done
cd "$NODE_FOLDER/job" && . ./context.sh
bash -e "$ACTIONS_RUNNER_HOOK_JOB_STARTED"
bash steps.sh >../job.log 2>&1
echo $? >../job.status
"""


def _runner_archive():
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        entry = tarfile.TarInfo("./run.sh")
        entry.size, entry.mode = len(_RUN_SH), 0o755
        archive.addfile(entry, io.BytesIO(_RUN_SH))
    return packed.getvalue()


RUNNER = _runner_archive()
RUNNER_SHA256 = hashlib.sha256(RUNNER).hexdigest()


class _Handler(BaseHTTPRequestHandler):
    """IMDSv2 for instance ID under /ID/, and GitHub's download of the runner."""

    def do_PUT(self):
        asks = self.path.endswith("/latest/api/token") and "X-aws-ec2-metadata-token-ttl-seconds" in self.headers
        self._reply(200 if asks else 400, b"session")

    def do_GET(self):
        if self.path == "/runner.tar.gz":
            return self._reply(200, RUNNER)
        if self.headers["X-aws-ec2-metadata-token"] != "session":
            return self._reply(401, b"")
        instance, _, path = self.path[1:].partition("/latest/")
        identity = {"instanceId": instance, "region": "us-west-2", "instanceType": "p4d.24xlarge"}
        keys = {"AccessKeyId": "testing", "SecretAccessKey": "testing", "Token": "testing"}
        answers = {
            "dynamic/instance-identity/document": json.dumps(identity),
            "meta-data/iam/security-credentials/": "node",
            "meta-data/iam/security-credentials/node": json.dumps(keys),
        }
        return self._reply(200 if path in answers else 404, answers.get(path, "").encode())

    def _reply(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def web_server():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def healthy_machine(root, metadata="http://127.0.0.1:1", port=0):
    """The files of a machine with two GPUs and two EFAs, and its settings."""
    for tool in ("shutdown", "iptables", "usermod"):
        script(root / "usr/sbin" / tool, f'echo {tool} "$@" >>{root}/system.log')
    script(root / "usr/bin/systemctl", f'echo systemctl "$@" >>{root}/system.log')
    script(root / "usr/bin/python3", f'[[ $* == *libcuda* ]] || exec {sys.executable} "$@"')
    script(root / "usr/bin/nvidia-smi", "echo '0, 0'; echo '1, [N/A]'")
    listing = "".join(
        f"provider: efa\n    fabric: {fabric}\n    domain: rdmap{n}s27-rdm\n    type: FI_EP_RDM\n"
        for fabric in ("efa-direct", "efa")
        for n in (16, 32)
    )
    script(root / "opt/amazon/efa/bin/fi_info", f"echo '{listing}'")
    for folder in ("dev/infiniband", "dev/nvidia-caps", "usr/local/bin"):
        (root / folder).mkdir(parents=True)
    for name in DEVICES:
        (root / "dev" / name).touch()
    return Settings(str(root), metadata, f"/{PREFIX}/nodes", {"p4d.24xlarge": 2}, 2, True, getpass.getuser(), port)


class Instance:
    def __init__(self, root: Path, instance_id, web, aws, port):
        self.root, self.id, self.process = root, instance_id, None
        self.user_data = user_data(healthy_machine(root, f"{web}/{instance_id}", port))
        self._env = docker_env(root) | {"AWS_ENDPOINT_URL": aws}

    def boot(self):
        assert f"\nroot={self.root}\n" in self.user_data
        (self.root / "user-data").write_text(self.user_data)
        with (self.root / "console").open("w") as console:
            argv = ["bash", self.root / "user-data"]
            self.process = subprocess.Popen(argv, env=self._env, stdout=console, stderr=console, process_group=0)

    def assign(self, steps, repository="acme/trainer", run=41, files=None):
        job = self.root / "job.new"
        job.mkdir()
        context = f"export GITHUB_REPOSITORY={repository} GITHUB_RUN_ID={run}"
        for name, text in {"context.sh": context, "steps.sh": steps, **(files or {})}.items():
            (job / name).write_text(text)
        job.rename(self.root / "job")

    def read(self, name):
        return (self.root / name).read_text() if (self.root / name).exists() else ""

    def shutdowns(self):
        return [line.split()[-1] for line in self.read("system.log").splitlines() if line.startswith("shutdown -P")]

    def powers_off(self):
        self.process.wait(120)
        return self.shutdowns()[-1] == "now"

    def pull_the_plug(self):
        if self.process and self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        end_containers(self.root)

    def end(self):
        """SIGTERM first, so that the program ends the runner that it started."""
        if self.process and self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGTERM)
            self.process.wait(60)
        end_containers(self.root)

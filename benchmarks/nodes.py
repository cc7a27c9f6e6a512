"""How long a node takes from its config to its first test: `python -m benchmarks.nodes`.

The real user data and node program run as local processes, for two ranks. Each preparation is a delay in a stand-in,
so the figures show what overlaps, and say nothing of EC2's own times.

AWS is moto. The pull can begin only after Docker's restart on instance storage. On a leg's first run nothing says which
image it will ask for, so the pull begins with the job. What a run takes beyond its delays is mostly the start of Python
processes, as the run with no delays shows.
"""

import logging
import os
import random
import tempfile
import time
from pathlib import Path

from tests.node.fleet import fleet_in
from tests.node.instances import add_instance_storage
from tests.node.machines import eventually, script
from tests.node.spares import claim, keep_as_spare, log_of

DELAYS = {"GPUs": 12, "runner": 8, "Docker": 2, "pull": 20}
CLAIMS = 5
LEG = "slipway-node pull acme/public:1 && slipway-node run --nodes 2 --image acme/public:1 -- date +%s.%N"


def seconds_to_first_test(fleet, leg, delays):
    group = first, _ = fleet.launch(2)
    for node in group:
        add_instance_storage(node.root)
        script(node.root / "usr/bin/nvidia-smi", f"sleep {delays['GPUs']}; seq -f '%g, 0' 2")
        script(node.root / "usr/bin/systemctl", f'[ "$1" != start ] || sleep {delays["Docker"]}')
        node.env["PULL_SECONDS"] = str(delays["pull"])
        node.boot()
    try:
        eventually(lambda: all(node.read("var/log/slipway-node.log") for node in group))
        first.assign(LEG)
        job = fleet.job_of("trusted", leg) | {"runner_url": f"{fleet.web}/runner.tar.gz?{delays['runner']}"}
        began = time.time()
        fleet.configure(group, **job)
        assert all(node.powers_off() for node in group)
        return max(float(line.split()[-1]) for line in first.read("job.log").splitlines()) - began
    finally:
        for node in group:
            node.end()


def seconds_from_a_claim(fleet):
    """For a ready spare: from its claim being written until its runner starts, and from its job to the test."""
    [node] = fleet.launch(1)
    script(node.root / "usr/bin/nvidia-smi", f"sleep {DELAYS['GPUs']}; seq -f '%g, 0' 2")
    node.env["PULL_SECONDS"] = str(DELAYS["pull"])
    runner = {"runner_url": f"{fleet.web}/runner.tar.gz?{DELAYS['runner']}"}
    keep_as_spare(fleet, node, digests=["acme/public@sha256:111"], **runner)
    node.boot()
    try:
        eventually(lambda: "pulled" in log_of(node) and fleet.report_of(node), 120)
        time.sleep(random.random())  # A claim comes at any point between two polls.
        claim(fleet, [node], **fleet.job_of("branch") | runner)
        claimed = time.time()
        eventually(lambda: node.read("registered"))
        assigned = time.time()
        node.assign(LEG.replace("--nodes 2", "--nodes 1"))
        assert node.powers_off()
        return assigned - claimed, float(node.read("job.log").split()[-1]) - assigned
    finally:
        node.end()


def main():
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder, fleet_in(Path(folder)) as fleet:
        no_delays = dict.fromkeys(DELAYS, 0)
        seconds_to_first_test(fleet, "known", no_delays)  # This also loads moto's services.
        rows = {
            "The preparations, added up": sum(DELAYS.values()),
            "The longest: Docker's move, then the pull": DELAYS["Docker"] + DELAYS["pull"],
            "Measured with no delays": seconds_to_first_test(fleet, "known", no_delays),
            "Measured, a leg that has run before": seconds_to_first_test(fleet, "known", DELAYS),
            "Measured, a leg's first run": seconds_to_first_test(fleet, "new", DELAYS),
        }
        claims = [seconds_from_a_claim(fleet) for _ in range(CLAIMS)]
    print("Delays:", ", ".join(f"{name} {seconds} s" for name, seconds in DELAYS.items()))
    for title, seconds in rows.items():
        print(f"| {title} | {seconds:.1f} s |")
    for title, times in zip(("its claim to its runner", "its job to the test"), zip(*claims, strict=True), strict=True):
        print(f"| A spare, from {title} | {min(times):.1f} to {max(times):.1f} s |")


if __name__ == "__main__":
    main()

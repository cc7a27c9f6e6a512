"""A leg's hooks and downloads from end to end: the rendered job, on GitHub's own runner."""

import json
import os
import shutil
import tarfile
from dataclasses import asdict, replace

import pytest
import yaml

from slipway.ci.settings import PATH as LOCK
from slipway.ci.tasks import LegDefinition, RunPlan, Task
from slipway.spec import Leg
from slipway.workflows import files_of
from slipway.workflows.tools import tools_files
from tests.node import jobs
from tests.node.machines import eventually, script
from tests.node.real_runner import USER
from tests.workflows.specs import stack_of

pytestmark = pytest.mark.slow

SECRET = 'hush "now"\nsecond line of it'
AWKWARD = "it's ${{ github.sha }} }} \N{ROCKET}\n$(touch ran)"
TOOL = f"acme/tool@{'a' * 40}"
SEE = '>> "$SEEN"'


class Job:
    def __init__(self, real_nodes, github, nodes=1):
        self._github, [self._node, *_] = github, real_nodes.boot(github, nodes)
        self._python = real_nodes.folder / "python/bin/python3"
        self.artifacts, self._seen = self._node.root / "artifacts", self._node.root / "artifacts/seen"
        self.artifacts.mkdir()
        shutil.chown(self.artifacts, USER)

    def start(self, keys, debug_re_run=False, **more):
        keys = {**({} if "pool" in keys else {"python": "3.12"}), "secrets": ["TOKEN", "WITHHELD"], **keys}
        keys["env"] = {"SEEN": str(self._seen), **keys.get("env", {})}
        leg = replace(LegDefinition.of("unit", Leg.model_validate(keys)), **more)
        tasks = [Task("leg", name, name) for name in leg.downloads] + [Task("leg", "unit", "id", asdict(leg))]
        plan = RunPlan("push", 1, tasks, {"legs/at-once": [task.id for task in tasks]})
        (folder := self.artifacts / f"plan-{plan.id}").mkdir()
        (folder / f"{plan.id}.json").write_text(json.dumps(plan, default=vars))
        files = files_of(stack_of({"grants": {"pools": {"gpu": {}}}}), "lib")
        (lock := self._node.root / "slipway.lock").write_text(files[LOCK])
        script(python := self._node.root / "toolcache/bin/python", f'exec {self._python} "$@"')
        self._github.files["acme/slipway-test"] = jobs.repo_archive(tools_files())
        tool = jobs.action_files(["key"], main=f'echo "main $INPUT_KEY" {SEE}', post=f'echo "post $INPUT_KEY" {SEE}')
        self._github.files["acme/tool"] = jobs.repo_archive(tool)
        uploaded = f'"{self.artifacts}/$INPUT_NAME"'
        self._github.files |= jobs.stand_ins(
            {
                "actions/checkout": f"git init --quiet; mkdir .github; cp {lock} .github",
                "actions/setup-python": f'echo python-path={python} >> "$GITHUB_OUTPUT"',
                "actions/download-artifact": f'cp -R {uploaded}"$INPUT_PATTERN" "$INPUT_PATH"',
                "actions/upload-artifact": f'rm -rf {uploaded}; cp -R "$INPUT_PATH" {uploaded}',
            }
        )
        workflow = files[f".github/workflows/pytest-{'gpu' if leg.nodes else 'cpu'}.yaml"]
        steps, inputs = yaml.safe_load(workflow)["jobs"]["test"]["steps"], {"name": "unit", "plan": plan.id}
        secrets = {"LEG_SECRETS": f"TOKEN={json.dumps(SECRET)}\nWITHHELD=\n"}
        self._github.assign(jobs.message(steps, inputs=inputs, secrets=secrets, debug_re_run=debug_re_run))

    def offer_a_tool(self):
        """The leg `build` has handed on bin/tool."""
        (self.artifacts / "files-build").mkdir()
        script(built := self.artifacts / "built", "echo built")
        with tarfile.open(self.artifacts / "files-build/build.tar", "w") as archive:
            archive.add(built, "bin/tool")

    def has_begun_a_hold(self):
        return "systemctl start snap" in self._node.read("system.log")

    def ending(self):
        """Return the job's conclusion, and the outcome and cause in the record that it uploaded last."""
        assert self._node.powers_off()
        record = json.loads((self.artifacts / "results-unit/test-results/slipway-leg.json").read_text())
        return self._github.result["conclusion"], record["outcome"], record["cause"]

    @property
    def seen(self):
        return self._seen.read_text() if self._seen.exists() else ""


@pytest.fixture
def job(real_nodes, github):
    return Job(real_nodes, github)


def telling(*conditions):
    return [{"run": f'echo "{each}" {SEE}', **({"if": each} if each != "plain" else {})} for each in conditions]


STATUS = telling("plain", "success()", "failure()", "cancelled()", "env.SEEN")


def test_hooks_get_what_steps_of_a_job_would_and_the_command_cannot_change_them(job, github):
    job.offer_a_tool()
    given = {"A": "${{ secrets.token }}", "B": "${{ secrets['WITHHELD'] }}", "C": "${{ secrets.GITHUB_TOKEN }}"}
    before = [
        {"run": f'echo "$A|$B|$C|$D|$TEXT|$SLIPWAY_BRANCH|$(bin/tool)" {SEE}', "env": given | {"D": "${{ env.N }}"}},
        {"run": f'echo "N=$N+" >> "$GITHUB_ENV"; echo "${{TOKEN-no}}" {SEE}'},
        {"run": "[[ $(command -v python) = */toolcache/* ]]"},
        {"run": 'mkdir own; ln -s /bin/echo own/python; ln -s /bin/false own/python3; echo "$PWD/own" >> $GITHUB_PATH'},
        {"uses": TOOL, "with": {"key": "${{ env.N }} ${{ secrets.TOKEN != '' }}"}},
    ]
    planted = json.dumps({"runs": {"using": "node20", "main": "a.sh", "post": "a.sh"}})
    command = f"""
    python "command $N" {SEE}; echo covered > coverage.xml; mkdir out
    for hook in .git/slipway-*; do echo '{planted}' > $hook/action.yml; echo 'echo planted {SEE}' > $hook/a.sh; done
    """
    last = [*STATUS, {"run": f'echo "$(cat coverage.xml) $N" {SEE}; touch out/late'}]
    keys = {"run": command, "env": {"TEXT": AWKWARD, "N": "1"}, "before": before, "finally": last, "artifacts": "out"}
    job.start(keys, downloads=["build"], handed_on=True)
    assert job.ending() == ("succeeded", "passed", "")
    assert job.seen == (
        f"{SECRET}||dummy-github-token|1|{AWKWARD}|main|built\nno\nmain 1+ true\ncommand 1+\n"
        "plain\nsuccess()\nenv.SEEN\ncovered 1+\npost 1+ true\n"
    )
    assert (job.artifacts / "artifacts-unit/late").exists()
    with tarfile.open(job.artifacts / "files-unit") as archive:
        assert archive.getnames() == ["out/late"]
    assert [text for text in ("hush", "second line") if text in github.log] == []


def test_after_a_failed_before_the_command_does_not_run_and_finally_does(job):
    job.start({"run": f"echo command {SEE}", "before": [{"run": "false"}], "finally": STATUS})
    assert job.ending() == ("failed", "failed", "The leg unit failed in a step of its `before`.")
    assert job.seen == "plain\nfailure()\nenv.SEEN\n"


@pytest.mark.exhaustive
def test_after_a_failed_command_the_cause_stays_the_commands(job):
    job.start({"run": "exit 3", "finally": STATUS})
    assert job.ending() == ("failed", "failed", "The leg unit failed with status 3.")
    assert job.seen == "plain\nfailure()\nenv.SEEN\n"


@pytest.mark.exhaustive
def test_a_failed_finally_fails_the_leg_and_its_later_steps_know(job):
    job.start({"run": "touch out", "artifacts": "out", "finally": [{"run": "false"}, *STATUS]}, handed_on=True)
    conclusion, outcome, cause = job.ending()
    assert (conclusion, outcome, "in a step of its `finally`" in cause) == ("failed", "failed", True)
    assert (job.seen, (job.artifacts / "files-unit").exists()) == ("plain\nfailure()\nenv.SEEN\n", False)


@pytest.mark.exhaustive
def test_finally_runs_when_the_job_is_cancelled(job, github):
    job.start({"run": f"echo command {SEE}; sleep 600", "finally": STATUS})
    eventually(lambda: job.seen, 120)
    github.cancel()
    assert job.ending()[:2] == ("canceled", "stopped")
    assert job.seen == "command\nplain\ncancelled()\nenv.SEEN\n"


@pytest.mark.exhaustive
def test_a_leg_without_hooks_runs_once_in_a_workflow_that_could_call_some(job, github):
    job.start({"run": f"echo command {SEE}; touch out", "artifacts": "out"}, handed_on=True)
    assert (job.ending(), job.seen) == (("succeeded", "passed", ""), "command\n")
    assert ((job.artifacts / "files-unit").exists(), ".git/slipway-" in github.log) == (True, False)


@pytest.mark.exhaustive
@pytest.mark.skipif("DOCKER_HOST" not in os.environ, reason="needs a Docker engine")
def test_on_a_pool_every_rank_has_the_downloads_and_finally_follows_the_hold(real_nodes, github):
    planted = json.dumps({"runs": {"using": "composite", "steps": []}})
    command = f"bin/tool; while :; do echo '{planted}' > .git/slipway-finally/action.yml; done &>/dev/null & exit 3"
    last = [{"run": f'echo "containers: $(docker ps --all --quiet)" {SEE}'}]
    with real_nodes.engine() as image:
        (job := Job(real_nodes, github, nodes=2)).offer_a_tool()
        keys = {"image": image, "pool": "gpu", "nodes": 2, "run": command, "finally": last}
        job.start(keys, debug_re_run=True, downloads=["build"])
        eventually(lambda: github.result or job.has_begun_a_hold(), 240)
        assert (len(real_nodes.containers()), job.seen) == (2, "")
        github.cancel()
        assert job.ending()[1:] == ("failed", "The leg unit failed with status 3.")
    assert job.seen == "containers: \n"
    assert [f"[rank {rank}] built" in github.log for rank in (0, 1)] == [True, True]

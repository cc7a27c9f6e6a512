"""The stand-ins for actions, and the `docker` of a job."""

import json
import re

import pytest

from slipway.rehearsal import Rehearsal, docker
from slipway.rehearsal.engine import Engine
from slipway.rehearsal.iam import ISSUER
from slipway.rehearsal.job import Running
from slipway.rehearsal.repo import SandboxRepo
from slipway.sandbox import base_image
from slipway.sandbox.indexes import TOKENS
from tests.ci.wheels import wheel
from tests.rehearsal.fixtures import needs_engine
from tests.rehearsal.small import API, MAIN, REPO, install, job, results, run, small_repo, use, workflow

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def rehearsal(module_sandbox):
    return small_repo(module_sandbox)


def test_a_cache_entry_is_seen_only_from_its_own_ref_or_below_it_and_is_never_replaced(rehearsal):
    entry = {"path": "kept", "key": "k/${{ github.event_name }}"}
    steps = [
        use("actions/cache/restore", **entry, restore_keys="k/"),
        'echo "found $(cat kept)."; echo $GITHUB_RUN_ID > kept',
        use("actions/cache/save", **entry),
    ]
    install(rehearsal, a=job(*steps))
    main = rehearsal.dispatch("main.yaml")
    later = [rehearsal.pull_request({"a": ""}), rehearsal.pull_request({"b": ""}), rehearsal.dispatch("main.yaml")]
    assert "found ." in main.jobs["main: a"].log
    assert [f"found {main.runs[0].id}." in outcome.jobs["main: a"].log for outcome in later] == [True] * 3
    assert "Unable to reserve cache" in later[-1].jobs["main: a"].log


def test_a_stand_in_refuses_an_input_that_the_action_lacks(rehearsal):
    outcome = run(rehearsal, typo=job(use("actions/checkout", fetch_deph=0)), bare=job(use("actions/upload-artifact")))
    assert results(outcome) == {"typo": "failure", "bare": "failure"}
    assert "actions/checkout has no input fetch-deph" in outcome.jobs["main: typo"].log
    assert "needs the input path" in outcome.jobs["main: bare"].log


def test_what_cannot_be_rehearsed_is_not_run_and_the_rest_is(rehearsal):
    outcome = run(rehearsal, action=job(use("some/action")), image=job("docker info || true"), plain=job("true"))
    assert [(job.result, job.note) for job in outcome.jobs.values()] == [
        ("not run", "no stand-in for some/action"),
        ("not run", "no Docker engine"),
        ("success", ""),
    ]
    assert not outcome.ok


def test_a_run_with_no_cache_mode_neither_reads_nor_writes_a_cache_even_in_a_called_workflow(rehearsal):
    def steps(saved):
        save = use("actions/cache/save", path="kept", key=saved)
        return job(use("actions/cache/restore", path="kept", key="mode-", restore_keys="mode-"), "touch kept", save)

    run(rehearsal, a=steps("mode-open"))
    files = {
        MAIN: "cache-mode: none\n" + workflow(a={"uses": "./.github/workflows/called.yaml"}),
        ".github/workflows/called.yaml": workflow({"workflow_call": None}, b=steps("mode-closed")),
    }
    install(rehearsal, files)
    closed = rehearsal.dispatch("main.yaml").jobs["main: a / b"]
    assert (closed.result, "Cache restored" in closed.log) == ("success", False)
    assert "Cache restored from key: mode-open" in run(rehearsal, a=steps("mode-later")).jobs["main: a"].log


def test_artifacts_lose_hidden_files_and_modes_and_a_name_is_taken_once(rehearsal):
    upload = "actions/upload-artifact"
    outcome = run(
        rehearsal,
        up=job(
            "mkdir -p out/deep; touch out/.hidden out/deep/tool out/skip.log; chmod +x out/deep/tool",
            use(upload, name="r-plain", path="out/\n!out/*.log"),
            use(upload, name="r-all", path="out/.h*", include_hidden_files=True),
        ),
        down=job(use("actions/download-artifact", pattern="r-*"), "find . -type f ! -perm -u+x | sort", needs="up"),
        again=job("touch a", use(upload, name="r-all", path="a"), needs="up"),
    )
    assert results(outcome) == {"up": "success", "down": "success", "again": "failure"}
    assert outcome.jobs["main: down"].log.splitlines()[-2:] == ["./r-all/.hidden", "./r-plain/deep/tool"]
    assert "skip.log" not in outcome.jobs["main: down"].log


def test_an_index_takes_a_file_once_and_only_with_its_own_token(rehearsal, tmp_path):
    def publish(version, permissions=None, year=2020, **inputs):
        file = wheel(tmp_path / str(year), name="lib", version=version, year=year)
        action = use("pypa/gh-action-pypi-publish", verify_metadata=False, **inputs)
        return job(f"mkdir dist; cp {file} dist", action, permissions=permissions or {})

    outcome = run(
        rehearsal,
        wrong=publish("1", password=TOKENS["testpypi"]),
        first=publish("1", password=TOKENS["pypi"]),
        again=publish("1", year=2021, password=TOKENS["pypi"]),
        skipping=publish("1", year=2021, password=TOKENS["pypi"], skip_existing=True),
        local=publish("1+abc", password=TOKENS["pypi"]),
        anonymous=publish("2"),
        trusted=publish("3", {"id-token": "write"}, repository_url="https://test.pypi.org/legacy/"),
    )
    assert [name for name, result in results(outcome).items() if result == "success"] == [
        "first",
        "skipping",
        "trusted",
    ]
    assert [(item.kind, item.name) for item in outcome.published] == [
        ("pypi", "lib-1-py3-none-any.whl"),
        ("testpypi", "lib-3-py3-none-any.whl"),
    ]


def test_a_role_is_assumed_only_by_a_subject_that_it_trusts(rehearsal):
    details = rehearsal.box.api.get(API).json()
    subjects = {
        "with-ids": f"repo:acme@{details['owner']['id']}/lib@{details['id']}:environment:staging",
        "names-only": "repo:acme/lib:environment:staging",
    }
    for name, subject in subjects.items():
        trust = {
            "Effect": "Allow",
            "Principal": {"Federated": f"arn:aws:iam::123456789012:oidc-provider/{ISSUER}"},
            "Action": "sts:AssumeRoleWithWebIdentity",
            "Condition": {"StringEquals": {f"{ISSUER}:aud": "sts.amazonaws.com", f"{ISSUER}:sub": subject}},
        }
        document = json.dumps({"Version": "2012-10-17", "Statement": [trust]})
        rehearsal.box.aws("iam").create_role(RoleName=name, AssumeRolePolicyDocument=document)

    def assume(role, token="write", **keys):
        arn = f"arn:aws:iam::123456789012:role/{role}"
        action = use("aws-actions/configure-aws-credentials", role_to_assume=arn, aws_region="us-west-2")
        return job(action, permissions={"id-token": token}, **keys)

    outcome = run(
        rehearsal,
        trusted=assume("with-ids", environment="staging"),
        elsewhere=assume("with-ids"),
        tokenless=assume("with-ids", "none", environment="staging"),
        old=assume("names-only", environment="staging"),
    )
    assert results(outcome) == {"trusted": "success", "elsewhere": "failure", "tokenless": "failure", "old": "failure"}


@pytest.fixture(scope="module")
def with_engine(rehearsal):
    base_image.publish(rehearsal.box.urls.registry)
    return Rehearsal(rehearsal.box, REPO)


@needs_engine
def test_a_job_leaves_no_image_or_container_and_cannot_push_without_a_login(with_engine):
    outcome = run(
        with_engine,
        first=job(
            "echo 'FROM python:3.12-slim' > Dockerfile; docker build -t acme/lib:1 .",
            "docker run -d acme/lib:1 sleep 600 > id; echo; cat id",
            "docker push acme/lib:1",
        ),
        second=job("docker run --rm acme/lib:1 true", "true", needs="first", **{"if": "always()"}),
    )
    first, second = outcome.jobs.values()
    assert "has not logged in to docker.io" in first.log, outcome.report()
    assert (second.result, "Unable to find image" in second.log, outcome.published) == ("failure", True, [])
    [container] = re.findall(r"^[0-9a-f]{64}$", first.log, re.MULTILINE)
    assert run(with_engine, a=job(f'left=$(docker ps -aq -f id={container}); test -z "$left"')).ok


@needs_engine
def test_a_placeholder_image_is_not_run(with_engine):
    with_engine.box.push_image("nvidia/cuda:12", {"placeholder": b"nvidia/cuda:12"})
    [done] = run(with_engine, a=job("docker run nvidia/cuda:12 nvidia-smi")).jobs.values()
    assert done.result == "not run"
    assert "placeholder for docker.io/nvidia/cuda:12" in done.note


def test_online_an_image_that_the_sandbox_lacks_is_the_real_one_but_nothing_is_pushed_there(rehearsal, tmp_path):
    """Only the command lines are made. None is run."""
    digest = rehearsal.box.push_image("stock:1", {"placeholder": b""})
    repo = SandboxRepo(rehearsal.box, REPO)
    running = Running(repo, None, None, tmp_path, None, {}, online=True, logins={"docker.io": lambda *_: True})

    def last_word(command):
        return docker.translate(running, None, command.split(), tmp_path, "")[0][-1]

    assert last_word("pull other:1") == "other:1"
    assert last_word(f"run --rm -v a:b stock:1@{digest}") == "docker.io/library/stock:1"
    for command in ("push other:1", "rmi other:1", "tag stock:1 other:1", "buildx imagetools inspect other:1"):
        assert last_word(command) == f"{repo.registry}/docker.io/library/other:1"
    assert docker.translate(running, None, ["system", "prune", "--force"], tmp_path, "") == []


@pytest.mark.parametrize(
    ("exports_caches", "options"),
    [(True, ["--cache-to=type=registry,ref={},mode=max"]), (False, ["--cache-to=type=inline", "--tag={}"])],
)
def test_a_cache_rides_in_the_image_only_if_the_engine_cannot_export_one(rehearsal, tmp_path, exports_caches, options):
    repo = SandboxRepo(rehearsal.box, REPO)
    running = Running(repo, None, None, tmp_path, None, {}, online=False, logins={"docker.io": lambda *_: True})
    (tmp_path / "Dockerfile").write_text("FROM scratch\n")
    argv = ["buildx", "build", "--push", "--cache-to", "type=registry,ref=acme/lib:cache,mode=max", "."]
    [command] = docker.translate(running, Engine("", "", exports_caches), argv, tmp_path, "")
    cache = f"{repo.registry}/docker.io/acme/lib:cache"
    assert [word for word in command if word.startswith(("--cache", "--tag"))] == [
        each.format(cache) for each in options
    ]

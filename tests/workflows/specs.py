"""Stacks for tests: a few written out, and as many as wanted generated."""

import json
from copy import deepcopy
from functools import cache

from hypothesis import HealthCheck, Phase, assume, given, seed, settings
from hypothesis import strategies as st

from slipway.spec import Stack, image_checks, leg_checks, package_checks, secret_checks
from tests.workflows.package_specs import packages

MATRIX = """
- {IMAGE_NAME: base-cpu, TARGET: base, TAGS: [acme/base:cpu]}
- {IMAGE_NAME: base-cuda, TARGET: base, TAGS: [acme/base:cuda]}
- {IMAGE_NAME: app, TARGET: app, TAGS: [acme/lib:1.0.0]}
- {IMAGE_NAME: extra, TARGET: extra, TAGS: []}
"""

FULL = {
    "visibility": "public",
    "protect": ["release/**"],
    "teams": {"infra": "admin", "ml": "push"},
    "quality": {"python": ["3.10", "3.12"]},
    "images": {"matrix": "docker/matrix.yaml", "after": {"app": "base"}},
    "tests": {
        "unit": {"image": "base-cpu", "run": "pytest"},
        "smoke": {"image": "app", "run": "lib --help", "when": ["pr-docker", "release"]},
        "plain": {"image": "python:3.12", "run": "python -m unittest", "when": ["pr"]},
        "gpu": {"image": "base-cuda", "pool": "gpu", "run": "pytest -m gpu"},
        "hub": {"image": "base-cuda", "pool": "gpu", "run": "pytest -m hub", "secrets": ["HF_TOKEN"]},
    },
    "release": {"pypi": "token", "dockerhub": True},
}
SELECTIVE = FULL | {
    "merge_queue": True,
    "skip_drafts": True,
    "checkout": {"lfs": True, "submodules": True, "token": "vendor_token"},
    "quality": {"when": ["pr", "push"]},
    "daily": {"on_push": True},
    "tests": {
        "unit": {
            "matrix": {"python": ["3.11", "3.12"], "shard": ["1", "2"]},
            "python": "{python}",
            "run": "pytest --group {shard}",
            "when": ["pr", "push", "daily"],
            "cache": ["pip"],
        },
        "gpu": {"image": "base-cuda", "pool": "gpu", "run": "pytest", "paths": ["**.py"], "after": ["quality"]},
        "hub": {"image": "app", "pool": "gpu", "run": "pytest", "secrets": ["HF_TOKEN"], "label": "it's ${{ hub }}"},
        "soak": {"image": "base-cuda", "pool": "gpu", "run": "pytest", "label": "soak", "required": False},
        "weekly": {"image": "app", "pool": "efa", "run": "pytest", "when": "daily", "cron": "0 3 * * 0"},
        "rocm": {"runner": ["self-hosted", "rocm"], "image": "rocm/pytorch:6", "run": "pytest", "when": "merge-queue"},
    },
    "jobs": {
        "docs": {
            "uses": ".github/workflows/docs.yaml",
            "when": ["pr", "push", "daily", "released"],
            "permissions": {"pages": "write"},
            "secrets": ["SLACK_URL"],
        }
    },
}
"""A repo that uses every way to say when and where a leg runs."""
OPEN = {
    "visibility": "public",
    "teams": {"infra": "admin"},
    "merge_queue": True,
    "fork_secrets": True,
    "tests": {
        "build": {
            "matrix": {"os": ["macos-15", "windows-2025"], "python": ["3.10", "3.13"]},
            "exclude": [{"os": "macos-15", "python": "3.10"}],
            "runner": "{os}",
            "python": "{python}",
            "before": [{"uses": "./own", "with": {"a": "${{ runner.os }}"}}],
            "run": "make",
            "artifacts": "out/",
            "when": "manual",
        },
        "remote": {
            "python": "3.12",
            "downloads": "build",
            "run": "./submit",
            "secrets": "HF_TOKEN",
            "finally": [{"run": "./cancel", "if": "failure()"}],
        },
        "shared": {"image": "123456789012.dkr.ecr.us-west-2.amazonaws.com/base:1", "run": "pytest", "when": "daily"},
        "gpu": {"runner": {"group": "gpus"}, "image": "a/b:1", "downloads": "build", "run": "pytest"},
    },
    "jobs": {
        "tell": {
            "uses": ".github/workflows/docs.yaml",
            "when": ["pr", "daily"],
            "after": "tests",
            "with": {"result": "{result}", "n": "1", "commit": "${{ github.sha }}"},
        }
    },
    "release": {"pypi": "trusted"},
}
"""A repo that uses Actions' own parts: steps, other systems, a runner group and a called workflow."""
DOCKER_HUB = {"registry": "dockerhub", "name": "acme/ci-staging"}


def own_workflows(repo):
    """The files that the repo's `jobs` call."""
    files = {}
    for job in repo.jobs.values():
        env = {name: f"${{{{ secrets.{name.upper()} }}}}" for name in job.secrets}
        step = {"run": "./own"} | ({"env": env} if env else {})
        types = {str: "string", bool: "boolean", int: "number", float: "number"}
        inputs = {name: {"type": types[type(value)]} for name, value in job.inputs.items()}
        declared = {"inputs": inputs, "secrets": {name: {"required": False} for name in job.secrets}}
        call = {key: value for key, value in declared.items() if value} or None
        jobs = {"own": {"name": "Own", "runs-on": "ubuntu-24.04", "steps": [step]}}
        files[job.uses] = json.dumps({"name": "own", "on": {"workflow_call": call}, "permissions": {}, "jobs": jobs})
    return files


def stack_of(repo, **top):
    """A stack whose one repo is `lib`."""
    pool = {"instance_types": ["g6.12xlarge"], "max_nodes": 4}
    data = {
        "production": True,
        "github": {"owner": "acme", "deploy_app": 1},
        "aws": {"region": "us-west-2", "account": "123456789012"},
        "runners": {"monthly_budget_usd": 100, "pools": {"gpu": pool, "efa": pool}},
    }
    return Stack(name="test", **data | top, repos={"lib": deepcopy(repo)})


def problems(stack):
    return [
        problem
        for rule in (*leg_checks.RULES, *secret_checks.RULES, *image_checks.RULES, *package_checks.RULES)
        for problem in rule(stack)
    ]


_PIECES = ["${{ github.token }}", "${{", "}}", "'", '"', "\\", "\n", " ", "\t", "#", ": ", "- ", "$(x)", "`", "é", "on"]
awkward_text = st.lists(st.sampled_from([*_PIECES, "3.10", "$", "{", "*", "%", "\xa0", "a"]), max_size=8).map("".join)
_commands = st.tuples(st.sampled_from(["pytest ${{ github.token }}", "pytest "]), awkward_text).map("".join)


def _often(strategy):
    return st.integers(0, 3).flatmap(lambda roll: st.none() if roll == 3 else strategy)


@st.composite
def _legs(draw, images):
    pool = draw(st.sampled_from([None, "gpu", None, "efa"]))
    occasions = st.lists(st.sampled_from(["pr", "pr-docker", "daily", "release"]), min_size=1, unique=True)
    return {
        "image": draw(st.sampled_from([*(["base-cpu", "app", "extra"] if images else []), "ghcr.io/a/b:1"])),
        "run": draw(_commands),
        "pool": pool,
        "nodes": draw(st.integers(1, 2)) if pool else 1,
        **({"gpus": 1} if pool == "efa" else {}),
        "env": draw(st.dictionaries(st.sampled_from(["A", "on", "NO"]), awkward_text | _commands, max_size=2)),
        "secrets": draw(st.lists(st.sampled_from(["HF_TOKEN", "wandb_key"]), unique=True)),
        **({"when": draw(occasions)} if draw(st.booleans()) else {}),
    }


def _conditions(names):
    """Keys that may not fit the rest of the leg. `_fitting` takes those out again."""
    triggers = ["pr", "pr-docker", "daily", "release", "push", "merge-queue", "manual"]
    optional = {
        "when": st.lists(st.sampled_from(triggers), min_size=1, unique=True),
        "matrix": st.sampled_from([{"n": ["1", "2", "3"]}, [{"n": "${{ a }}"}, {"n": "it's"}]]),
        "paths": st.sampled_from([["**.py"], ["**", "!**.py"], ["${{ x }}/**"]]),
        "label": st.sampled_from(["soak", "it's ${{ hub }}"]),
        "cron": st.just("0 3 * * 0"),
        "after": st.sampled_from(["quality", *names]),
        "required": st.booleans(),
        "allow": st.just(["all-skipped", "no-efa"]),
        "gpus": st.just(2),
        "stall_minutes": st.sampled_from([0, 5]),
        "runner": st.sampled_from(
            [["self-hosted", "rocm"], {"group": "it's ${{ a }}"}, "macos-15", "ubuntu-24.04-arm"]
        ),
        "downloads": st.sampled_from(names),
        "before": st.just([{"uses": "./own", "with": {"a": "${{ github.sha }} {n}"}}]),
        "finally": st.just([{"run": "./upload", "if": "failure()"}]),
        "python": st.just("3.10"),
        "cache": st.just(["pip", "./data"]),
        "artifacts": st.just(["out/"]),
        "docker_options": st.just(["--env=A=${{ github.token }}"]),
    }
    return st.fixed_dictionaries({}, optional=optional)


def _fitting(repo, top):
    """Drops each key of a leg that a cross-check objects to, until none is left."""
    while True:
        paths = [problem.path for problem in problems(stack_of(repo, **top))]
        found = [(repo["tests"][path[3]], path[4]) for path in paths if len(path) > 4 and path[2] == "tests"]
        if not [leg.pop(key) for leg, key in found if key in leg and key != "image"]:
            return repo


@st.composite
def stacks(draw):
    arguments = st.sampled_from([{}, {"SOURCE": "{repo}@{commit}"}])
    images = draw(
        _often(
            st.fixed_dictionaries(
                {
                    "matrix": st.just("docker/matrix.yaml"),
                    "after": st.sampled_from([{}, {"app": "base"}, {"app": "base", "extra": "app"}]),
                    "commit_args": arguments,
                    "release_args": arguments | st.just({"INSTALL": "lib=={version} -i {index}"}),
                }
            )
        )
    )
    names = st.sampled_from(["unit", "gate", "3.10", "Slow_1", "no"])
    release = {"pypi": st.sampled_from(["token", "trusted", None]), "dockerhub": st.sampled_from([bool(images), False])}
    release["tags"] = st.sampled_from(["v{version}", "{version}", "lib/v{version}"])
    repo = {
        "visibility": draw(st.sampled_from(["public", "private"])),
        "protect": draw(st.sampled_from([[], ["dev", "release/**"]])),
        "teams": draw(st.sampled_from([{"infra": "admin"}, {}])),
        "setup": draw(st.lists(_commands, max_size=1)),
        "quality": draw(_often(st.fixed_dictionaries({"run": st.none() | _commands}))),
        "images": images,
        "tests": draw(st.dictionaries(names, _legs(images), max_size=4)),
        "coverage": {"floor": draw(st.sampled_from([None, 80, 0.5]))},
        "daily": {"on_push": draw(st.booleans())},
        "release": draw(_often(st.fixed_dictionaries(release))),
    }
    top = {"production": draw(st.booleans()), "staging": draw(st.sampled_from([{}, DOCKER_HUB]))}
    if draw(st.sampled_from([True, False])):
        for leg in repo["tests"].values():
            leg |= draw(_conditions(list(repo["tests"])))
            leg["run"] += " {n}"
            if isinstance(leg.get("matrix"), dict):
                leg["exclude"] = [{"n": "3"}]
            if "python" in leg and not leg["pool"]:
                del leg["image"]
        for source in {leg["downloads"] for leg in repo["tests"].values() if "downloads" in leg}:
            repo["tests"][source]["artifacts"] = ["out/"]
        repo |= {"pull_requests": not repo["setup"], "merge_queue": True, "skip_drafts": draw(st.booleans())}
        repo |= {"checkout": {**SELECTIVE["checkout"], "submodules": repo["skip_drafts"]} if repo["setup"] else {}}
        repo |= {"jobs": draw(st.sampled_from([{}, SELECTIVE["jobs"]]))}
        repo = _fitting(repo, top)
    if repo["release"] is not None:
        repo["release"]["packages"] = draw(packages(awkward_text | _commands, _commands))
    if not problems(opted_in := stack_of(repo | {"fork_secrets": True}, **top)):
        return opted_in
    assume(not problems(stack := stack_of(repo, **top)))
    return stack


WRITTEN_OUT = 7
"""How many stacks at the start of a corpus are not generated."""


@cache
def corpus(size):
    """The same stacks every time, so that several tests can share the work of rendering them."""
    found = [
        stack_of(FULL | {"fork_secrets": True}),
        stack_of(
            FULL | {"visibility": "private", "release": {"pypi": "trusted", "dockerhub": True}}, staging=DOCKER_HUB
        ),
        stack_of(FULL, production=False),
        stack_of(FULL, production=False, staging=DOCKER_HUB),
        stack_of(SELECTIVE | {"fork_secrets": True}),
        stack_of({"tests": {"unit": SELECTIVE["tests"]["unit"] | {"when": "release"}}, "release": {"pypi": "trusted"}}),
        stack_of(OPEN),
    ]

    @seed(1)
    @settings(
        max_examples=3 * size,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(stacks())
    def collect(stack):
        generated.append(stack)

    generated = []
    collect()
    # Neighbours tend to be small variations of each other.
    return found + generated[::3]

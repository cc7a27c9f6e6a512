"""How `after` becomes stages, for written and for generated graphs of legs."""

from random import Random

import pytest

from slipway.spec.grants import STAGES
from slipway.spec.legs import awaited
from tests.workflows.dry_run import OWNERS, Deployed, failing, pulls
from tests.workflows.specs import problems, stack_of

pytestmark = pytest.mark.slow

LEG = {"python": "3.12", "run": "pytest"}
WAVES = {"matrix": "m.yaml", "after": {"app": "base", "extra": "app"}}


@pytest.mark.parametrize("owner", OWNERS)
def test_only_legs_that_others_wait_for_hold_up_a_stage(owner):
    after = {"a": [], "b": ["a"], "c": ["b"], "alone": [], "leaf": ["a"]}
    repo = Deployed(stack_of({"tests": {name: LEG | {"after": names} for name, names in after.items()}}), owner=owner)
    stages = {job.leg.name: job.name.split(" / ")[1] for job in repo.walk(pulls()).started if job.leg}
    assert stages == {"alone": "At once", "a": "Stage 1", "b": "Stage 2", "c": "Stage 3", "leaf": "Stage 3"}
    jobs = repo.workflows["slipway-legs.yaml"]["jobs"]
    assert [jobs[id].get("needs") for id in ("at-once", "stage-1", "stage-2")] == [None, None, "stage-1"]


def test_a_stack_gets_as_many_stages_as_its_chain_takes():
    tests = {f"leg-{n}": LEG | {"after": f"leg-{n - 1}" if n else "quality"} for n in range(7)}
    walked = Deployed(stack_of({"quality": {}, "tests": tests})).walk(pulls())
    assert ([leg.name for leg in walked.definitions], walked.failures) == (list(tests), {})


def generate(random, with_images):
    """Legs that wait for earlier ones, as far as `check` allows. A few are optional, or not due."""
    tests = {}
    for number in range(random.randint(4, 7)):
        leg = {"run": "pytest", "image": random.choice(["a/b:1", *["base-cpu", "app", "extra"] * with_images])}
        leg |= {"required": random.random() < 0.75, "when": ["pr", "daily"]}
        leg |= {"paths": "docs/**", "cron": "0 3 * * 0"} if random.random() < 0.15 else {}
        earlier = [name for name, other in tests.items() if other["required"] or not leg["required"]]
        tests[f"leg-{number}"] = leg | {"after": random.sample(earlier, min(len(earlier), random.randint(0, 2)))}
    stack = stack_of({"tests": tests, "images": WAVES if with_images else None})
    assert problems(stack) == []
    return stack


def graphs(seeds, with_images):
    for seed in seeds:
        stack = generate(random := Random(seed), with_images)
        owner = OWNERS[seed % 2] if stack.repos["lib"].stages <= STAGES else "tests"
        yield random, Deployed(stack, owner=owner)


def all_that_it_waits_for(name, graph):
    return {each for earlier in graph[name] for each in (earlier, *all_that_it_waits_for(earlier, graph))}


SEEDS = pytest.mark.parametrize(
    "seeds", [range(10), pytest.param(range(10, 200), marks=pytest.mark.exhaustive)], ids=["some", "more"]
)


@SEEDS
def test_a_leg_starts_exactly_if_those_that_it_names_have_passed_and_only_after_them(seeds):
    for random, repo in graphs(seeds, with_images=False):
        tests, graph = repo.repo.tests, awaited(repo.repo.tests)
        due = {name for name, leg in tests.items() if not leg.paths}
        failed = set(random.sample(sorted(due), min(len(due), random.randint(0, 2))))
        walked = repo.walk(random.choice([pulls(), "schedule"]), ending=failing(*failed))
        assert walked.legs == sorted(name for name in due if not all_that_it_waits_for(name, graph) & failed)
        order = [leg.name for leg in walked.definitions]
        assert all(all_that_it_waits_for(name, graph) & due <= set(order[:at]) for at, name in enumerate(order))
        if "pr-cpu gate" in walked.checks:
            assert ("pr-cpu gate" in walked.failures) == any(tests[name].required for name in failed)


@SEEDS
def test_no_plan_has_more_stages_than_the_workflows_whatever_the_waves_of_images(seeds):
    for _, repo in graphs(seeds, with_images=True):
        walked = repo.walk("schedule")
        due = sorted(name for name, leg in repo.repo.tests.items() if not leg.cron)
        assert (walked.legs, len(walked.built), walked.failures) == (due, 4, {})
        planned = {name.partition("/")[2] for name in walked.started[-1].plan.stages}
        assert planned <= repo.workflows["slipway-docker-legs.yaml"]["jobs"].keys()

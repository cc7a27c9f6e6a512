"""What `slipway check` says about legs, images and releases."""

import pytest
from pydantic import ValidationError

from tests.workflows.specs import FULL, problems, stack_of

LEG = {"image": "python:3.12", "run": "pytest"}
HUB = LEG | {"pool": "gpu", "secrets": ["HF_TOKEN"]}
ADMINS = {"visibility": "public", "teams": {"infra": "admin"}}


def one_leg(**more):
    return {"tests": {"a": LEG | more}}


def images(**more):
    return {"images": {"matrix": "m.yaml", **more}}


MISTAKES = [
    ({"tests": {"a": LEG, "A": LEG}}, "tests.A", "only by case"),
    (one_leg(secrets=["KEY", "key"]), "tests.a.secrets.1", "only by case"),
    (one_leg(env={"KEY": "1", "key": "2"}), "tests.a.env.key", "only by case"),
    ({"tests": {f"a{n}": LEG for n in range(257)}}, "tests", "at most 256"),
    (one_leg(image="python"), "tests.a.image", '"python:latest"'),
    (one_leg(when=["pr-docker", "release"]), "tests.a.when", "would never run"),
    (one_leg(timeout_minutes=361), "tests.a.timeout_minutes", "after 360 minutes"),
    (one_leg(secrets=["pypi_token"]), "tests.a.secrets.0", "the platform's credentials"),
    (one_leg(secrets=["RUNNER_APP_PRIVATE_KEY"]), "tests.a.secrets.0", "the platform's credentials"),
    (one_leg(secrets=["DOCKER_HOST"]), "tests.a.secrets.0", "how the leg's container is started"),
    (one_leg(secrets=["KEY"], env={"KEY": ""}), "tests.a.secrets.0", "env too"),
    (one_leg(secrets=[f"S{n}" for n in range(100)]), "tests", "room for 99"),
    (one_leg() | ADMINS | {"fork_secrets": True}, "fork_secrets", "nothing to give"),
    (one_leg(**HUB) | {"fork_secrets": True}, "fork_secrets", "only in a public repo"),
    (one_leg(**HUB) | {"fork_secrets": True, "visibility": "public"}, "fork_secrets", "nobody could approve"),
    (one_leg(**HUB) | ADMINS | {"teams": dict.fromkeys("abcdefg", "admin")}, "teams", "GitHub allows 6"),
    (images(after={"c": "b", "b": "a", "a": "b"}), "images.after.a", "a -> b -> a"),
    (images(after={"a": "a"}), "images.after.a", "a -> a"),
    (images(commit_args={"A": "{version}"}), "images.commit_args.A", "only a release has {version}"),
    (images(commit_args={"A": "x@{branch}"}), "images.commit_args.A", "Use one of {commit}, {repo}. If it is plain"),
    (images(commit_args={"A": "{commit:.7}"}), "images.commit_args.A", "nothing fills in {commit:.7}"),
    (images(release_args={"A": "{ git-sha }"}), "images.release_args.A", "nothing fills in { git-sha }"),
    (images(release_args={"A": "{verison}"}), "images.release_args.A", 'Did you mean "version"?'),
    (images(release_args={"TAGS": "x"}), "images.release_args.TAGS", "not a build argument"),
    ({"release": {"dockerhub": True}}, "release.dockerhub", "no `images`"),
    ({"release": {"images": True}}, "release.images", "no `images`"),
    (images(registries=["ghcr", "ghcr:token"]), "images.registries", "Keep ghcr or ghcr:token"),
    (images(registries="ecr:ci-staging/prod", private="ecr"), "images.registries", "overlap with staging.name"),
    (images(registries=[f"ecr:lib{n}" for n in range(40)]), "images.registries", "has no room for so many"),
    (images(secrets="dockerhub_token"), "images.secrets.0", "which builds never get"),
    (images(secrets="GHCR_TOKEN", registries="ghcr:token", publish={"push": "dev"}), "images.secrets.0", "never get"),
    (images(publish={"push": "dev-{version}"}), "images.publish.push", "which only a release has"),
    (images(publish={"daily": "dev-{dat}"}), "images.publish.daily", 'Did you mean "date"?'),
    (images(publish={"daily": "acme/lib:nightly"}), "images.publish.daily", "only the part after the colon"),
    (images(publish={"daily": "{name}"}), "images.publish.daily", "could be taken for a release's tag"),
    (images(publish={"daily": "{date}-{name}"}), "images.publish.daily", "Start it with a word"),
    (images(publish={"push": "stable-{name}"}), "images.publish.push", "could be taken for a release's"),
    (images(publish={"push": "{branch}-{name}"}) | {"protect": ["v2"]}, "images.publish.push", "could be taken"),
]


@pytest.mark.parametrize(("repo", "key", "message"), MISTAKES, ids=[f"{key}: {text}" for _, key, text in MISTAKES])
def test_a_mistake_is_reported_once_at_its_key(repo, key, message):
    (problem,) = problems(stack_of(repo))
    assert ".".join(map(str, problem.path)) == f"repos.lib.{key}"
    assert message in problem.message


@pytest.mark.parametrize(
    "repo",
    [
        FULL | {"fork_secrets": True},
        one_leg(secrets=["GHCR_TOKEN"]) | images(publish={"push": "{branch}", "daily": ["{name}-nightly", "d{date}"]}),
        one_leg(timeout_minutes=1440, pool="gpu"),
        one_leg(when=["release"]) | {"release": {}},
        images(after={"c": "b", "b": "a"}, commit_args={"A": '${version} {commit} {"a": 1} {a,b} {}'}),
    ],
)
def test_what_is_right_is_not_reported(repo):
    assert problems(stack_of(repo)) == []


def test_a_tag_that_yaml_reads_as_a_map_is_told_to_be_quoted():
    with pytest.raises(ValidationError, match="Put it in quotes"):
        stack_of(images(publish={"push": {"branch": ""}}))


@pytest.mark.parametrize("cron", ["0 6 * * *", "*/15 0-23/2 1,15 jan-JUN MON-FRI", "20/15 * * * 0"])
def test_a_schedule_that_github_takes_is_kept(cron):
    assert stack_of({"daily": {"cron": cron}}).repos["lib"].daily.default == cron


@pytest.mark.parametrize(
    ("cron", "message"),
    [
        ("@daily", "five fields"),
        ("60 6 * * *", '"60" is not a minute'),
        ("0 6 0 * *", '"0" is not a day of the month'),
        ("0 6 * * 7", '"7" is not a day of the week'),
        ("0 9-5 * * *", '"9-5" is not an hour'),
        ("*/0 6 * * *", "is not a minute"),
        ("* 6 * * *", "at most every 5 minutes"),
    ],
)
def test_a_schedule_that_github_would_reject_is_refused(cron, message):
    with pytest.raises(ValidationError, match=message):
        stack_of({"daily": {"cron": cron}})

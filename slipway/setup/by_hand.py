"""The steps of a first deployment that no API can do, each with its link."""

from collections.abc import Iterator

from slipway.observe.github.api import web_url
from slipway.spec import Stack
from slipway.spec.release import Release
from slipway.workflows.config_keys import DOCKERHUB_PULL_TOKEN, settings_of
from slipway.workflows.pipelines import nightly


def _publishers(stack: Stack, release: Release) -> Iterator[tuple[str, str, str]]:
    """Yield the workflow, the environment and the index of each trusted publisher."""
    if release.pypi == "trusted":
        yield "release.yaml", "test-pypi", "test.pypi.org"
        if stack.production:
            yield "release.yaml", "pypi", "pypi.org"
        if release.nightly == "pypi":
            yield "daily.yaml", nightly.ENVIRONMENT, "pypi.org" if stack.production else "test.pypi.org"


def steps_by_hand(stack: Stack) -> Iterator[str]:
    owner = stack.github.owner
    if teams := sorted({team for repo in stack.repos.values() for team in repo.teams}):
        yield f"Create the teams that you lack ({', '.join(teams)}): {web_url()}/orgs/{owner}/new-team"
    if stack.previews:
        home = f"{owner}/{stack.previews.repo}"
        yield f"Push this project to {home}, and require a review there: {web_url()}/{home}/settings/rules"
    for key, repo in stack.repos.items():
        for workflow, environment, host in _publishers(stack, repo.release) if repo.release else ():
            publisher = f"{stack.full_name(key)}, workflow {workflow}, environment {environment}"
            yield f"Add a trusted publisher ({publisher}): https://{host}/manage/account/publishing/"
    if any(each.key.startswith("DOCKERHUB_") and each != DOCKERHUB_PULL_TOKEN for each in settings_of(stack)):
        yield "Create the Docker Hub repositories, and give the accounts access: https://hub.docker.com/repositories"
    if stack.aws and any(repo.images and repo.release and repo.release.images for repo in stack.repos.values()):
        yield "Create any ECR repository that your TAGS name: https://console.aws.amazon.com/ecr/"
    if stack.runners and stack.runners.alarm_email:
        yield f"After the first update, confirm the subscription in the message to {stack.runners.alarm_email}"

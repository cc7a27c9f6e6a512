"""The top level of a stack file."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from .fields import Named, RepoName, Section, matching
from .previews import Previews
from .repo import Repo
from .runners import Pool, Runners


class GitHub(Section):
    """Where the repos live."""

    owner: Annotated[str, matching(r"[A-Za-z0-9][A-Za-z0-9-]{0,38}", "a GitHub organization's name")]
    """The organization."""
    deploy_app: Annotated[int, Field(ge=1)]
    """The id of the GitHub App that `pulumi up` acts as. It alone bypasses the branch rules."""
    repo_prefix: Annotated[str, matching(r"[A-Za-z0-9._-]*", "the start of a repo name")] = ""
    """Put before every repo's name, so that stacks can share an organization."""
    plan: Literal["free", "team", "enterprise"] = "team"
    """The organization's GitHub plan. It decides what private repos can have."""
    tools_repo: RepoName | None = None
    """The repo that holds the program which jobs run. By default `slipway-<stack>`. `repo_prefix` does not apply."""


class Aws(Section):
    """Where the staging registry and the runners live."""

    region: Annotated[str, matching(r"[a-z]{2}(-[a-z]+)+-\d", "an AWS region such as us-west-2")]
    """The region."""
    account: Annotated[str, matching(r"[0-9]{12}", "an AWS account id of 12 digits")]
    """The account's id. The stack refuses credentials for any other."""


class Staging(Section):
    """The registry that holds images while they are tested."""

    registry: Literal["ecr", "dockerhub"] = "ecr"
    """ECR repositories that Slipway creates, or a Docker Hub repository that exists already."""
    name: Annotated[
        str,
        Field(max_length=80),
        matching(r"[a-z0-9]+([._/-][a-z0-9]+)*", "a repository name: lower-case letters, digits, ., /, - and _"),
    ] = "ci-staging"
    """For ECR, the start of the repositories' names. For Docker Hub, `namespace/repository`."""
    keep_days: Annotated[int, Field(ge=1, le=3650)] = 14
    """ECR deletes a staged image after this many days."""


class StackFile(Section):
    """One environment's CI and release platform."""

    other_keys: ClassVar[tuple[str, ...]] = ("extends",)

    production: bool = False
    """Only a production stack may publish to PyPI, or to the registries in an image config's `TAGS`."""
    github: GitHub
    """The organization, and the App that deploys to it."""
    aws: Aws | None = None
    """Needed for ECR and for runner pools."""
    staging: Staging = Staging()
    """The staging registry. It is built for repos that have `images`."""
    runners: Runners | None = None
    """GPU and EFA runners."""
    previews: Previews | None = None
    """Previews on the infrastructure repo's pull requests."""
    repos: Named[RepoName, Repo] = {}
    """The repos, by name."""


class Stack(StackFile):
    """A stack file with its `extends` resolved, and the stack's name."""

    name: str

    @property
    def pools(self) -> dict[str, Pool]:
        return self.runners.pools if self.runners else {}

    @property
    def tools_repo(self) -> str:
        """The name, without its owner, of the repo that holds the program which jobs run."""
        return self.github.tools_repo or f"slipway-{self.name}"

    @property
    def outside_images(self) -> set[str]:
        return {leg.image for repo in self.repos.values() for leg in repo.all_legs.values() if leg.outside}

    def repo_name(self, key: str) -> str:
        """Return the name on GitHub of `repos[key]`."""
        return self.github.repo_prefix + key

    def full_name(self, key: str) -> str:
        return f"{self.github.owner}/{self.repo_name(key)}"

    def has_reviewers(self, key: str) -> bool:
        """Return whether GitHub lets this repo's environments require a review."""
        return self.repos[key].visibility == "public" or self.github.plan == "enterprise"

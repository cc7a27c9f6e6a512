"""Where images are pushed and pulled, and the identity that each job gets for it."""

from .actions import use
from .draft import Draft
from .emit import Tree, expr
from .requirements import Environment, RepositoryUrl, Setting, Side

STAGING_USER = Setting("DOCKERHUB_STAGING_USERNAME", "the Docker Hub account that stages images", secret=False)
STAGING_TOKEN = Setting("DOCKERHUB_STAGING_TOKEN", "a Docker Hub token that can write only to the staging repository")
READ_TOKEN = Setting("DOCKERHUB_READ_TOKEN", "a read-only token of the staging account, to pull private staged images")
PRODUCTION_USER = Setting("DOCKERHUB_USERNAME", "the Docker Hub account that releases images", secret=False)
PRODUCTION_TOKEN = Setting("DOCKERHUB_TOKEN", "a Docker Hub token that can write to the matrix's TAGS")

RELEASE_TAGS = ("v*",)


def on_ecr(draft: Draft) -> bool:
    return draft.stack.staging.registry == "ecr"


def publishes_images(draft: Draft) -> bool:
    """Whether the repo holds a credential for the matrix's own TAGS."""
    return draft.stack.production and bool(draft.repo.release and draft.repo.release.promotes_images)


def pulls_with_token(draft: Draft) -> bool:
    """A repo that is not public stages in a private Docker Hub repository."""
    return bool(draft.repo.images) and not on_ecr(draft) and draft.repo.visibility != "public"


def repository(draft: Draft, side: Side) -> str:
    if on_ecr(draft):
        return expr(draft.variable(f"STAGING_{side.upper()}_REPOSITORY", RepositoryUrl(side)))
    return expr(draft.variable("STAGING_REPOSITORY", f"docker.io/{draft.stack.staging.name}"))


def staging_environment(draft: Draft, side: Side) -> str:
    if side == "pr":
        return draft.environment(Environment("staging-pr"))
    return draft.environment(Environment("staging", draft.repo.protected, RELEASE_TAGS))


def ecr_login(draft: Draft, role: str, when: str | None = None) -> list[Tree]:
    assert draft.stack.aws
    inputs = {"role-to-assume": role, "aws-region": expr(draft.variable("AWS_REGION", draft.stack.aws.region))}
    return [
        use("aws-actions/configure-aws-credentials", "Assume the AWS role", inputs, when=when),
        use("aws-actions/amazon-ecr-login", "Log in to ECR", when=when),
    ]


def dockerhub_login(draft: Draft, user: Setting, token: str, when: str | None = None) -> Tree:
    inputs = {"username": expr(draft.variable(user.key, user)), "password": expr(token)}
    name = "Log in to Docker Hub" + ("" if user is PRODUCTION_USER else " for staging")
    return use("docker/login-action", name, inputs, when=when)

"""Amazon ECR, in the stack's account and region. A job assumes its environment's role by OIDC."""

from slipway.spec.image_registries import ecr_names, pulled_from_ecr
from slipway.spec.stack import Aws

from ..emit import Tree, expr
from ..renderer import ASSUME_ROLE, given
from ..requirements import Environment, RepositoryUrl, Side
from .base import BuildLogin, Login, StagingRegistry

_READER = Environment("staging-read")


class Ecr(StagingRegistry):
    kind = "ecr"
    has_trusted_cache = True

    def addresses(self) -> list[str]:
        # TAGS name the production account, which another stack does not know.
        account, region = (self._aws.account, self._aws.region) if self.renderer.stack.production else ("*", "*")
        return [f"{account}.dkr.ecr.{region}.amazonaws.com/{name}" for name in self._names]

    def publisher(self, environment: str) -> Login:
        if not (self.publishes or self.stages):
            return Login()
        trusted: tuple[Side, ...] = ("trusted",) if self.stages else ()
        push = () if self.renderer.stack.production else trusted
        role = self.renderer.role(environment, push=push, pull=trusted, push_arns=self._arns if self.publishes else ())
        return Login(self._steps(expr(role)), ASSUME_ROLE)

    def reader(self) -> Login:
        """The job must be in `reader_environment`. A pool's nodes have a role of their own, and need neither."""
        sides: tuple[Side, ...] = ("pr", "trusted") if self.stages else ()
        role = self.renderer.role(_READER.name, pull=sides, pull_arns=self.private_arns)
        return Login(self._steps(expr(role), self._has_secrets if self.private_arns else None), ASSUME_ROLE)

    def inspector(self, environment: str) -> Login:
        """Return the login with which a job can read the repositories that TAGS may name."""
        return Login(self._steps(expr(self.renderer.role(environment, pull_arns=self._arns))), ASSUME_ROLE)

    def reader_environment(self) -> str:
        name = self.renderer.environment(_READER)
        return expr(f"{self._has_secrets} && '{name}' || ''") if self.private_arns else name

    @property
    def private_arns(self) -> tuple[str, ...]:
        """The repositories outside staging from which legs pull."""
        return self._as_arns(pulled_from_ecr(self.renderer.stack, self.renderer.key))

    def repository(self, side: Side) -> str:
        return self.renderer.variable(f"STAGING_{side.upper()}_REPOSITORY", RepositoryUrl(side))

    def builder(self, side: Side, environment: str) -> BuildLogin:
        if side == "trusted":
            return BuildLogin({"role": self.renderer.role(environment, push=("trusted",), pull=("trusted",))})
        role = self.renderer.role(environment, push=("pr",), pull=("pr", "trusted"))
        return BuildLogin({"role": role, "also-cache-from": self.repository("trusted")})

    def build_steps(self, when: str) -> list[Tree]:
        return self._steps(given("role"), when)

    @property
    def account(self) -> str:
        return self._aws.account

    def _steps(self, role: str, when: str | None = None) -> list[Tree]:
        inputs: Tree = {"role": role, "region": expr(self.renderer.variable("AWS_REGION", self._aws.region))}
        return [self.renderer.action("login-aws", inputs, name="Log in to AWS", when=when)]

    @property
    def _aws(self) -> Aws:
        assert self.renderer.stack.aws
        return self.renderer.stack.aws

    @property
    def _names(self) -> list[str]:
        return [each for name in ecr_names(self.renderer.stack, self.renderer.key) for each in (name, f"{name}/*")]

    @property
    def _arns(self) -> tuple[str, ...]:
        return self._as_arns(self._names)

    def _as_arns(self, names: list[str]) -> tuple[str, ...]:
        return tuple(f"arn:aws:ecr:{self._aws.region}:{self._aws.account}:repository/{name}" for name in names)

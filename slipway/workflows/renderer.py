"""Puts one repo's workflows together.

A job can name a secret, a variable, an environment, a role or another workflow only by asking the renderer,
which records it. So what the workflows read and what the platform declares cannot disagree.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from slipway.ci.plan.pipelines import PIPELINES, exists
from slipway.spec import Stack, refs, tag_form
from slipway.spec.image_registries import ecr_addresses

from .actions import command
from .emit import Inline, Node, Noted, Tree, expr, literal
from .requirements import (
    Environment,
    Gate,
    RepositoryUrl,
    Requirements,
    Role,
    RoleArn,
    Secret,
    Setting,
    Side,
    Variable,
)
from .tools import tools_commit
from .widest import widest

READ: Tree = {"contents": "read"}
ASSUME_ROLE: Tree = {**READ, "id-token": Noted("write", "to assume an AWS role")}
_NO_CACHE = Noted("none", "also for a leg's own actions. actionlint 1.7.12 does not know this key")


def joined(permissions: Iterable[Any]) -> Tree:
    """Return what a caller must grant to jobs that have these. No two ask for different levels of one scope."""
    return dict(sorted({scope: level for each in permissions for scope, level in each.items()}.items()))


def workflow_path(name: str) -> str:
    return f".github/workflows/{name}.yaml"


def one_at_a_time(group: str, *, cancel: Node = False) -> Tree:
    """Return a workflow's `concurrency`. The repo's own workflows share the names of groups, in any case."""
    return {"group": f"slipway-{group}", **({"cancel-in-progress": cancel} if cancel else {})}


def local_workflow(path: str) -> Noted:
    """Return the value of `uses` for a workflow of the same repo."""
    return Noted(f"./{path}", "zizmor: ignore[self-repository] act cannot run `$/`")


@dataclass(frozen=True)
class Workflow:
    name: str
    summary: str
    on: Node
    jobs: Mapping[str, Tree]
    concurrency: Node = None
    run_name: str = ""
    uses_no_cache: bool = False
    """Whether GitHub must keep every job from its cache, whatever actions they use."""

    @property
    def tree(self) -> Tree:
        names = {"name": self.name} | ({"run-name": self.run_name} if self.run_name else {})
        concurrency = {"concurrency": self.concurrency} if self.concurrency else {}
        cache = {"cache-mode": _NO_CACHE} if self.uses_no_cache else {}
        return {**names, "on": self.on, "permissions": {}, **cache, **concurrency, "jobs": self.jobs}


@dataclass(frozen=True)
class Input:
    description: str
    default: str | bool | int | None = None
    """None makes the input required."""
    type: Literal["string", "boolean", "number"] = "string"

    @property
    def tree(self) -> Tree:
        presence: Tree = {"required": True} if self.default is None else {"default": self.default}
        return Inline({"type": self.type, **presence, "description": self.description})


PLAN = {"plan": Input("For Slipway's own calls: the plan that has the details", "")}
ALL_INPUTS: Tree = {"inputs": expr("toJSON(inputs)")}


@dataclass(frozen=True)
class Reusable:
    """A workflow that others call. Those that the manual names have the same inputs and secrets in every stack."""

    name: str
    summary: str
    jobs: Callable[["Renderer"], Mapping[str, Tree]]
    inputs: Mapping[str, Input] = field(default_factory=dict)
    secrets: Mapping[str, str] = field(default_factory=dict)
    permissions: Tree = field(default_factory=lambda: READ)
    by_hand: bool = False
    concurrency: Node = None
    checks_out: bool = False
    """Whether its jobs need the library's files. It then also takes the secret that `checkout.token` names."""

    @property
    def on(self) -> Tree:
        inputs: Tree = {name: value.tree for name, value in self.inputs.items()}
        call: Tree = {
            "inputs": Inline(inputs) if len(inputs) == 1 else inputs,
            "secrets": {name: Inline({"description": text}) for name, text in self.secrets.items()},
        }
        by_hand = {"workflow_dispatch": None} if self.by_hand else {}
        return {"workflow_call": {key: value for key, value in call.items() if value}, **by_hand}


class Renderer:
    def __init__(self, stack: Stack, key: str, pins: Mapping[str, str] | None = None) -> None:
        self.stack, self.key, self.pins = stack, key, pins or {}
        self.repo = widest(stack.repos[key], ecr_addresses(stack, key))
        self.planned = [name for name in PIPELINES if exists(name, self.repo)]
        """The names of the pipelines that the repo gets."""
        self.chains: dict[str, Any] = {}
        self.callees: dict[str, Workflow] = {}
        self.pipelines: list[Workflow] = []
        self.gates: list[Gate] = []
        self._environments: dict[str, Environment] = {}
        self._secrets: dict[tuple[str, str], Secret] = {}
        self._variables: dict[str, Variable] = {}
        self._roles: dict[str, Role] = {}

    def requirements(self) -> Requirements:
        return Requirements(
            gates=tuple(self.gates),
            environments=tuple(value for _, value in sorted(self._environments.items())),
            secrets=tuple(value for _, value in sorted(self._secrets.items())),
            variables=tuple(value for _, value in sorted(self._variables.items())),
            roles=tuple(value for _, value in sorted(self._roles.items())),
        )

    @property
    def ours(self) -> str:
        """The condition that is false in a copy of the repo under another owner."""
        return f"github.repository_owner == '{self.stack.github.owner}'"

    @property
    def reviewers(self) -> tuple[str, ...]:
        """The teams that can be asked to approve an environment."""
        return self.repo.admins if self.stack.has_reviewers(self.key) else ()

    @property
    def release_tags(self) -> tuple[str, ...]:
        """The patterns of the tags that start a release, and that a ruleset keeps to admins."""
        return (tag_form.pattern(self.repo.release_tags),)

    @property
    def has_hooks(self) -> bool:
        return any(leg.hooks for leg in self.repo.all_legs.values())

    @property
    def tools(self) -> str:
        return f"{self.stack.github.owner}/{self.stack.tools_repo}@{tools_commit()}"

    def environment(self, environment: Environment) -> str:
        branches = dict.fromkeys(form for pattern in environment.branches for form in refs.fnmatch_forms(pattern))
        self._environments[environment.name] = replace(environment, branches=tuple(branches))
        return environment.name

    def secret(self, setting: Setting, environment: str | None = None) -> str:
        name = setting.key.upper()  # As GitHub stores it.
        self._secrets[name, environment or ""] = Secret(name, setting, environment)
        return f"secrets.{name}"

    def variable(self, name: str, value: str | Setting | RoleArn | RepositoryUrl) -> str:
        self._variables[name] = Variable(name, value)
        return f"vars.{name}"

    def role(
        self,
        environment: str,
        *,
        push: tuple[Side, ...] = (),
        pull: tuple[Side, ...] = (),
        push_arns: tuple[str, ...] = (),
        pull_arns: tuple[str, ...] = (),
    ) -> str:
        """Return the AWS role that jobs in this environment, and no others, may assume."""
        self._roles[environment] = Role(environment, (f"environment:{environment}",), push, pull, push_arns, pull_arns)
        return self.variable(RoleArn(environment).variable, RoleArn(environment))

    def action(
        self,
        action: str,
        inputs: Mapping[str, Node] | None = None,
        *,
        name: str | None = None,
        id: str | None = None,
        when: str | None = None,
        env: Mapping[str, Node] | None = None,
    ) -> Tree:
        """Return a step that uses an action of the tools repo. With no comment on its pin, bots leave it alone."""
        uses = self.tools.replace("@", f"/{action}@")
        step: Tree = {"name": name, "id": id, "if": when, "uses": uses, "env": env, "with": inputs}
        return {key: value for key, value in step.items() if value}

    def start(self, checkout: Literal["history", "commit", "settings", "nothing"] = "history", **more: Node) -> Tree:
        """Return the step that checks out, and lets the job run our program."""
        return self.action("start", more if checkout == "history" else {"checkout": checkout, **more})

    def fetching(self, *, lfs: bool = True) -> Tree:
        """Return the inputs of `start` that fetch what the stack's `checkout` asks for."""
        wanted = self.repo.checkout
        inputs: Tree = {"lfs": lfs and wanted.lfs, "submodules": wanted.submodules}
        for name, value in self.checkout_secret.items():
            inputs |= {"token-name": name, "token": value}
        return {name: value for name, value in inputs.items() if value}

    def prepare(self, **more: Node) -> list[Tree]:
        """Return the first steps of a job that lints, tests or builds: all of the library's files, and then `setup`."""
        tokens = {"JOB_TOKEN": expr("github.token")}
        for name, value in self.checkout_secret.items():
            tokens |= {"CHECKOUT_TOKEN_NAME": name, "CHECKOUT_TOKEN": value}
        count = len(self.repo.setup)
        setup = (
            command(f"Set up ({number} of {count})", 'set-up "$COMMAND"', {"COMMAND": literal(text), **tokens})
            for number, text in enumerate(self.repo.setup, 1)
        )
        return [self.start("history", **more, **self.fetching()), *setup]

    @property
    def checkout_secret(self) -> dict[str, str]:
        """The `secrets` of a call that passes on `checkout.token`, if the repo has one."""
        if not (key := self.repo.checkout.token):
            return {}
        return {key.upper(): expr(self.secret(Setting(key, "a GitHub token that reads other private repos")))}

    def call(self, callee: Reusable, inputs: Mapping[str, Node], secrets: Mapping[str, str] | None = None) -> Tree:
        """Return the part of a job that calls a reusable workflow."""
        required = {name for name, value in callee.inputs.items() if value.default is None}
        declared = self._with_its_secrets(callee).secrets
        if not required <= inputs.keys() <= callee.inputs.keys() or not set(secrets or ()) <= declared.keys():
            raise ValueError(f"{callee.name} cannot be called with {[*inputs, *(secrets or ())]}")
        self.offer(callee)
        uses = local_workflow(workflow_path(callee.name))
        job: Tree = {"permissions": callee.permissions, "uses": uses, "with": inputs, "secrets": secrets}
        return {key: value for key, value in job.items() if value}

    def offer(self, callee: Reusable) -> None:
        """Give the repo a reusable workflow."""
        if callee.name not in self.callees:
            on = self._with_its_secrets(callee).on
            self.callees[callee.name] = Workflow(callee.name, callee.summary, on, callee.jobs(self), callee.concurrency)

    def _with_its_secrets(self, callee: Reusable) -> Reusable:
        more = dict.fromkeys(self.checkout_secret if callee.checks_out else (), "Reads other private repos")
        return replace(callee, secrets={**callee.secrets, **more})


def given(name: str) -> str:
    """Return the value of a reusable workflow's input."""
    return expr(f"inputs.{name}")

"""Runs a Pulumi program against Pulumi's mocks, and returns what it declared."""

import asyncio
from dataclasses import dataclass

import pulumi
from pulumi.runtime import rpc
from pulumi.runtime.mocks import MockMonitor
from pulumi.runtime.proto import resource_pb2

ACCOUNT, REGION = "123456789012", "us-west-2"


@dataclass(frozen=True)
class Resource:
    urn: str
    inputs: dict
    request: resource_pb2.RegisterResourceRequest
    """What the engine was asked: the parent, the provider, the dependencies and every other option."""

    @property
    def name(self):
        return self.request.name

    @property
    def kind(self):
        return self.request.type.rpartition(":")[2]


@dataclass
class Declared:
    resources: list[Resource]
    outputs: dict
    """The stack's outputs."""
    returned: object
    """What the program returned, with its outputs resolved."""

    @property
    def kinds(self):
        return {each.kind for each in self.resources if each.request.custom}

    def of(self, kind):
        """Each custom resource of one kind, such as "Role", by its name."""
        return {each.name: each for each in self.resources if each.request.custom and each.kind == kind}

    def inputs(self, kind):
        return {name: each.inputs for name, each in self.of(kind).items()}

    def comes_after(self, later, earlier):
        """Whether Pulumi would create `later` after `earlier`, and delete it first."""
        by_urn = {each.urn: each for each in self.resources}
        waiting, seen = [later.urn], set()
        while waiting:
            new = set(by_urn[waiting.pop()].request.dependencies) - seen
            seen |= new
            waiting += new
        return earlier.urn in seen


class _Providers(pulumi.runtime.Mocks):
    def new_resource(self, args):
        service = args.typ.split(":")[1].partition("/")[0]
        name = args.inputs.get("name", args.name)
        kind = {"ecr": "repository/", "iam": "role/"}.get(service, "")
        computed = {
            "arn": f"arn:aws:{service}:{'' if service == 'iam' else REGION}:{ACCOUNT}:{kind}{name}",
            "name": name,
            "repoId": 42,
            "defaultBranch": "main",
            "htmlUrl": f"https://github.com/acme/{name}",
            "repositoryUrl": f"{ACCOUNT}.dkr.ecr.{REGION}.amazonaws.com/{name}",
            "functionUrl": f"https://{name}.example/",
            "url": f"https://{name}.example/",
            "latestVersion": 1,
        }
        return f"id:{args.name}", computed | args.inputs

    def call(self, args):
        raise AssertionError(f"A component called {args.token}, and components read nothing")


class _Monitor(MockMonitor):
    """Keeps each request, and makes URNs as the engine does. Pulumi's own mock names only the nearest parent."""

    def __init__(self):
        super().__init__(_Providers())
        self.declared, self.stack_outputs = [], {}

    def make_urn(self, parent, type_, name):
        above = parent.split("::")[2] if parent else "pulumi:pulumi:Stack"
        full_type = type_ if above == "pulumi:pulumi:Stack" else f"{above}${type_}"
        return f"urn:pulumi:{pulumi.get_stack()}::{pulumi.get_project()}::{full_type}::{name}"

    def RegisterResource(self, request):  # noqa: N802
        reply = super().RegisterResource(request)
        if request.type != "pulumi:pulumi:Stack":
            self.declared.append(Resource(reply.urn, rpc.deserialize_properties(request.object), request))
        return reply


def run(program, *, stack="prod", config=None, secrets=None):
    """Call `program` with this config, and wait for all that it declares."""
    asyncio.set_event_loop(asyncio.new_event_loop())
    monitor, results = _Monitor(), []
    pulumi.runtime.settings.set_root_resource(None)
    place = {"organization": "organization", "project": "slipway", "stack": stack}
    pulumi.runtime.set_mocks(monitor.mocks, **place, preview=False, monitor=monitor)
    values = {f"slipway:{key}": value for key, value in ((config or {}) | (secrets or {})).items()}
    pulumi.runtime.set_all_config(values, [f"slipway:{key}" for key in secrets or ()])

    @pulumi.runtime.test
    def main():
        returned = program()
        exported = pulumi.runtime.get_root_resource().outputs
        return pulumi.Output.all(exported, returned).apply(results.extend)

    main()
    return Declared(monitor.declared, *results)

"""The Pulumi engine's provider protocol.

Like the official plugins, the relay does not ask for secrets: the engine unwraps them, and wraps again each output that
is named like a secret input. The relay wraps what the provider calls sensitive, and the provider's private state.
"""

import base64
import functools
import json
import traceback
from collections.abc import Callable
from typing import Any, TypeVar

import grpc
from google.protobuf import any_pb2
from google.protobuf.empty_pb2 import Empty
from pulumi.runtime.proto import provider_pb2 as pb
from pulumi.runtime.proto.plugin_pb2 import PluginInfo
from pulumi.runtime.proto.provider_pb2_grpc import ResourceProviderServicer
from pulumi.runtime.proto.status_pb2 import Status

from slipway.errors import UserError

from . import inputs
from .diff import diff_of
from .package import Package
from .resource import HalfDoneError, PlannedChange, State, Values
from .values import conceal, from_struct, reveal, secret, to_pulumi, to_struct, to_terraform

_PRIVATE = "__meta"
_Reply = TypeVar("_Reply")


def _method(handle: Callable[[Any, Any], _Reply]) -> Callable[[Any, Any, Any], _Reply]:
    """Return a gRPC method whose failure reaches the user as a message.

    Only a fault of the relay's own has a traceback.
    """

    @functools.wraps(handle)
    def method(self: Any, request: Any, context: grpc.ServicerContext) -> _Reply:
        try:
            return handle(self, request)
        except _InitError as error:
            context.set_trailing_metadata((("grpc-status-details-bin", error.status.SerializeToString()),))
            context.abort(grpc.StatusCode.UNKNOWN, error.status.message)
        except UserError as error:
            context.abort(grpc.StatusCode.UNKNOWN, str(error))
        except Exception:
            context.abort(grpc.StatusCode.UNKNOWN, f"The sandbox's relay failed.\n{traceback.format_exc()}")

    return method


class _InitError(Exception):
    """Tells the engine to record a resource although its step failed, and to update it next time."""

    def __init__(self, failure: pb.ErrorResourceInitFailed) -> None:
        detail = any_pb2.Any()
        detail.Pack(failure)
        self.status = Status(code=grpc.StatusCode.UNKNOWN.value[0], message=failure.reasons[0], details=[detail])


class _Call:
    """One request about one resource: converts between the engine's properties and the provider's values."""

    def __init__(self, package: Package, urn: str) -> None:
        self.kind = package.kind(urn.split("::")[2].rpartition("$")[2])
        self.resource = self.kind.resource
        self.shape = self.kind.shape
        self.assets = package.assets()

    def values(self, properties: Values) -> Values:
        values: Values = to_terraform(self.shape, properties, self.assets)
        return values

    def state(self, outputs: Values) -> State:
        private = json.loads(outputs.get(_PRIVATE, "[]"))
        return State(self.values(outputs), *map(base64.b64decode, private))

    def outputs(self, state: State) -> Any:
        outputs = conceal(self.shape, to_pulumi(self.shape, state.values, self.assets))
        if state.private not in (b"", b"null") or state.identity:
            private = [base64.b64encode(part).decode() for part in (state.private, state.identity)]
            outputs[_PRIVATE] = secret(json.dumps(private))
        return to_struct(outputs)

    def plan_update(self, request: Any) -> PlannedChange:
        olds = _plain(request.olds)
        prior = self.state(olds)
        return self.resource.plan(
            prior, self.values(inputs.ignoring(request.ignoreChanges, olds, _plain(request.news)))
        )

    def apply(self, plan: PlannedChange) -> State:
        self.assets.write(plan.config)
        try:
            return self.resource.apply(plan)
        except HalfDoneError as error:
            outputs = self.outputs(error.state)
            failure = pb.ErrorResourceInitFailed(id=_id(error.state), properties=outputs, reasons=[str(error)])
            raise _InitError(failure) from error


class Relay(ResourceProviderServicer):
    # ruff: noqa: N802 (the protocol names these methods)

    def __init__(self, package: Package) -> None:
        self.package = package

    @_method
    def GetPluginInfo(self, request: Empty) -> PluginInfo:
        return PluginInfo(version=self.package.version)

    @_method
    def Cancel(self, request: Empty) -> Empty:
        self.package.cancel()
        return Empty()

    @_method
    def CheckConfig(self, request: pb.CheckRequest) -> pb.CheckResponse:
        settings = _plain(request.news)
        secrets = {key: secret(settings[key]) for key in self.package.SECRET_SETTINGS & settings.keys()}
        return pb.CheckResponse(inputs=to_struct(settings | secrets))

    @_method
    def DiffConfig(self, request: pb.DiffRequest) -> pb.DiffResponse:
        olds = _plain(request.old_inputs or request.olds)
        news = inputs.ignoring(request.ignoreChanges, olds, _plain(request.news))
        changed = sorted(key for key in {*olds, *news} if olds.get(key) != news.get(key) and not key.startswith("__"))
        return pb.DiffResponse(
            changes=pb.DiffResponse.DIFF_SOME if changed else pb.DiffResponse.DIFF_NONE,
            diffs=changed,
            replaces=[key for key in changed if key in self.package.REPLACES_PROVIDER and key in olds],
        )

    @_method
    def Configure(self, request: pb.ConfigureRequest) -> pb.ConfigureResponse:
        self.package.configure(self.package.settings(from_struct(request.args)))
        return pb.ConfigureResponse(supportsPreview=True)

    @_method
    def Invoke(self, request: pb.InvokeRequest) -> pb.InvokeResponse:
        result: dict[str, Any] = {"return": to_struct(self.package.invoke(request.tok, _plain(request.args)))}
        return pb.InvokeResponse(**result)

    @_method
    def Check(self, request: pb.CheckRequest) -> pb.CheckResponse:
        call, news = _Call(self.package, request.urn), _plain(request.news)
        config = call.values(news)
        if (name := call.kind.auto_named) and call.shape.fields[name].required and config[name] is None:
            raise UserError(f'The sandbox does not make up names: set "{call.shape.fields[name].name}".')
        call.resource.validate(config)
        return pb.CheckResponse(inputs=to_struct(conceal(call.shape, news)))

    @_method
    def Diff(self, request: pb.DiffRequest) -> pb.DiffResponse:
        call = _Call(self.package, request.urn)
        return diff_of(call.kind, call.plan_update(request))

    @_method
    def Create(self, request: pb.CreateRequest) -> pb.CreateResponse:
        call = _Call(self.package, request.urn)
        plan = call.resource.plan(None, call.values(_plain(request.properties)))
        if request.preview:
            return pb.CreateResponse(properties=call.outputs(plan.planned))
        state = call.apply(plan)
        return pb.CreateResponse(id=_id(state), properties=call.outputs(state))

    @_method
    def Update(self, request: pb.UpdateRequest) -> pb.UpdateResponse:
        call = _Call(self.package, request.urn)
        plan = call.plan_update(request)
        return pb.UpdateResponse(properties=call.outputs(plan.planned if request.preview else call.apply(plan)))

    @_method
    def Read(self, request: pb.ReadRequest) -> pb.ReadResponse:
        call, olds = _Call(self.package, request.urn), _plain(request.properties)
        is_refresh = bool(olds)
        state = call.resource.read(call.state(olds)) if is_refresh else call.resource.find(request.id)
        if state is None:
            return pb.ReadResponse()
        live = to_pulumi(call.shape, state.values, call.assets)
        if is_refresh:
            given = inputs.refreshed(call.shape, _plain(request.inputs), live)
        else:
            given = {key: value for key, value in inputs.imported(call.shape, live).items() if key != "id"}
        return pb.ReadResponse(
            id=_id(state), properties=call.outputs(state), inputs=to_struct(conceal(call.shape, given))
        )

    @_method
    def Delete(self, request: pb.DeleteRequest) -> Empty:
        call = _Call(self.package, request.urn)
        call.resource.delete(call.state(_plain(request.properties)))
        return Empty()


def _plain(struct: Any) -> Values:
    values: Values = reveal(from_struct(struct))
    return values


def _id(state: State) -> str:
    """The engine needs an id, and some of the provider's newer resources have none."""
    return str(state.values.get("id") or state.values.get("arn") or state.values.get("bucket") or "missing ID")

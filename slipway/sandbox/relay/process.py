"""A running Terraform provider. Its protocol is discovered by gRPC reflection, so no .proto file is needed."""

import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import grpc
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (  # type: ignore[import-untyped]
    ProtoReflectionDescriptorDatabase,
)

from slipway.errors import UserError

from .cache import cached

# The engine ends a plugin with SIGKILL, so the relay cannot tidy up. This shell does, when the relay's pipe closes.
_GUARDIAN = '"$0" & exec >&-; trap "" TERM HUP; read -r _; kill -KILL $!; wait; rm -rf "$1"'

_ENVIRONMENT = {
    "TF_PLUGIN_MAGIC_COOKIE": "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2",
    "PLUGIN_PROTOCOL_VERSIONS": "5,6",
    # Unless told, a provider formats a trace of every step for its host to filter.
    **{f"TF_LOG_{part}": "off" for part in ("SDK", "SDK_PROTO", "SDK_FRAMEWORK", "SDK_HELPER_SCHEMA", "PROVIDER_AWS")},
    "GOGC": "300",
}

_IN_PROTOCOL_6 = {
    "Configure": "ConfigureProvider",
    "GetSchema": "GetProviderSchema",
    "PrepareProviderConfig": "ValidateProviderConfig",
    "Stop": "StopProvider",
    "ValidateDataSourceConfig": "ValidateDataResourceConfig",
    "ValidateResourceTypeConfig": "ValidateResourceConfig",
}
_ERROR = 1


class Process:
    """Keep it for as long as its `schema` is in use: protobuf crashes if a message outlives its class."""

    def __init__(self, binary: Path, environment: dict[str, str]) -> None:
        self._name = binary.name
        self.scratch = Path(tempfile.mkdtemp(prefix="slipway-relay-"))
        self._guardian = subprocess.Popen(
            ["/bin/sh", "-c", _GUARDIAN, binary, self.scratch],
            env=os.environ | _ENVIRONMENT | environment | {"TMPDIR": str(self.scratch)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            process_group=0,
            text=True,
        )
        assert self._guardian.stdout
        handshake = self._guardian.stdout.readline().split("|")
        if len(handshake) < 5:
            raise UserError(f"{binary} did not start. Run it by hand to see why.")
        self._protocol = handshake[1]
        channel = grpc.insecure_channel(f"unix:{handshake[3]}", [("grpc.max_receive_message_length", -1)])
        pool = DescriptorPool(ProtoReflectionDescriptorDatabase(channel))
        service = pool.FindServiceByName(f"tfplugin{self._protocol}.Provider")
        self._methods: dict[str, tuple[Any, Any, Any]] = {
            method.name: (
                channel.unary_unary(f"/{service.full_name}/{method.name}"),
                GetMessageClass(method.input_type),
                GetMessageClass(method.output_type),
            )
            for method in service.methods
        }
        self.schema = self._load_schema()

    def _load_schema(self) -> Any:
        send, _, reply = self._method("GetSchema")
        schema = reply.FromString(cached(f"{self._name}.schema", lambda: send(b"")))
        capabilities = getattr(schema, "server_capabilities", None)
        if not getattr(capabilities, "get_provider_schema_optional", False):
            send(b"")
        return schema

    def _method(self, name: str) -> tuple[Any, Any, Any]:
        return self._methods[_IN_PROTOCOL_6.get(name, name) if self._protocol == "6" else name]

    def send(self, name: str, **fields: Any) -> Any:
        """Call a method, by its name in protocol 5. Fields that are None are left out."""
        send, request, reply = self._method(name)
        message = request(**{key: value for key, value in fields.items() if value is not None})
        try:
            return reply.FromString(send(message.SerializeToString()))
        except grpc.RpcError as error:
            raise UserError(f"{self._name} failed in {name}: {error.details()}") from error

    def call(self, name: str, **fields: Any) -> Any:
        """Call a method as `send` does, and raise the reply's errors."""
        reply = self.send(name, **fields)
        if errors := errors_in(reply):
            raise UserError(errors)
        return reply


def errors_in(reply: Any) -> str:
    return "\n".join(_describe(problem) for problem in reply.diagnostics if problem.severity == _ERROR)


def _describe(problem: Any) -> str:
    path = ".".join(step.attribute_name for step in problem.attribute.steps if step.attribute_name)
    return ": ".join(part for part in (path, problem.summary, problem.detail) if part)

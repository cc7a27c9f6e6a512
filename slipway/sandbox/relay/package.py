"""A Pulumi package: its Terraform provider, and what the official plugin adds to that provider."""

import json
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from slipway.errors import UserError
from slipway.sandbox.toolchain import tool

from . import sdk, sdk_version
from .assets import Assets
from .process import Process
from .resource import Resource, Values
from .shape import Shape, of_block
from .terraform import Relayed, pack, unpack
from .values import field_spelt, reveal, to_pulumi, to_terraform

_ENGINE_SETTINGS = ("version", "pluginDownloadURL")


@dataclass(frozen=True)
class Kind:
    """A type of resource, as the engine knows it."""

    resource: Resource
    shape: Shape  # with the SDK's names
    always_deletes_first: bool
    auto_named: str | None  # the attribute that the official plugin would make up if it were left out


class Package:
    # These are by Terraform's names, without the package's prefix.
    TYPES: ClassVar[Mapping[str, str]] = {}  # for each `module:Member` whose name cannot be worked out
    RENAMES: ClassVar[Mapping[str, Mapping[str, str]]] = {}
    AUTO_NAMED: ClassVar[Mapping[str, str]] = {}  # where it is not what the SDK calls `name`
    DELETES_FIRST: ClassVar[frozenset[str]] = frozenset()
    # These are provider settings, by the SDK's names.
    REPLACES_PROVIDER: ClassVar[frozenset[str]] = frozenset()
    SECRET_SETTINGS = frozenset({"accessKey", "appAuth", "registryAuth", "secretKey", "token"})

    def __init__(self, name: str) -> None:
        self.name = name
        self._lock = threading.RLock()
        self._process: Process | None = None
        self._kinds: dict[str, Kind] = {}

    @cached_property
    def version(self) -> str:
        return sdk_version(self.name)

    @property
    def process(self) -> Process:
        """Started late, since the engine loads some plugins only to check their settings."""
        with self._lock:
            self._process = self._process or Process(tool(f"terraform-provider-{self.name}"), self._environment())
            return self._process

    def _environment(self) -> dict[str, str]:
        return {}

    def cancel(self) -> None:
        if self._process:
            self._process.send("Stop")

    def assets(self) -> Assets:
        return Assets(self.process.scratch)

    def _settings_shape(self) -> Shape:
        return of_block(self.process.schema.provider.block)

    def settings(self, args: Mapping[str, Any]) -> Values:
        """Return the provider's settings in Terraform's form. The SDK sends each that is not a string as JSON."""
        shape, given = sdk.named(self._settings_shape(), {}), {}
        for key, value in reveal(args).items():
            name = field_spelt(shape, key)
            is_json = name and shape.fields[name].kind != "string" and isinstance(value, str)
            if key not in _ENGINE_SETTINGS:
                given[key] = reveal(_parse(key, value)) if is_json else value
        settings: Values = to_terraform(shape, given, self.assets())
        return settings

    def configure(self, settings: Values) -> None:
        reply = self.process.call("PrepareProviderConfig", config=pack(settings))
        prepared = unpack(reply.prepared_config) if hasattr(reply, "prepared_config") else None
        self.process.call("Configure", terraform_version="1.9.0", config=pack(prepared or settings))

    def kind(self, token: str) -> Kind:
        with self._lock:
            if token not in self._kinds:
                name = self._type_name(token, self._resource_names())
                resource = self._resource(name)
                shape = sdk.named(resource.shape, sdk.properties_of(token, self.version), self.RENAMES.get(name))
                names = (key for key, field in shape.fields.items() if field.name == "name" and field.settable)
                auto_named = self.AUTO_NAMED.get(name) or next(names, None)
                self._kinds[token] = Kind(resource, shape, name in self.DELETES_FIRST, auto_named)
            return self._kinds[token]

    def _resource_names(self) -> list[str]:
        return list(self.process.schema.resource_schemas)

    def _resource(self, name: str) -> Resource:
        return self._relayed(name)

    def _relayed(self, name: str) -> Relayed:
        type_name = f"{self.name}_{name}"
        return Relayed(self.process, type_name, of_block(self.process.schema.resource_schemas[type_name].block))

    def invoke(self, token: str, args: Values) -> Values:
        with self._lock:
            sources = self.process.schema.data_source_schemas
            type_name = f"{self.name}_{self._type_name(token, list(sources))}"
            shape = sdk.named(of_block(sources[type_name].block), sdk.properties_of(token, self.version))
        config = pack(to_terraform(shape, args, self.assets()))
        self.process.call("ValidateDataSourceConfig", type_name=type_name, config=config)
        state = unpack(self.process.call("ReadDataSource", type_name=type_name, config=config).state)
        return to_pulumi(shape, state, self.assets()) or {}

    def _type_name(self, token: str, type_names: list[str]) -> str:
        """Return Terraform's name: `iam_role` for `aws:iam/role:Role`, `vpc` for `aws:ec2/getVpc:getVpc`."""
        _, module, member = sdk.split(token)
        if known := self.TYPES.get(f"{module}:{member}"):
            return known
        squashed = {name.replace("_", ""): name.removeprefix(f"{self.name}_") for name in type_names}
        word = member.removeprefix("get").lower()
        for candidate in (self.name + module + word, self.name + word, word):
            if candidate in squashed:
                return squashed[candidate]
        raise UserError(f"The sandbox's {self.name} provider has no {token}.")


def _parse(key: str, text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        raise UserError(f'The provider setting "{key}" is not valid JSON.') from None

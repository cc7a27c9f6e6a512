"""The base of the resources that the relay implements itself, and the words that declare their shapes."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar

from slipway.errors import UserError

from ..changes import propose, same
from ..resource import PlannedChange, State, Values
from ..shape import UNKNOWN, Shape
from .client import Client, NotFoundError

TEXT = Shape("string", default="")
NUMBER = Shape("number", default=0)
FLAG = Shape("bool", default=False)
TEXTS = Shape("list", TEXT, default=[])


def required(shape: Shape) -> Shape:
    return replace(shape, required=True)


def default(shape: Shape, value: Any) -> Shape:
    return replace(shape, default=value)


def kept(shape: Shape) -> Shape:
    """Left out, it keeps its live value."""
    return replace(shape, computed=True)


def output(shape: Shape) -> Shape:
    return replace(shape, computed=True, settable=False)


def blocks(kind: str, /, **fields: Shape) -> Shape:
    return Shape(kind, Shape("object", fields=fields), block=True, default=[])


def block(**fields: Shape) -> Shape:
    return replace(blocks("list", **fields), single=True)


def in_repository(**fields: Shape) -> Shape:
    return Shape("object", fields={"id": output(TEXT), "repository": required(TEXT), **fields})


def fill(shape: Shape, value: Any, computed: Any = None) -> Any:
    """Return `value` with just the fields of `shape`, and a default or `computed` for each that it lacks."""
    if value is None:
        return computed if shape.computed and computed else shape.default
    if value == UNKNOWN:
        return value
    if shape.is_sequence:
        return [fill(shape.item, item, computed) for item in (value if isinstance(value, list) else [value])]
    if shape.kind == "object":
        return {name: fill(field, value.get(name), computed) for name, field in shape.fields.items()}
    return value


def known(value: Any) -> Any:
    """Return a planned value without the parts that GitHub will decide."""
    if isinstance(value, dict):
        return {key: known(item) for key, item in value.items() if item != UNKNOWN}
    return [known(item) for item in value] if isinstance(value, list) else value


def is_same_repository(client: Client, repository_id: int, name: Any) -> bool:
    """Return whether a new `repository` is a rename. A name that is not there yet is taken for one."""
    try:
        return name == UNKNOWN or bool(client.call("GET", client.repo(name))["id"] == repository_id)
    except NotFoundError:
        return True


class Direct(ABC):
    """With a `repository_id` in its shape, a resource follows its repository's renames, and no other change of it."""

    shape: Shape
    REPLACED_BY: ClassVar[frozenset[str]] = frozenset()
    IMPORT_ID: ClassVar[tuple[str, ...]] = ("repository",)  # its parts, between colons
    CAN_VANISH: ClassVar[bool] = True  # else a 404 fails the refresh

    def __init__(self, client: Client) -> None:
        self.client = client

    @abstractmethod
    def write(self, values: Values, *, is_new: bool) -> Values:
        """Create or update the resource, and return the values that this settled."""

    @abstractmethod
    def fetch(self, values: Values) -> Values:
        """Return the values that GitHub shows. Raises NotFoundError if the resource is gone."""

    @abstractmethod
    def remove(self, values: Values) -> None: ...

    def identify(self, values: Values) -> str:
        return ":".join(str(values[part]) for part in self.IMPORT_ID)

    def validate(self, config: Values) -> None:
        if missing := list(_missing(self.shape, config, "")):
            raise UserError(f"Missing required argument: {', '.join(missing)}")

    def plan(self, prior: State | None, config: Values) -> PlannedChange:
        if prior is None:
            return PlannedChange(None, config, State(fill(self.shape, config, UNKNOWN)))
        old = prior.values
        new = fill(self.shape, propose(self.shape, old, config), UNKNOWN)
        replaces = self.replaced_by(old, new)
        if same(self.shape, old, new):
            return PlannedChange(prior, config, prior)
        return PlannedChange(prior, config, State(new), replaces)

    def replaced_by(self, old: Values, new: Values) -> frozenset[str]:
        moved = "repository_id" in old and old["repository"] != new["repository"]
        if moved and not is_same_repository(self.client, old["repository_id"], new["repository"]):
            return self.REPLACED_BY | {"repository"}
        return self.REPLACED_BY

    def apply(self, plan: PlannedChange) -> State:
        values = known(plan.planned.values)
        if plan.prior is None and "repository_id" in self.shape.fields:
            values["repository_id"] = self.call("GET", values)["id"]
        return self._state(values | self.write(values, is_new=plan.prior is None))

    def read(self, state: State) -> State | None:
        try:
            return self._state(state.values | self.fetch(state.values))
        except NotFoundError:
            if self.CAN_VANISH:
                return None
            raise

    def find(self, import_id: str) -> State | None:
        parts = import_id.split(":")
        if len(parts) != len(self.IMPORT_ID):
            raise UserError(f'Cannot import "{import_id}": the id is written {":".join(self.IMPORT_ID)}.')
        values: Values = {
            name: int(part) if self.shape.fields[name].kind == "number" and part.isdigit() else part
            for name, part in zip(self.IMPORT_ID, parts, strict=True)
        }
        return self.read(State(fill(self.shape, values | {"repository_id": self.call("GET", values)["id"]})))

    def delete(self, state: State) -> None:
        self.remove(state.values)

    def call(self, method: str, values: Values, path: str = "", body: Any = None) -> Any:
        """Send a request to a path under the resource's repository."""
        return self.client.call(method, self.client.repo(values["repository"]) + path, body)

    def _state(self, values: Values) -> State:
        return State(fill(self.shape, values | {"id": self.identify(values)}))


def _missing(shape: Shape, value: Any, path: str) -> Iterator[str]:
    if shape.required and (value is None or (shape.block and value == [])):
        yield path
    elif isinstance(value, list):
        for item in value:
            yield from _missing(shape.item, item, path)
    elif isinstance(value, dict):
        for name, field in shape.fields.items():
            yield from _missing(field, value[name], f"{path}.{name}".lstrip("."))

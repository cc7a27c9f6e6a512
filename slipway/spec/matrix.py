"""Expands a section that has a `matrix` into one plain section for each combination of its values."""

import difflib
import hashlib
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    GetJsonSchemaHandler,
    PlainSerializer,
    PlainValidator,
    PrivateAttr,
    TypeAdapter,
    ValidationInfo,
    field_validator,
)
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema, to_jsonable_python

from .fields import Named, Section, Several, Text, matching
from .reader import Blank

MOST_COMBINATIONS = 256
_MOST_BEFORE_EXCLUDE = 4096
LONGEST_NAME = 40

Combination = dict[str, str]
_Key = Annotated[str, matching(r"[A-Za-z_][A-Za-z0-9_-]*", "a matrix key: letters, digits, - and _")]
_PRODUCT = TypeAdapter[dict[str, tuple[str, ...]]](Named[_Key, Annotated[Several[Text], Field(min_length=1)]])
_LIST = TypeAdapter[tuple[Combination, ...]](tuple[Annotated[Named[_Key, Text], Field(min_length=1)], ...])
_PLACEHOLDER = re.compile(r"(?<!\$)\{([\w-]+)\}")


def _combinations(matrix: object) -> tuple[Combination, ...]:
    """These are all of them, before `exclude` has taken any out."""
    if isinstance(matrix, list | tuple):
        listed = _LIST.validate_python(matrix)
        _check_count(len(listed), MOST_COMBINATIONS)
        for index, combination in enumerate(listed):
            if combination in listed[:index]:
                raise ValueError(f"entries {listed.index(combination) + 1} and {index + 1} are the same. Remove one")
        return listed
    if isinstance(matrix, dict) and "exclude" in matrix:
        raise ValueError("has no `exclude`. That goes beside `matrix`, not in it")
    if isinstance(matrix, dict) and "include" in matrix:
        raise ValueError("has no `include`. Write the matrix as a list of maps, or add another leg")
    product = _PRODUCT.validate_python(matrix)
    _check_count(math.prod(map(len, product.values())) if product else 0, _MOST_BEFORE_EXCLUDE)
    return tuple(dict(zip(product, values, strict=True)) for values in itertools.product(*product.values()))


def _check_count(count: int, most: int) -> None:
    if not count:
        raise ValueError("needs at least one value")
    if count > most:
        raise ValueError(f"has {count:,} combinations, and GitHub runs at most {MOST_COMBINATIONS}")


def _one_or_more(written: object) -> object:
    return [] if isinstance(written, Blank) else [written] if isinstance(written, dict) else written


class _ProductOrList:
    """Tells editors what `_combinations` accepts."""

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        return {"anyOf": [_PRODUCT.json_schema(), _LIST.json_schema()]}


Matrix = Annotated[tuple[Combination, ...], PlainValidator(_combinations), PlainSerializer(list), _ProductOrList()]


_Excluded = Annotated[tuple[Annotated[Named[_Key, Text], Field(min_length=1)], ...], BeforeValidator(_one_or_more)]


class MatrixSection(Section):
    """A section that can stand for several."""

    matrix: Matrix = ()
    """Repeats this section, with each `{key}` in its values replaced. A map of lists gives every combination of
    them, and a list of maps gives just those."""
    exclude: _Excluded = ()
    """Combinations that the matrix leaves out. A map with only some of its keys stands for all that have them."""

    _template: dict[str, Any] = PrivateAttr({})
    """The matrix, and the keys that have placeholders, as they were before they were filled in."""

    @property
    def written(self) -> dict[str, Any]:
        """Plain data that expands to this section and the others of its matrix."""
        return self.model_dump(mode="json", exclude_unset=True, exclude_none=True) | self._template

    @property
    def combination(self) -> Combination:
        """The values that were put into this section. Empty if it was written without a matrix."""
        return self.matrix[0] if self.matrix else {}


class _MatrixAlone(BaseModel):
    """The matrix is read last, so that it is counted without what is left out."""

    exclude: _Excluded = ()
    matrix: Matrix

    @field_validator("matrix")
    @classmethod
    def _without_the_excluded(cls, matrix: tuple[Combination, ...], given: ValidationInfo) -> tuple[Combination, ...]:
        excluded = given.data.get("exclude", ())
        for number, entry in enumerate(excluded, 1):
            if not any(entry.items() <= each.items() for each in matrix):
                shown = ", ".join(f"{key}: {value}" for key, value in entry.items())
                raise ValueError(f"has no combination with {{{shown}}}, which is entry {number} of `exclude`")
        kept = tuple(each for each in matrix if not any(entry.items() <= each.items() for entry in excluded))
        if not kept:
            raise ValueError("has nothing that `exclude` leaves")
        _check_count(len(kept), MOST_COMBINATIONS)
        return kept


S = TypeVar("S", bound=MatrixSection)


def expand(model: type[S], written: object) -> tuple[S, ...]:
    """Validate `written` once for each combination. Call it from a validator, so that errors keep their keys."""
    if isinstance(written, model):
        written = written.model_dump(mode="json", exclude_unset=True)
    if not isinstance(written, dict) or not written.keys() & {"matrix", "exclude"}:
        return (model.model_validate(written),)
    combinations = _MatrixAlone.model_validate(written).matrix
    keys = {key for combination in combinations for key in combination}
    own = {key: written[key] for key in _MatrixAlone.model_fields if written.get(key)}
    rest = {
        key: _restore_placeholders(value, keys)
        for key, value in written.items()
        if key not in _MatrixAlone.model_fields
    }
    _check_placeholders("\n".join(_texts(rest)), keys, combinations)
    sections = tuple(model.model_validate(_fill(rest, each) | {"matrix": [each]}) for each in combinations)
    varying = {key: value for key, value in rest.items() if keys & {*_PLACEHOLDER.findall("\n".join(_texts(value)))}}
    template = to_jsonable_python(own | varying)
    for section in sections:
        section._template = template
    return sections


def _restore_placeholders(value: object, keys: set[str]) -> object:
    """Turn each unquoted `{key}` back into text. YAML reads one as a map with one empty entry."""
    if isinstance(value, list):
        return [_restore_placeholders(item, keys) for item in value]
    if not isinstance(value, dict):
        return value
    for key, item in value.items():
        if len(value) == 1 and key in keys and isinstance(item, Blank):
            return f"{{{key}}}"
    return {key: _restore_placeholders(item, keys) for key, item in value.items()}


def _check_placeholders(text: str, keys: set[str], combinations: Iterable[Combination]) -> None:
    used = set(_PLACEHOLDER.findall(text))
    for key in sorted(keys - used):
        if re.search(rf"\$\{{\{{ *matrix\.{key} *\}}\}}", text):
            raise ValueError(f"${{{{ matrix.{key} }}}} would stay as it is. Write {{{key}}}")
        if close := difflib.get_close_matches(key, sorted(used - keys), n=1, cutoff=0.8):
            raise ValueError(f"the matrix has no key for {{{close[0]}}}. Did you mean {{{key}}}?")
    for number, combination in enumerate(combinations, 1):
        if missing := sorted((used & keys) - combination.keys()):
            raise ValueError(f'entry {number} of the matrix has no value for {{{missing[0]}}}. For none, give it ""')


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _fill(value: Any, combination: Combination) -> Any:
    if isinstance(value, dict):
        return {key: _fill(item, combination) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_fill(item, combination) for item in value]
    if isinstance(value, str) and "{" in value:
        return _PLACEHOLDER.sub(lambda found: combination.get(found[1], found[0]), value)
    return value


def name_all(sections: Mapping[str, Iterable[S]]) -> dict[str, tuple[str, S]]:
    """Give each expanded section a name of its own, and return it with the key that it was written under.

    A name is the key and the combination's values, or the key and the value of `name`. So it stays the same when
    other combinations come and go. A short hash is added only to one that was cut, or that another has too.
    """
    found = [(key, section, _name(key, section.combination)) for key, some in sections.items() for section in some]
    uses = Counter(name.lower() for _, _, name in found)
    named = {}
    for key, section, name in found:
        if section.combination and uses[name.lower()] > 1:
            name = _hashed(key, section.combination)
        named[name] = key, section
    return named


def _values(combination: Combination) -> list[str]:
    return [combination["name"]] if "name" in combination else list(combination.values())


def _slug(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.]+", "-", text).strip("-.")


def _name(key: str, combination: Combination) -> str:
    name = "-".join([key, *filter(None, map(_slug, _values(combination)))])
    return name if len(name) <= LONGEST_NAME or not combination else _hashed(key, combination)


def _hashed(key: str, combination: Combination) -> str:
    digest = hashlib.sha256(repr((key, sorted(combination.items()))).encode()).hexdigest()[:6]
    # The end of a path or of an image's reference says the most.
    parts = [key, *filter(None, (_slug(re.split("[/:]", value)[-1])[:LONGEST_NAME] for value in _values(combination)))]
    while len("-".join([*parts, digest])) > LONGEST_NAME:
        longest = max(reversed(range(len(parts))), key=lambda index: len(parts[index]))
        parts[longest] = parts[longest][:-1].rstrip("-.")
        parts = list(filter(None, parts))
    return "-".join([*parts, digest])

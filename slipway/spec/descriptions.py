"""Puts the docstring of each attribute into the JSON Schema.

Pydantic's `use_attribute_docstrings` would parse the source of every model at each start of every command.
"""

import ast
import inspect
from collections.abc import Iterator
from itertools import pairwise

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import ModelSchema


class WithDescriptions(GenerateJsonSchema):
    def model_schema(self, schema: ModelSchema) -> JsonSchemaValue:
        section, model = super().model_schema(schema), schema["cls"]
        for name, description in _docstrings(model):
            if field := model.model_fields.get(name):
                section["properties"][field.alias or name]["description"] = description
        return section


def _docstrings(model: type[BaseModel]) -> Iterator[tuple[str, str]]:
    """Yield those of a base class first."""
    for each in reversed(model.__mro__[: model.__mro__.index(BaseModel)]):
        [definition] = ast.parse(inspect.getsource(each)).body
        for pair in pairwise(ast.iter_child_nodes(definition)):
            match pair:
                case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    yield name, inspect.cleandoc(text)

"""A function's parameters as one object: its core schema for validation, and its JSON Schema for the model."""

import json
import weakref
from collections.abc import Iterator
from typing import Any

import pydantic_core
from pydantic import PydanticUserError

from .._data.errors import DefinitionError, ResultError
from .._results.fitting import Fit, FitMeasure
from .._results.writer import ResultWriter
from .._types.classes import has_own_init, is_sqlmodel_table
from .._types.generator import can_be_sent, in_fixed_order, may_reveal
from .._types.json_schemas import Schema, hoist_definitions
from .._types.kinds import Shape
from .._types.nodes import ANY, Graph, Node, shape_of
from .._types.options import SerializerOptions
from .._types.type_schema import TypeSchema, describe
from .framework_markers import refuse_foreign_markers
from .invocation import factory_may_vary
from .parameters import EMPTY, Parameter

_checked: weakref.WeakSet[TypeSchema] = weakref.WeakSet()


class ModelParameter:
    """A parameter that the model sees. Raises `PydanticOmit` for one marked `SkipJsonSchema`."""

    def __init__(self, parameter: Parameter, options: SerializerOptions, is_bound: bool = False) -> None:
        self.parameter = parameter
        self.keys = (options.by_alias and parameter.aliases) or [parameter.name]
        self.is_bound = is_bound
        """A hook gives the value, so what the model sent isn't validated."""
        refuse_foreign_markers(parameter.label, parameter.declared.annotation, parameter.declared.default)
        try:
            self.type_schema, self.schema = _describe(parameter, options)
            _check_nodes(self.type_schema)
            if parameter.required and _may_be_omitted(self.type_schema, self.type_schema.root):
                raise DefinitionError("OnErrorOmit would leave it without a value. Give it a default.")
        except (NameError, pydantic_core.PydanticOmit):
            raise
        except DefinitionError as error:
            raise DefinitionError(f"{parameter.label}: {error}") from None
        except Exception as error:
            cause = str(error).partition("\n")[0].rstrip(".")
            raise DefinitionError(
                f"{parameter.label} can't be read from JSON: {cause}. If the application supplies it, annotate it with "
                "FromServices[...] or FromContext[...]. If the model does, add a Converter to SerializerOptions."
            ) from error

    @property
    def has_factories(self) -> bool:
        """Whether a field within it has a default that may differ from one validation to the next."""
        return any(factory_may_vary(node.get("default_factory")) for node in self.type_schema.nodes)


def _describe(parameter: Parameter, options: SerializerOptions) -> tuple[TypeSchema, Schema]:
    try:
        type_schema = describe(parameter.hint)
        return type_schema, type_schema.json_schema("validation", options)
    except PydanticUserError:
        if (hint := parameter.without_sentinel()) is None:
            raise
    type_schema = describe(hint)
    return type_schema, type_schema.json_schema("validation", options)


def _check_nodes(type_schema: TypeSchema) -> None:
    """Raise if a part of the type can't be read safely. A type that many tools share is checked once."""
    if type_schema in _checked:
        return
    for node in type_schema.nodes:
        if shape_of(node) is Shape.UNSUPPORTED:
            raise TypeError(f"there is no rule for pydantic's {node['type']!r} schema")
        if has_own_init(node) and any(is_sqlmodel_table(each) for each in type_schema.walk(node["schema"])):
            raise DefinitionError(
                f"{node['cls'].__name__} has its own __init__, so the SQLModel table in it would not be validated. "
                "Use a class without table=True there."
            )
        if "cls" in node or "default" in node:
            refuse_foreign_markers("one of its fields", node.get("cls"), node.get("default"))
    _checked.add(type_schema)


def _may_be_omitted(graph: Graph, node: Node) -> bool:
    """Whether an invalid value for `node` is dropped, as `OnErrorOmit` asks."""
    if node.get("on_error") == "omit":
        return True
    if shape_of(node) not in (Shape.WRAPPER, Shape.NULLABLE, Shape.UNION):
        return False
    return any(_may_be_omitted(graph, each) for each in graph.below(node))


def validation_graph(
    visible: list[ModelParameter], rest: ModelParameter | None, is_open: bool, hidden: set[str]
) -> Graph:
    """The arguments' core schema. `rest` is `**kwargs`, and `hidden` has the names that it must not let through."""
    fields: dict[str, Node] = {}
    for each in visible:
        field = {"type": "typed-dict-field", "schema": each.type_schema.root, "required": each.parameter.required}
        if each.is_bound:
            field |= {"schema": ANY, "required": False}
        fields[each.parameter.name] = field
        if each.keys != [each.parameter.name]:
            field["validation_alias"] = each.keys[0] if len(each.keys) == 1 else [[key] for key in each.keys]
    root: Node = {"type": "typed-dict", "fields": fields, "metadata": {"hidden": hidden}}
    if rest or is_open:
        root |= {"extra_behavior": "allow", "extras_schema": rest.type_schema.root if rest else ANY}
    type_schemas = [each.type_schema for each in (*visible, rest) if each]
    graph = Graph(root, {ref: node for each in type_schemas for ref, node in each.definitions.items()})
    graph.hidden = set().union(*(each.hidden for each in type_schemas))
    return graph


def parameters_schema(
    visible: list[ModelParameter],
    rest: ModelParameter | None,
    is_open: bool,
    descriptions: dict[str, str],
    options: SerializerOptions,
) -> Schema:
    """The JSON Schema that the model is given. `descriptions` are for parameters whose annotation has none."""
    definitions: dict[str, Schema] = {}
    properties = {}
    for each in visible:
        parameter = each.parameter
        properties[each.keys[0]] = schema = hoist_definitions(dict(each.schema), definitions)
        if text := parameter.description or descriptions.get(parameter.name) or descriptions.get(each.keys[0]):
            schema["description"] = text
        schema |= _default(each, options)
    result: Schema = {"type": "object", "properties": properties}
    if required := [each.keys[0] for each in visible if each.parameter.required]:
        result["required"] = required
    result["additionalProperties"] = is_open
    if rest:
        result["additionalProperties"] = hoist_definitions(dict(rest.schema), definitions) or True
    if definitions:
        result["$defs"] = definitions
    return result


def _default(visible: ModelParameter, options: SerializerOptions) -> Schema:
    """The `default` keyword, unless the model couldn't send that value: a sentinel, a secret, infinity."""
    parameter, type_schema = visible.parameter, visible.type_schema
    default: Any = parameter.default
    if parameter.field is not None and parameter.field.default_factory is None:
        default = parameter.field.default
    if default is None and type_schema.allows_none(type_schema.root):
        return {"default": None}
    if default is None or default is EMPTY or isinstance(default, Iterator | bytes):
        return {}
    try:
        if FitMeasure(type_schema).of(type_schema.root, default) is Fit.NONE:
            return {}
        if type(default) not in (str, int, bool, float):
            default = json.loads(ResultWriter(parameter.hint, options).to_json(in_fixed_order(default)))
    except ResultError:
        return {}
    if not can_be_sent(default) or may_reveal(default, type_schema, type_schema.root, visible.schema):
        return {}
    return {"default": default}


def check_handler(name: str, schema: Schema, parameters: list[Parameter], taken: set[str]) -> set[str]:
    """Check that a handler can take what `schema` gives, and give the names that the model must not set.

    Args:
        parameters: Those of the handler that the application doesn't supply.
        taken: The names of all its parameters.
    """
    if not isinstance(schema, dict) or schema.get("type", "object") != "object":
        raise DefinitionError(f'The json_schema of {name} must describe an object, as in {{"type": "object", ...}}.')
    named = {each.name: each for each in parameters if each.declared.kind is not each.declared.VAR_KEYWORD}
    hidden, properties = taken - named.keys(), schema.get("properties") or {}
    for key in properties:
        if key in hidden:
            raise DefinitionError(f"The json_schema of {name} has {key!r}, which the application supplies. Rename one.")
        if key not in named and len(named) == len(parameters):
            raise DefinitionError(f"{name} has no parameter {key!r}, which its json_schema has. Add it, or **kwargs.")
    for key, parameter in named.items():
        is_given = key in schema.get("required", ()) or "default" in _as_dict(properties.get(key))
        if parameter.required and not is_given and "properties" in schema:
            raise DefinitionError(f"{parameter.label} needs a default, since its json_schema doesn't require it.")
    if "properties" in schema:
        hidden |= named.keys() - properties.keys()
    return hidden


def _as_dict(schema: object) -> Schema:
    return schema if isinstance(schema, dict) else {}

"""Tools as a person reads them, with all that their schemas tell the model."""

import textwrap
from collections.abc import Iterable, Iterator
from typing import Any

from toolbind import AIFunction, AIFunctionDeclaration, Toolset
from toolbind.kit import OPENAI_STRICT, dump_json, why_not_strict, wire_names

_OMITTED_KEYWORDS = {"title", "description", "$defs", "definitions", "$schema", "discriminator"}
_OBJECT_KEYWORDS = {"type", "properties", "required", "additionalProperties"}


def listing(tools: Toolset, query: str | None = None) -> str:
    """All that a model is offered or, with a query, what it would find."""
    if query is None:
        return _sections(tools, tools) or "There are no tools."
    return _sections(tools.search(query), tools) or "No tool matches."


def _sections(listed: Iterable[AIFunctionDeclaration], toolset: Toolset) -> str:
    names = wire_names(toolset)
    return "\n\n".join("\n".join(_tool_lines(tool, names.wire(tool.name))) for tool in listed)


def _tool_lines(tool: AIFunctionDeclaration, wire_name: str) -> Iterator[str]:
    labels = ", ".join(_labels(tool, wire_name))
    yield f"{tool.name}  ({labels})" if labels else tool.name
    yield from _description_lines(tool.description, "  ")
    schema = tool.json_schema
    yield from _property_lines(schema, "    ")
    for name, definition in (schema.get("definitions", {}) | schema.get("$defs", {})).items():
        if isinstance(definition, dict) and "properties" in definition:
            yield f"  {name}:"
            yield from _description_lines(definition, "    ")
            yield from _property_lines(definition, "    ")
        else:
            yield f"  {name}: {_type_text(definition)}"
            yield from _description_lines(definition, "    ")
    reason = why_not_strict(tool, OPENAI_STRICT)
    yield f"  Not strict: {reason}." if reason else "  Strict."


def _labels(tool: AIFunctionDeclaration, wire_name: str) -> Iterator[str]:
    if wire_name != tool.name:
        yield f"sent to models as {wire_name}"
    if not isinstance(tool, AIFunction):
        yield "declaration only"
        return
    if tool.read_only:
        yield "read-only"
    if callable(tool.requires_approval):
        yield "may need approval"
    elif tool.requires_approval:
        yield "needs approval"


def _description_lines(source: Any, indent: str) -> Iterator[str]:
    text = source.get("description") if isinstance(source, dict) else source
    if text and isinstance(text, str):
        yield textwrap.indent(text, indent)


def _property_lines(schema: dict[str, Any], indent: str) -> Iterator[str]:
    """An object's properties, and then what else its schema says, such as the arms of a union."""
    for name, each in schema.get("properties", {}).items():
        mark = "" if name in schema.get("required", ()) else "?"
        yield f"{indent}{name}{mark}: {_type_text(each)}"
        yield from _description_lines(each, indent + "    ")
    if schema.get("additionalProperties"):
        yield f"{indent}...: {_type_text(schema['additionalProperties'])}"
    for keyword, value in schema.items():
        if keyword not in _OMITTED_KEYWORDS | _OBJECT_KEYWORDS:
            yield f"{indent}({keyword}: {dump_json(value)})"


def _type_text(schema: Any) -> str:
    """A schema in a line. Keywords that have no notation follow in brackets, so that none is hidden."""
    if not isinstance(schema, dict):
        return "any" if schema else "nothing"
    rest = {key: value for key, value in schema.items() if key not in _OMITTED_KEYWORDS}
    text = _pop_type(rest)
    notes = ", ".join(f"{key}: {dump_json(value)}" for key, value in rest.items() if key != "default")
    if notes:
        text += f" ({notes})"
    if "default" in rest:
        text += f" = {dump_json(rest['default'])}"
    return text


def _pop_type(rest: dict[str, Any]) -> str:
    """The type that a schema's keywords describe. Those that it shows are removed from `rest`."""
    declared = rest.pop("type", "any")
    if "$ref" in rest:
        return str(rest.pop("$ref")).removeprefix("#/$defs/").removeprefix("#/definitions/")
    if "enum" in rest:
        return " | ".join(map(dump_json, rest.pop("enum")))
    if "const" in rest:
        return dump_json(rest.pop("const"))
    if arms := rest.pop("anyOf", None) or rest.pop("oneOf", None):
        return " | ".join(map(_type_text, arms))
    if declared == "array" and "prefixItems" in rest:
        return f"[{', '.join(map(_type_text, rest.pop('prefixItems')))}]"
    if declared == "array":
        return f"array[{_type_text(rest.pop('items', True))}]"
    if declared == "object" and "properties" not in rest:
        return f"map[{_type_text(rest.pop('additionalProperties', True))}]"
    if isinstance(declared, list):
        return " | ".join(declared)
    return str(declared)

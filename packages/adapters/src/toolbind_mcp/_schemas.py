"""Schemas as MCP needs them. Older versions take only objects as results, so others travel as `{"result": value}`."""

from typing import Any

from mcp import types

from toolbind.kit import map_subschemas, or_null

Schema = dict[str, Any]

WRAPPED = "toolbind/wrapped"
"""In a tool's `_meta`, it tells our wrapper from a real object whose one property is `result`."""

_ROOT_KEYWORDS = ("$schema", "$id", "$defs", "definitions")
_RESULT_POINTER = "#/properties/result"
# JSON Schema's formats need an offset, which a naive time lacks, and allow a duration neither a sign nor a fraction.
_NARROW_FORMATS = {
    "date-time": "An ISO 8601 date and time.",
    "time": "An ISO 8601 time.",
    "duration": "An ISO 8601 duration.",
}
# Validators disagree on these: on `\w` and `\p{L}`, and on whether 19.99 is a multiple of 0.01.
_UNPORTABLE = ("pattern", "multipleOf")
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength", "minItems")


def with_root_inlined(schema: Schema) -> Schema:
    """`schema` with a root that is a bare reference, as a recursive type's is, inlined. MCP looks for `type` there."""
    place, _, name = str(schema.get("$ref")).rpartition("/")
    definitions = schema.get("$defs")
    if place != "#/$defs" or not isinstance(definitions, dict):
        return schema
    target = definitions.get(name)
    rest = {key: value for key, value in schema.items() if key != "$ref"}
    if isinstance(target, dict) and rest.keys() <= {*_ROOT_KEYWORDS, "description", "title"}:
        return target | rest
    return schema


def repaired_input_schema(schema: Schema) -> Schema:
    """An input schema without the faults at its root for which the SDK would refuse the whole list of tools."""
    schema = with_root_inlined(schema) | {"type": "object"}
    properties = schema.get("properties")
    required = schema.get("required")
    if isinstance(properties, dict):
        schema["properties"] = {
            name: each if isinstance(each, dict | bool) else {} for name, each in properties.items()
        }
    else:
        schema.pop("properties", None)
    if not (isinstance(required, list | tuple) and all(isinstance(name, str) for name in required)):
        schema.pop("required", None)
    if not isinstance(schema.get("$schema"), str):
        schema.pop("$schema", None)
    return schema


def with_nullable_translated(schema: Schema) -> Schema:
    """An input schema with OpenAPI's `nullable: true`, which many servers write, in JSON Schema's terms."""
    return map_subschemas(schema, _nullable_translated)


def _nullable_translated(schema: Schema) -> Schema:
    schema = with_nullable_translated(schema)
    if schema.get("nullable") is not True:
        return schema
    del schema["nullable"]
    return _with_null(schema)


def _with_null(schema: Schema) -> Schema:
    """`or_null`, but for a union that has an arm for null already."""
    if isinstance(schema.get("anyOf"), list) and {"type": "null"} in schema["anyOf"]:
        return schema
    return or_null(schema)


def widened_for_results(schema: Schema) -> Schema:
    """`schema`, widened to all that toolbind writes for its type, since a client refuses a result that doesn't fit."""
    conditions = {key: schema[key] for key in ("not", "if") if key in schema}  # to widen these would narrow the whole
    schema = map_subschemas(schema, widened_for_results) | conditions
    dropped = list(_UNPORTABLE)
    if "patternProperties" in schema:
        dropped += ["patternProperties", "additionalProperties"]
    if "default" in schema or schema.get("format") == "password":  # a default isn't validated, and a secret is masked
        dropped += _BOUNDS
    schema = {key: value for key, value in schema.items() if key not in dropped}
    if "oneOf" in schema and "anyOf" not in schema:  # widened arms may overlap
        schema["anyOf"] = schema.pop("oneOf")
    if schema.get("type") == "number" and not schema.keys() & {"enum", "const"}:
        schema |= {"type": ["number", "string"], "pattern": "^(NaN|-?Infinity)$"}
    if description := _NARROW_FORMATS.get(str(schema.get("format"))):
        del schema["format"]
        schema.setdefault("description", description)
    if schema.get("default", ...) is None:
        return _with_null(schema)
    return schema


def wrap(schema: Schema) -> Schema:
    """The schema of `{"result": value}`. Definitions stay at the root, where references look for them."""
    inner = _with_refs_moved(schema, "#", _RESULT_POINTER)
    outer = {key: inner.pop(key) for key in _ROOT_KEYWORDS if key in inner}
    return {"type": "object", "properties": {"result": inner}, "required": ["result"]} | outer


def has_only_result(schema: Schema) -> bool:
    """Whether `schema` has the shape of a wrapper: one required property, named `result`."""
    properties = schema.get("properties")
    return isinstance(properties, dict) and list(properties) == ["result"] == schema.get("required")


def unwrap(tool: types.Tool) -> Schema | None:
    """The schema of the value inside, if the server wraps this tool's results."""
    schema = tool.output_schema or {}
    if not has_only_result(schema):
        return None
    inner = schema["properties"]["result"]
    if not isinstance(inner, dict) or not (tool.meta or {}).get(WRAPPED, _has_wrapper_title(tool)):
        return None
    root_keywords = {key: schema[key] for key in _ROOT_KEYWORDS if key in schema}
    return _with_refs_moved(inner | root_keywords, _RESULT_POINTER, "#")


def _has_wrapper_title(tool: types.Tool) -> bool:
    """Whether the title is that of the SDK's wrapper: none or, before 2.4, the function's name and "Output"."""
    title = (tool.output_schema or {}).get("title")
    if title is None or title == f"{tool.name}Output":
        return True
    # The tool may have another name than its function, which unlike a class doesn't start with a capital.
    return isinstance(title, str) and title.endswith("Output") and not title[0].isupper()


def _with_refs_moved(schema: Schema, old: str, new: str) -> Schema:
    """A copy in which references to `old` and to places under it lead to `new`."""
    schema = map_subschemas(schema, lambda child: _with_refs_moved(child, old, new))
    ref = f"{schema.get('$ref')}/"
    if ref.startswith(f"{old}/") and not ref.startswith(("#/$defs/", "#/definitions/")):
        schema["$ref"] = new + ref[len(old) : -1]
    return schema

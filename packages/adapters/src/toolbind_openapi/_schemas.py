"""OpenAPI's schemas as JSON Schema 2020-12, for what a request may hold."""

import contextlib
import functools
import json
import math
from collections.abc import Callable
from typing import Any

import jsonschema_rs

from toolbind.kit import map_subschemas, or_null

from ._document import Document, Schema
from ._inheritance import Inheritance

_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
_NUMBER, _SUBSCHEMA = (int, float), (dict, bool)
_BOUNDS = frozenset({"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"})
_COUNTS = frozenset({"minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"})
# The keywords that are kept, with the types of value that make sense for them. Real descriptions have others.
_KEYWORDS: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(["description", "format", "pattern"], (str,)),
    **dict.fromkeys(_BOUNDS, _NUMBER),
    **dict.fromkeys(_COUNTS, (int,)),
    **dict.fromkeys(["enum", "required", "allOf", "anyOf", "oneOf", "prefixItems"], (list,)),
    **dict.fromkeys(["properties", "patternProperties", "items", "propertyNames"], (dict,)),
    **dict.fromkeys(["additionalProperties", "not", "if", "then", "else"], _SUBSCHEMA),
    "type": (str, list),
    "uniqueItems": (bool,),
    "const": (str, int, float, bool),
}
_NESTING = frozenset(
    {"properties", "patternProperties", "additionalProperties", "propertyNames", "items", "prefixItems"}
    | {"allOf", "anyOf", "oneOf", "not", "if", "then", "else"}
)


def is_leaf(schema: Schema) -> bool:
    return _NESTING.isdisjoint(schema)


def _is_file(schema: Schema) -> bool:
    """Whether an OpenAPI schema stands for a file's bytes."""
    if schema.get("type") == "file" or schema.get("format") == "binary":
        return True
    is_encoded = not schema.keys().isdisjoint(("contentEncoding", "contentSchema", "format"))
    return schema.get("contentMediaType", "application/json") != "application/json" and not is_encoded


class Schemas:
    """Translates a description's schemas, one level at a time, since they may be huge or recursive.

    It leaves out read-only properties, and those for whose names `is_hidden` is true.
    """

    def __init__(self, document: Document, is_hidden: Callable[[str], object] = lambda name: False) -> None:
        self.document, self._is_hidden = document, is_hidden
        self._inheritance = Inheritance(document, self.check_references)
        self._checked_ids: set[int] = set()
        self._checked_roots: list[Any] = []  # keeps those ids from being used again

    def check_references(self, root: Any) -> None:
        """Raise `Unusable` if a reference under `root` can't be followed."""
        seen = set()
        waiting = [root]
        while waiting:
            node = waiting.pop()
            if not isinstance(node, dict) or id(node) in seen or id(node) in self._checked_ids:
                continue
            if (target := self.document.target(node)) is not node:
                waiting.append(target)
            if not is_leaf(node):
                seen.add(id(node))
                map_subschemas(node, waiting.append)
        if seen:
            self._checked_ids |= seen
            self._checked_roots.append(root)

    def translate(self, node: Any) -> Schema:
        """`node` as JSON Schema. Its subschemas are still OpenAPI's."""
        source = self._inheritance.resolve(node)
        schema = {key: value for key, value in source.items() if type(value) in _KEYWORDS.get(key, ())}
        if "type" in schema and schema["type"] not in _TYPES:
            _keep_known_types(schema)
        if "pattern" in schema and not _is_pattern(schema["pattern"]):
            del schema["pattern"]
        for keyword in _BOUNDS.intersection(schema):
            if not -math.inf < schema[keyword] < math.inf:  # Python writes these, and no provider reads them
                del schema[keyword]
        for keyword in _COUNTS.intersection(schema):
            if schema[keyword] < 0:
                del schema[keyword]
        if schema.get("multipleOf", 1) <= 0:
            del schema["multipleOf"]
        if "required" in schema:
            self._translate_required(schema)
        if not is_leaf(schema):
            self._translate_nesting(schema)
        if "enum" in schema:
            _translate_enum(schema)
        for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
            if source.get(exclusive) is True and bound in schema:
                schema[exclusive] = schema.pop(bound)
        if _is_file(source):
            schema.pop("format", None)
            schema["type"] = "string"
        elif isinstance(source.get("contentEncoding"), str):  # what OpenAPI 3.0 says with `format`
            schema.setdefault("format", source["contentEncoding"])
        # A `default` would be filled in and sent, and an update would then reset every field that it doesn't name.
        if source.get("default") is not None:
            _add_note(schema, f"Default: {json.dumps(source['default'], ensure_ascii=False, default=str)}.")
        if source.get("nullable") is True or source.get("x-nullable") is True:
            return or_null(schema)
        return schema

    def _translate_nesting(self, schema: Schema) -> None:
        if "properties" in schema:
            schema["properties"] = {
                str(name): each if isinstance(each, dict) else {}
                for name, each in schema["properties"].items()
                if not self._is_left_out(str(name), each)
            }
        for keyword in ("allOf", "anyOf", "oneOf", "prefixItems"):
            if arms := [arm for arm in schema.pop(keyword, ()) if isinstance(arm, dict)]:
                schema[keyword] = arms
        # The arms of real `oneOf`s overlap, and their servers take a value that fits several.
        if "oneOf" in schema and "anyOf" in schema:
            schema["allOf"] = [*schema.get("allOf", ()), {"anyOf": schema.pop("oneOf")}]
        elif "oneOf" in schema:
            schema["anyOf"] = schema.pop("oneOf")

    def _translate_required(self, schema: Schema) -> None:
        properties = schema.get("properties", {})
        names = dict.fromkeys(map(str, schema.pop("required")))
        if required := [name for name in names if not self._is_left_out(name, properties.get(name))]:
            schema["required"] = required

    def _is_left_out(self, name: str, node: Any) -> bool:
        return self._inheritance.is_read_only(node) or bool(self._is_hidden(name))

    def takes_files(self, node: Any, depth: int = 0) -> bool:
        """Whether a property is a file or a list of files."""
        source = self.document.resolve(node)
        if not isinstance(source, dict) or depth > 3:
            return False
        schema = self.translate(node)
        inner = [schema.get("items"), *schema.get("anyOf", ()), *schema.get("allOf", ())]
        return _is_file(source) or any(self.takes_files(each, depth + 1) for each in inner)

    def bundle(self, root: Schema) -> Schema:
        """`root` with everything that it refers to, each under `$defs` once."""
        names: dict[int, str] = {}
        queue: list[Any] = []

        def refer(node: Schema) -> Schema:
            if is_leaf(schema := self.translate(node)):
                return schema
            if node.keys() == {"$ref"}:
                node = self.document.target(node)
            if id(node) not in names:
                names[id(node)] = str(len(queue))
                queue.append(node)
            return {"$ref": f"#/$defs/{names[id(node)]}"}

        result = map_subschemas(root, refer)
        # The queue grows while it is read.
        result["$defs"] = {names[id(node)]: map_subschemas(self.translate(node), refer) for node in queue}
        return result


def _add_note(schema: Schema, note: str) -> None:
    schema["description"] = f"{schema.get('description', '').rstrip()} {note}".lstrip()


def _keep_known_types(schema: Schema) -> None:
    given = schema.pop("type")
    if isinstance(given, list) and (known := [kind for kind in _TYPES if kind in given]):
        schema["type"] = known


def _translate_enum(schema: Schema) -> None:
    """Give an enum's values the schema's type. Descriptions quote numbers, and leave strings unquoted."""
    if not schema["enum"]:
        del schema["enum"]
    elif schema.get("type") == "string":
        schema["enum"] = [json.dumps(each) if isinstance(each, int | float) else each for each in schema["enum"]]
    elif schema.get("type") in ("integer", "number", "boolean"):
        with contextlib.suppress(TypeError, ValueError):  # they aren't quoted
            schema["enum"] = [json.loads(each) for each in schema["enum"]]


@functools.lru_cache(maxsize=1024)
def _is_pattern(pattern: str) -> bool:
    try:
        jsonschema_rs.validator_for({"pattern": pattern})
    except ValueError:
        return False
    return True

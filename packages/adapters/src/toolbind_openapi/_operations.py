"""The operations of a description, in one form for OpenAPI 3 and Swagger 2."""

import re
from dataclasses import dataclass, field
from typing import Any

from ._document import Document, Schema, Unusable
from ._media_types import FORM, JSON, MULTIPART, base_type, is_form, is_json

METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")
PLACEHOLDER = re.compile(r"\{([^{}]+)\}")

# The styles of each location. The first is its default.
_STYLES = {
    "path": ("simple", "label", "matrix"),
    "query": ("form", "spaceDelimited", "pipeDelimited", "tabDelimited", "deepObject"),
    "header": ("simple",),
    "cookie": ("form",),
}
_COLLECTION_FORMATS = {"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}


@dataclass(slots=True)
class Parameter:
    """A value that a request carries. Its `location` is OpenAPI's `in`, or "body"."""

    name: str
    location: str
    schema: Schema
    is_required: bool = False
    style: str | None = None
    explode: bool = True
    media_type: str | None = None
    """Says how the value is written, where `style` doesn't."""
    allows_slashes: bool = False


@dataclass(slots=True)
class Body:
    """A request body, in the one of its media types that is sent."""

    media_type: str
    schema: Schema
    is_required: bool
    encodings: dict[str, Any] = field(default_factory=dict)
    multipart: "Body | None" = None
    """The same body as multipart, if the operation takes that, since only it can carry files."""


@dataclass(slots=True)
class Operation:
    """One method of one path. Its `server` is the URL that the path is added to."""

    method: str
    path: str
    description: str
    tags: list[str]
    is_deprecated: bool
    server: str
    parameters: list[Parameter]
    body: Body | None


def read_operation(document: Document, path: str, method: str, item: dict[str, Any]) -> Operation:
    """The operation under `method` in a path item. Raises `Unusable`."""
    if not path.startswith("/"):
        raise Unusable("its path doesn't start with a slash")
    source = document.resolve_object(item[method], "it")
    declared: dict[tuple[str, str], dict[str, Any]] = {}
    for node in [*_list(item, "parameters"), *_list(source, "parameters")]:
        each = document.resolve_object(node, "a parameter")
        if not isinstance(each.get("name"), str) or not isinstance(each.get("in"), str):
            raise Unusable("a parameter has no `name` or no `in`")
        name = each["name"]
        if each["in"] == "header":
            name = name.lower()
        declared[each["in"], name] = each  # an operation's parameter replaces its path's
    if document.is_swagger:
        body = _swagger_body(document, source, list(declared.values()))
        parameters = [_swagger_parameter(each) for each in declared.values() if each["in"] not in ("body", "formData")]
    else:
        body = _body(document, source.get("requestBody"))
        parameters = [_parameter(each) for each in declared.values()]
    texts = dict.fromkeys(str(source.get(key) or "").strip() for key in ("summary", "description"))
    return Operation(
        method.upper(),
        path.partition("#")[0],  # a fragment only tells two operations on one path apart
        "\n\n".join(filter(None, texts)) or f"{method.upper()} {path}",
        [str(tag) for tag in _list(source, "tags")],
        source.get("deprecated") is True,
        _server(document, source, item),
        _fitted_to_path(parameters, path),
        body,
    )


def _fitted_to_path(parameters: list[Parameter], path: str) -> list[Parameter]:
    """One path parameter for each placeholder, also where the description has forgotten one, and then the others."""
    in_path = {each.name: each for each in parameters if each.location == "path"}
    fitted = [
        in_path.get(name) or Parameter(name, "path", {"type": "string"}, True, "simple")
        for name in dict.fromkeys(PLACEHOLDER.findall(path))
    ]
    return fitted + [each for each in parameters if each.location != "path"]


def _parameter(source: dict[str, Any]) -> Parameter:
    name, location = source["name"], source["in"]
    if location not in _STYLES:
        raise Unusable(f"its parameter {name!r} is in {location!r}")
    style = source.get("style") or _STYLES[location][0]
    if style not in _STYLES[location]:
        raise Unusable(f"its {location} parameter {name!r} has the style {style!r}")
    media_type = None
    schema = source.get("schema")
    if content := _mapping(source, "content"):
        media_type = next(iter(content))
        schema = _mapping(content, media_type).get("schema")
    return Parameter(
        name,
        location,
        _described(schema, source),
        location == "path" or source.get("required") is True,
        style,
        source.get("explode", style == "form") is True,
        media_type,
        source.get("x-multi-segment") is True or source.get("allowReserved") is True,
    )


def _body(document: Document, node: Any) -> Body | None:
    if node is None:
        return None
    source = document.resolve_object(node, "its request body")
    if not (content := _mapping(source, "content")):
        return None
    bodies = []
    for media_type in sorted(content, key=_preference):
        offered = _mapping(content, media_type)
        schema = _described(offered.get("schema"), source)
        if base_type(media_type) != MULTIPART or _may_be_object(document.resolve(schema)):
            bodies.append(Body(media_type, schema, source.get("required") is True, _mapping(offered, "encoding")))
    if not bodies:
        raise Unusable("its multipart body doesn't name its parts")
    chosen = bodies[0]
    for each in bodies[1:]:
        if base_type(each.media_type) == MULTIPART and each.schema == chosen.schema:
            chosen.multipart = each
    return chosen


def _may_be_object(schema: Any) -> bool:
    return not isinstance(schema, dict) or schema.get("type") not in ("string", "array", "file")


def _preference(media_type: str) -> int:
    """The rank of a body's media type. The lowest is sent."""
    if base_type(media_type) == JSON:
        return 0
    if is_json(media_type):
        return 1
    if is_form(media_type):
        return 2
    return 3


def _swagger_parameter(source: dict[str, Any]) -> Parameter:
    """A parameter of Swagger 2, whose schema's keywords are in the parameter itself."""
    parameter = _parameter({"schema": source} | source)
    encoding = _swagger_encoding(source)
    parameter.explode = encoding["explode"]
    if encoding["style"] != "form":
        parameter.style = encoding["style"]
    return parameter


def _swagger_encoding(source: dict[str, Any]) -> dict[str, Any]:
    collection_format = str(source.get("collectionFormat"))
    return {"style": _COLLECTION_FORMATS.get(collection_format, "form"), "explode": collection_format == "multi"}


def _swagger_body(document: Document, source: dict[str, Any], declared: list[dict[str, Any]]) -> Body | None:
    consumes = [str(each) for each in _list(source, "consumes") or _list(document.root, "consumes")]
    for each in declared:
        if each["in"] == "body":
            return _body(document, each | {"content": dict.fromkeys(consumes or [JSON], each)})
    fields = {each["name"]: each for each in declared if each["in"] == "formData"}
    if not fields:
        return None
    has_file = any(each.get("type") == "file" for each in fields.values())
    offered = set(map(base_type, consumes))
    media_type = FORM
    if has_file or (MULTIPART in offered and FORM not in offered):
        media_type = MULTIPART
    required = [name for name, each in fields.items() if each.get("required") is True]
    encodings = {name: _swagger_encoding(each) for name, each in fields.items() if each.get("type") == "array"}
    return Body(media_type, {"type": "object", "properties": fields, "required": required}, True, encodings)


def _server(document: Document, source: dict[str, Any], item: dict[str, Any]) -> str:
    """The URL that the operation's path is added to. It may be only a path, or empty."""
    root = document.root
    if document.is_swagger:
        base_path = str(root.get("basePath") or "")
        if not root.get("host"):
            return base_path
        schemes = _list(source, "schemes") or _list(root, "schemes")
        if "http" in schemes and "https" not in schemes:
            return f"http://{root['host']}{base_path}"
        return f"https://{root['host']}{base_path}"
    servers = _list(source, "servers") or _list(item, "servers") or _list(root, "servers") or [{}]
    server = document.resolve_object(servers[0], "its server")
    variables = _mapping(server, "variables")
    return PLACEHOLDER.sub(
        lambda name: str(_mapping(variables, name[1]).get("default", "")), str(server.get("url", ""))
    )


def _described(schema: Any, holder: dict[str, Any]) -> Schema:
    """`schema`, with the description of the parameter or body that it belongs to."""
    described: Schema = {}
    if isinstance(schema, dict):
        described = schema
    if holder.get("description"):
        return described | {"description": holder["description"]}
    return described


def _list(holder: Any, key: str) -> list[Any]:
    if not isinstance(value := holder.get(key) or [], list):
        raise Unusable(f"`{key}` is not a list")
    return value


def _mapping(holder: Any, key: str) -> dict[str, Any]:
    if not isinstance(value := holder.get(key) or {}, dict):
        raise Unusable(f"`{key}` is not an object")
    return value

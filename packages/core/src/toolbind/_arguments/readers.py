"""The careful pass over arguments: it mends harmless slips and refuses guesses, before pydantic validates.

It is a pass of its own because pydantic has only two modes. Strict mode refuses the slips, lax mode guesses, and
neither can be tuned inside a user's model. A reader gives back the very object that it took unless it mended something.
"""

import copy
import datetime as dt
import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from .._data.jsonable import dump_json
from .._types.nodes import ANY, FIELD_LISTS, MAPPINGS, Graph, Node, class_of, converter_of, item_schema
from .._types.options import SerializerOptions
from .containers import collection_reader, mapping_reader, tuple_reader
from .faults import Faults, Path, Read, expected
from .objects import to_json_data
from .parsing import ExactFloat, parse, too_deep
from .records import record_reader
from .scalars import Guess, Mismatch, check_for
from .site import JSON_TYPES, Site
from .unions import union_reader

_COMPOUNDS: dict[str, Callable[[Node, Site], Read]] = {
    **dict.fromkeys(MAPPINGS, mapping_reader),
    **dict.fromkeys(("tuple", "named-tuple"), tuple_reader),
    **dict.fromkeys(FIELD_LISTS, record_reader),
    **dict.fromkeys(("union", "tagged-union"), union_reader),
}


def root_reader(graph: Graph, options: SerializerOptions, overrides: dict[str, Any], exact: bool) -> Read:
    return _reader(graph.root, Site(graph, options, overrides, exact, _reader, {}))


def _reader(node: Node, site: Site) -> Read:
    kind = node["type"]
    if "config" in node:
        site = replace(site, config=node["config"])
    if node.get("custom_init"):  # it validates by itself, without being told to refuse unknown keys
        site = replace(site, lenient=True, overrides=site.overrides | {"extra": None})
    if converter := converter_of(node, site.options.converters):
        return _converted(node, site, converter.read)
    if kind == "definition-ref":
        return _reference(node, site)
    if kind in ("function-before", "function-wrap"):
        return _before_validator(node, site)
    if kind in ("default", "function-after", "custom-error"):
        return _reader(node["schema"], site)
    if kind == "json":
        return _json_text(node, site)
    if kind == "nullable":
        return _nullable(node["schema"], site)
    if kind in ("model", "dataclass"):
        return _objects_too(node, site, _reader(node["schema"], site))
    if inner := site.graph.inner(node):
        return _objects_too(node, site, _reader(inner, site))
    if item_schema(node):
        return collection_reader(node, site)
    if kind in _COMPOUNDS:
        return _COMPOUNDS[kind](node, site)
    if check := check_for(node, site.config):
        return _scalar(node, site, check)
    return _anything(site) if kind == "any" else _objects_too(node, site, _anything(site))


def _key(reference: Node, site: Site) -> tuple[object, ...]:
    return reference["schema_ref"], site.lenient, site.overrides["extra"]


def _reference(node: Node, site: Site) -> Read:
    key = _key(node, site)
    if key not in site.defined:
        # A recursive type meets itself while it is being built, so until then it is looked up at each use.
        site.defined[key] = lambda value, path, faults: site.defined[key](value, path, faults)
        site.defined[key] = _reader(site.graph.resolve(node), site)
    return site.defined[key]


def _nullable(inner: Node, site: Site) -> Read:
    read = _reader(inner, site)
    if inner["type"] != "definition-ref":
        return lambda value, path, faults: None if value is None else read(value, path, faults)
    key = _key(inner, site)  # looking it up here saves a call at each level, which the recursion limit counts
    return lambda value, path, faults: None if value is None else site.defined[key](value, path, faults)


def _objects_too(node: Node, site: Site, read: Read) -> Read:
    """Extend `read` from JSON data to objects: one of the right type passes, and any other is converted."""
    cls = class_of(node)
    validator = functools.cache(lambda: site.graph.validator(node))

    def read_any(value: Any, path: Path, faults: Faults) -> Any:
        if type(value) not in JSON_TYPES:
            if cls is None or cls is dt.date:
                if validator().isinstance_python(value, strict=True):
                    return value
            elif isinstance(value, cls) and cls is not float:
                return value
            try:
                value = float(value) if isinstance(value, float) else to_json_data(value, site.options)
            except Mismatch as mismatch:
                return site.refuse(mismatch, value, path, faults)
        return read(value, path, faults)

    return read_any


def _scalar(node: Node, site: Site, check: Callable[[Any], Any]) -> Read:
    no_slips = site.is_strict(node) and node["type"] in ("int", "float", "bool")

    def read(value: Any, path: Path, faults: Faults) -> Any:
        try:
            checked = check(value)
            if no_slips and checked is not value:
                raise Guess(f"a JSON {node['type']}")
        except Mismatch as mismatch:
            return site.refuse(mismatch, value, path, faults)
        return checked

    return _objects_too(node, site, read)


def _anything(site: Site) -> Read:
    inert = frozenset({str, int, bool, type(None)})

    def read(value: Any, path: Path, faults: Faults) -> Any:
        if isinstance(value, float):
            if not math.isfinite(value):
                faults.append((path, expected("a finite number", value)))
            return float(value) if type(value) is ExactFloat else value
        if type(value) not in (dict, list):
            return value
        if len(path) >= site.options.max_depth:
            raise too_deep(site.options)
        result = value
        for key, item in value.items() if type(value) is dict else enumerate(value):
            if type(item) in inert or (type(item) is float and item - item == 0):
                continue
            if (mended := read(item, (*path, key), faults)) is not item:
                result = value.copy() if result is value else result
                result[key] = mended
        return result

    return read


def _json_text(node: Node, site: Site) -> Read:
    """For pydantic's `Json[...]`, whose text would otherwise be read with every guess."""
    inner = _reader(node.get("schema", ANY), site)

    def read(value: Any, path: Path, faults: Faults) -> Any:
        if type(value) is not str:
            return value
        try:
            data = parse(value, site.exact)
        except ValueError:
            faults.append((path, expected("valid JSON text without duplicate keys", value)))
            return value
        return value if (mended := inner(data, path, faults)) is data else dump_json(mended)

    return read


def _converted(node: Node, site: Site, convert: Callable[[Any], Any]) -> Read:
    clean = _anything(site)

    def read(value: Any, path: Path, faults: Faults) -> Any:
        known = len(faults)
        data = clean(value, path, faults)
        try:
            return convert(data) if len(faults) == known else value
        except ValueError as error:
            faults.append((path, str(error)))
        except (TypeError, LookupError, AttributeError):  # data of another shape than the converter's schema
            faults.append((path, expected("a value that fits the schema", value)))
        return value

    return _objects_too(node, site, read)


def _before_validator(node: Node, site: Site) -> Read:
    inner = _reader(node["schema"], replace(site, lenient=True))
    shape = site.graph.bare(node)
    shape = site.graph.bare(shape["schema"]) if shape["type"] == "nullable" else shape
    is_scalar = check_for(shape, {}) is not None
    can_preview = node["type"] == "function-before" and node["function"]["type"] == "no-info"

    def resolves(value: Any, path: Path) -> bool:
        """Whether the user's validator turns what looked like a guess into something plain."""
        left: Faults = []
        try:
            inner(node["function"]["function"](copy.deepcopy(value)), path, left)
        except Exception:
            return False
        return not left

    def read(value: Any, path: Path, faults: Faults) -> Any:
        if is_scalar and type(value) not in JSON_TYPES:
            return value
        found: Faults = []
        mended = inner(value, path, found)
        if found and not (can_preview and resolves(value, path)):
            faults += found
        # A scalar reaches the validator as it was sent, and lax validation mends it afterwards.
        return value if is_scalar and type(value) is not ExactFloat else mended

    return read

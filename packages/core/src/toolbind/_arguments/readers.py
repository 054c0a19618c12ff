"""The careful pass over arguments: it coerces harmless slips and refuses guesses, before pydantic validates.

It is a pass of its own because pydantic has only two modes. Strict mode refuses the slips, lax mode guesses, and
neither can be tuned inside a user's model. A reader gives back the very object that it took, unless it changed it.
"""

import datetime as dt
import functools
import math
from collections.abc import Callable
from typing import Any

from .._data.errors import DefinitionError
from .._data.jsonable import dump_json
from .._types.generator import SchemaGenerator
from .._types.kinds import Shape
from .._types.nodes import ANY, Node, class_of, converter_of, shape_of
from .._types.options import read_converted
from .containers import array_reader, mapping_reader
from .context import ReaderContext
from .fast_path import MAX_LEVELS, fast_check
from .faults import Faults, Path, Read, expected, with_item
from .objects import to_json_data
from .parsing import JSON_TYPES, ExactFloat, parse, too_deep
from .records import record_reader
from .scalars import Guess, Mismatch, check_for
from .unions import UnionReader
from .validators import validator_reader


def build_reader(node: Node, context: ReaderContext) -> Read:
    """The reader for the values of `node`."""
    context, shape = context.within(node), shape_of(node)
    if converter := converter_of(node, context.options.converters):
        return _converted(node, context, functools.partial(read_converted, converter))
    if (build := _READERS.get(shape)) is None:
        raise DefinitionError(f"There is no rule for reading pydantic's {node['type']!r} schema from JSON.")
    is_container = shape in (Shape.COLLECTION, Shape.TUPLE, Shape.MAPPING, Shape.CLASS, Shape.FIELDS)
    if not is_container or not (passes := fast_check(node, context)):
        return build(node, context)
    careful, max_path = functools.cache(lambda: build(node, context)), context.options.max_depth - MAX_LEVELS

    def read(value: Any, path: Path, faults: Faults) -> Any:
        return value if len(path) < max_path and passes(value) else careful()(value, path, faults)

    return read


def _wrapper(node: Node, context: ReaderContext) -> Read:
    kind, inner = node["type"], context.graph.inner(node) or ANY
    if kind == "definition-ref":
        return _reference(node, context)
    if kind in ("function-before", "function-wrap"):
        return validator_reader(node, context)
    if kind in ("default", "function-after", "custom-error"):
        return context.reader(inner)
    if kind == "lax-or-strict" and context.graph.bare(node)["type"] == "str":
        return _objects_too(node, context, _only_text)  # its lax side may take a number, as for an IP address
    return _objects_too(node, context, context.reader(inner))


def _class(node: Node, context: ReaderContext) -> Read:
    if shape_of(node["schema"]) is Shape.FIELDS and not node.get("root_model"):
        return record_reader(node["schema"], context.within(node["schema"]), node["cls"])
    return _objects_too(node, context, context.reader(node["schema"]))


def _reference(node: Node, context: ReaderContext) -> Read:
    """The reader for a reference. It is built on first use, so a type may be recursive, or link to hundreds more."""
    key = node["schema_ref"], context.lenient, context.is_after_validator, context.is_opaque, context.overrides["extra"]

    def build_and_read(value: Any, path: Path, faults: Faults) -> Any:
        if context.defined[key] is build_and_read:
            context.defined[key] = context.reader(context.graph.resolve(node))
        return context.defined[key](value, path, faults)

    return context.defined.setdefault(key, build_and_read)


def _nullable(node: Node, context: ReaderContext) -> Read:
    read = context.reader(node["schema"])
    return lambda value, path, faults: None if value is None else read(value, path, faults)


def _only_text(value: Any, path: Path, faults: Faults) -> Any:
    if type(value) is not str:
        faults.append((path, expected("a string", value)))
    return value


def _function(node: Node, context: ReaderContext) -> Read:
    """The reader for a plain validator, which may accept anything. Only what its JSON Schema shows gets through."""
    try:
        schema = SchemaGenerator(context.graph, context.options).generate(context.graph.with_definitions(node))
    except Exception:  # the schema of the type around it has none for it
        schema = {}
    return _objects_too(node, context, _only_text if schema.get("type") == "string" else _anything(ANY, context))


def _objects_too(node: Node, context: ReaderContext, read: Read) -> Read:
    """Extend `read` from JSON data to objects: one of the right type passes, and any other is converted."""
    cls = class_of(node)
    validator = functools.cache(lambda: context.graph.validator(node))

    def read_any(value: Any, path: Path, faults: Faults) -> Any:
        if type(value) not in JSON_TYPES:
            if cls is None or cls is dt.date:
                if validator().isinstance_python(value, strict=True):
                    return value
            elif isinstance(value, cls) and cls is not float:
                return value
            try:
                value = float(value) if isinstance(value, float) else to_json_data(value, context.options)
                if type(value) not in JSON_TYPES:
                    raise Mismatch("a value that has a JSON form")
            except Mismatch as mismatch:
                return context.refuse(mismatch, value, path, faults)
        return read(value, path, faults)

    return read_any


def _scalar(node: Node, context: ReaderContext) -> Read:
    if (check := check_for(node, context.config)) is None:
        return _objects_too(node, context, _anything(node, context))
    no_slips = node.get("strict", context.config.get("strict")) and node["type"] in ("int", "float", "bool")

    def read(value: Any, path: Path, faults: Faults) -> Any:
        if type(value) not in JSON_TYPES:
            return read_object(value, path, faults)
        try:
            checked = check(value)
            if no_slips and checked is not value:
                raise Guess(f"a JSON {node['type']}")
        except Mismatch as mismatch:
            return context.refuse(mismatch, value, path, faults)
        return checked

    read_object = _objects_too(node, context, read)
    return read


def _anything(node: Node, context: ReaderContext) -> Read:
    """The reader for untyped data, which checks its depth and that its numbers are finite."""
    inert = frozenset({str, int, bool, type(None)})

    def read(value: Any, path: Path, faults: Faults) -> Any:
        if isinstance(value, float):
            if not math.isfinite(value):
                faults.append((path, expected("a finite number", value)))
            return float(value) if type(value) is ExactFloat else value
        if type(value) not in (dict, list):
            return value
        if len(path) >= context.options.max_depth:
            raise too_deep(context.options)
        result = value
        for key, item in value.items() if type(value) is dict else enumerate(value):
            if type(item) not in inert and (coerced := read(item, (*path, key), faults)) is not item:
                result = with_item(value, result, key, coerced)
        return result

    return read


def _json_text(node: Node, context: ReaderContext) -> Read:
    """The reader for pydantic's `Json[...]`, whose text would otherwise be read with every guess."""
    inner = context.reader(node.get("schema", ANY))

    def read(value: Any, path: Path, faults: Faults) -> Any:
        if type(value) is not str:
            return value
        try:
            data = parse(value, keep_digits=True)
        except ValueError:
            faults.append((path, expected("valid JSON text without duplicate keys", value)))
            return value
        return value if (coerced := inner(data, path, faults)) is data else dump_json(coerced)

    return read


def _converted(node: Node, context: ReaderContext, convert: Callable[[Any], Any]) -> Read:
    clean = _anything(node, context)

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

    return _objects_too(node, context, read)


_READERS: dict[Shape, Callable[[Node, ReaderContext], Read]] = {
    Shape.SCALAR: _scalar,
    Shape.ANY: _anything,
    Shape.COLLECTION: array_reader,
    Shape.TUPLE: array_reader,
    Shape.MAPPING: mapping_reader,
    Shape.CLASS: _class,
    Shape.FIELDS: record_reader,
    Shape.NULLABLE: _nullable,
    Shape.UNION: lambda node, context: UnionReader(node, context).read,
    Shape.WRAPPER: _wrapper,
    Shape.JSON_TEXT: _json_text,
    Shape.FUNCTION: _function,
    Shape.PYTHON_ONLY: lambda node, context: _objects_too(node, context, _anything(node, context)),
}

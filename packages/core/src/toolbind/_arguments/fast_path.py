"""The one fast path: a strict pass in pydantic that tells when the readers would leave a value as it is.

It never makes a value or a fault, and runs no code of the user's. Whatever it doesn't pass goes to the readers.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

from pydantic_core import SchemaValidator

from .._types.kinds import Shape
from .._types.nodes import ANY, Node, converter_of, function_node, is_required, item_schema, shape_of
from .containers import keeps_keys_apart
from .context import ReaderContext
from .parsing import IMMUTABLE, ExactFloat
from .records import settable_fields
from .scalars import check_for

MAX_LEVELS = 16
_MAX_NODES = 400
_FINITE = {"type": "float", "allow_inf_nan": False}
_CLASSES: dict[str, dict[Any, Node]] = {
    "float": dict.fromkeys([float, int, ExactFloat], _FINITE),
    "any": dict.fromkeys(IMMUTABLE, ANY) | {float: _FINITE},
}


class _NotPlain(Exception):
    """The type has a union, a before validator or a converter in it, or is huge."""


def fast_check(node: Node, context: ReaderContext) -> Callable[[Any], bool] | None:
    """A test that a value is valid for the reader of `node` as it stands. None if the type isn't plain."""
    try:
        schema: Any = _strict_schema(node, context, 0, itertools.count())
    except _NotPlain:
        return None
    return SchemaValidator(schema).isinstance_python


def _strict_schema(node: Node, context: ReaderContext, level: int, count: Iterator[int]) -> Node:
    context, kind, shape = context.within(node), node["type"], shape_of(node)
    if next(count) > _MAX_NODES or converter_of(node, context.options.converters):
        raise _NotPlain
    if level > MAX_LEVELS:  # nothing passes, so a recursive type ends here and the readers check the depth
        return {"type": "is-instance", "cls": ()}

    def below(child: Node) -> Node:
        return _strict_schema(child, context, level + 1, count)

    if kind in ("str", "int", "bool"):
        return {"type": kind, "strict": True}
    if kind in _CLASSES:
        return {"type": "tagged-union", "choices": _CLASSES[kind], "discriminator": type}
    if check := check_for(node, context.config):
        return _unchanged_by(check)
    if kind == "nullable":
        return {"type": kind, "schema": below(node["schema"])}
    if shape in (Shape.WRAPPER, Shape.CLASS) and kind not in ("function-before", "function-wrap"):
        return _strict_schema(context.graph.inner(node) or node["schema"], context, level, count)
    if items := item_schema(node):
        return {"type": "list", "items_schema": below(items), "fail_fast": True, "strict": True}
    if kind == "dict" and keeps_keys_apart(node, context.graph):
        keys, values = below(node.get("keys_schema", ANY)), below(node.get("values_schema", ANY))
        return {"type": kind, "keys_schema": keys, "values_schema": values, "fail_fast": True, "strict": True}
    if shape is not Shape.FIELDS:
        raise _NotPlain
    fields, keys_taken = {}, set[str]()
    for _, field, paths in settable_fields(node, context):
        if any(len(path) > 1 or path[0] in keys_taken for path in paths) or context.graph.hides_none(field):
            raise _NotPlain
        keys_taken.update(path[0] for path in paths)
        fields[paths[0][0]] = {"schema": below(field["schema"]), "required": is_required(field)}
    return {"type": "typed-dict", "fields": fields, "extra_behavior": "forbid", "strict": True}


def _unchanged_by(check: Callable[[Any], Any]) -> Node:
    def validate(value: Any) -> None:
        if type(value) not in IMMUTABLE or check(value) is not value:
            raise ValueError

    return function_node("plain", validate)

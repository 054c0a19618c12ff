"""Saying why data doesn't fit a JSON Schema, in a time that doesn't grow exponentially with its depth.

The validator lists the errors of every arm of a union, at every level, though it is quick to tell valid from invalid.
"""

import functools
from collections.abc import Iterable, Iterator
from typing import Any

from .._arguments.faults import Path
from .._data.jsonable import dump_json
from .._types.json_schemas import Schema, map_subschemas, resolve, transform


def for_explaining(root: Schema) -> Schema:
    """A schema that takes the same data, in which a union's arms don't explain what lies behind several references."""

    @functools.cache
    def is_leaf(ref: str) -> bool:
        target = resolve(ref, root)
        return target is not None and '"$ref"' not in dump_json(target)

    def unexplained(node: Schema) -> None:
        if isinstance(ref := node.get("$ref"), str) and not is_leaf(ref):
            node["allOf"] = [*node.get("allOf", ()), {"if": {"$ref": node.pop("$ref")}, "else": False}]

    def visit(node: Schema) -> Schema:
        unions: Schema = {keyword: node[keyword] for keyword in ("anyOf", "oneOf") if keyword in node}
        rest = {keyword: value for keyword, value in node.items() if keyword not in unions}
        return map_subschemas(rest, visit) | transform(unions, unexplained)

    return visit(root)


def faults_in(errors: Iterable[Any]) -> Iterator[tuple[Path, str]]:
    """The validator's errors as faults. A union gives those of the arm that was meant, where that is clear."""
    for error in errors:
        meant = [arm for arm in getattr(error.kind, "context", ()) if not any(_rules_out(each, error) for each in arm)]
        if len(meant) == 1 and meant[0]:
            yield from faults_in(meant[0])
        else:
            yield tuple(error.instance_path), error.message


def _rules_out(error: Any, union_error: Any) -> bool:
    """Whether an arm's error shows a value of another type or tag, or else explains nothing."""
    from jsonschema_rs import ValidationErrorKind as Kind

    if isinstance(error.kind, Kind.Type):
        return bool(error.instance_path == union_error.instance_path)
    if isinstance(error.kind, Kind.Enum):
        return len(error.kind.options) == 1  # a tag, in the drafts that have no `const`
    return isinstance(error.kind, Kind.Constant | Kind.FalseSchema)

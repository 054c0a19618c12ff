"""From a return annotation to the schema that results are written by."""

from typing import Any, get_args, get_origin

from .._types.hints import map_arguments, unalias
from .._types.type_schema import TypeSchema, describe
from .._types.unresolved import with_placeholders
from .containers import UNREADABLE, is_record_type, recover_containers, with_plain_containers
from .protocols import names_attributes


def describe_result(hint: Any) -> TypeSchema:
    """The schema of `hint`. A part that pydantic can't read costs that part alone, and never shows more."""
    return _describe(hint) or _describe(_readable(hint)) or TypeSchema(UNREADABLE)


def _describe(hint: Any) -> TypeSchema | None:
    try:
        graph = with_placeholders(lambda names: TypeSchema(hint, names) if names else describe(hint))
        recover_containers(graph, hint)
    except Exception:
        return None
    return graph


def _readable(hint: Any) -> Any:
    """`hint` with each part that pydantic can't read replaced: a record by a placeholder, any other by `Any`."""
    if _describe(hint):
        return hint
    hint = unalias(hint)
    if is_record_type(get_origin(hint) or hint):
        return UNREADABLE
    if names_attributes(get_origin(hint) or hint):
        return _readable(with_plain_containers(hint))
    if get_args(hint):
        return map_arguments(hint, _readable)
    return Any

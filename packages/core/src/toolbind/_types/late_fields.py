"""The fields that a dataclass sets after `__init__`, such as a row's id. pydantic leaves out those with no default."""

import dataclasses
import functools
from typing import Any, get_args, get_origin

from .hints import substituted, unalias, unwrap_hint
from .nodes import Node, instance_class
from .typed_dicts import field_hints
from .unresolved import Placeholder, placeholder, with_placeholders


def late_fields(record: Node) -> dict[str, Any]:
    """The type of each such field that a result shows: it is public, in the `repr`, and no reference back."""
    if record["type"] != "dataclass" or "serialization" in record:
        return {}
    cls: Any = instance_class(record)
    names = [field.name for field in dataclasses.fields(cls) if _is_late(field)]
    if not names:
        return {}
    hints = _hints_of(cls)
    unknown = {variable: placeholder(variable.__name__) for variable in getattr(cls, "__parameters__", ())}
    shown = [name for name in names if not _is_excluded(hints[name]) and not _may_lead_to(cls, hints[name])]
    return {name: substituted(hints[name], unknown) for name in shown}


def _is_late(field: dataclasses.Field[Any]) -> bool:
    has_default = field.default is not dataclasses.MISSING or field.default_factory is not dataclasses.MISSING
    return not field.init and not has_default and field.repr and not field.name.startswith("_")


def _hints_of(cls: type) -> dict[str, Any]:
    return with_placeholders(functools.partial(field_hints, cls))


def _is_excluded(hint: Any) -> bool:
    return any(getattr(item, "exclude", None) or getattr(item, "exclude_if", None) for item in unwrap_hint(hint)[1])


def _may_lead_to(cls: type, hint: Any) -> bool:
    """Whether a value of type `hint` may hold a `cls`, as a row's parent does. Such a cycle has no JSON form."""
    seen, waiting = [], [hint]
    while waiting:
        if (hint := unalias(waiting.pop())) in seen:
            continue
        seen.append(hint)
        waiting += get_args(hint)
        origin = get_origin(hint) or hint
        if isinstance(origin, Placeholder):
            return True
        if isinstance(origin, type) and dataclasses.is_dataclass(origin):
            if issubclass(cls, origin):
                return True
            waiting += _hints_of(origin).values()
    return False

"""The fields that a dataclass sets after `__init__`, such as a row's id. pydantic leaves out those with no default."""

import dataclasses
from collections.abc import Iterable
from typing import Any

from .hints import substituted, types_within, unwrap_hint
from .nodes import Node, instance_class
from .typed_dicts import known_hints
from .unresolved import Placeholder, placeholder


def late_fields(record: Node) -> dict[str, Any]:
    """The type of each such field that a result shows: it is public, in the `repr`, and no reference back."""
    if record["type"] != "dataclass" or "serialization" in record:
        return {}
    cls: Any = instance_class(record)
    names = [field.name for field in dataclasses.fields(cls) if _is_late(field)]
    if not names:
        return {}
    hints = known_hints(cls)
    unknown = {variable: placeholder(variable.__name__) for variable in getattr(cls, "__parameters__", ())}
    shown = [name for name in names if not _is_excluded(hints[name]) and not _may_lead_to(cls, hints[name])]
    return {name: substituted(hints[name], unknown) for name in shown}


def _is_late(field: dataclasses.Field[Any]) -> bool:
    has_default = field.default is not dataclasses.MISSING or field.default_factory is not dataclasses.MISSING
    return not field.init and not has_default and field.repr and not field.name.startswith("_")


def _is_excluded(hint: Any) -> bool:
    return any(getattr(item, "exclude", None) or getattr(item, "exclude_if", None) for item in unwrap_hint(hint)[1])


def _may_lead_to(cls: type, hint: Any) -> bool:
    """Whether a value of type `hint` may hold a `cls`, as a row's parent does. Such a cycle has no JSON form."""
    return any(
        isinstance(each, Placeholder) or (_is_dataclass(each) and issubclass(cls, each))
        for each in types_within(hint, _dataclass_fields)
    )


def _is_dataclass(hint: Any) -> bool:
    return isinstance(hint, type) and dataclasses.is_dataclass(hint)


def _dataclass_fields(cls: type) -> Iterable[Any]:
    return known_hints(cls).values() if _is_dataclass(cls) else ()

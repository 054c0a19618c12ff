"""What an approver is shown, and the arguments that lead to those values again.

LangChain validates a call anew when it runs it, and a default factory then gives another id, or another day.
"""

import re
from collections.abc import Mapping
from typing import Any

import pydantic_core
from pydantic import BaseModel

from toolbind import ApprovalRequest
from toolbind.kit import all_fields, opened


def shown(request: ApprovalRequest) -> dict[str, Any]:
    return as_json(request.arguments, request.call.arguments)


def as_json(values: Mapping[str, Any], sent: Any) -> dict[str, Any]:
    """Validated arguments as plain JSON, which any checkpointer stores. One with no such form is shown as sent."""
    data = {}
    for name, value in values.items():
        try:
            data[name] = _plain(value)
        except (ValueError, RecursionError):
            is_sent = isinstance(sent, Mapping) and name in sent
            data[name] = sent[name] if is_sent else re.sub(r" at 0x\w+", "", repr(value))  # alike in any process
    return data


def restored(sent: Any, wanted: Any, value: Any, keys: Mapping[str, str] | None = None) -> Any:
    """`sent`, which was validated into `value`, with the JSON data `wanted` wherever the two differ.

    Args:
        keys: What to send a field of `value` under, where that isn't its name.
    """
    fields = all_fields(value)
    if fields is not None and isinstance(wanted, dict):
        if isinstance(value, BaseModel):
            keys = {name: key_of(name, field) for name, field in type(value).model_fields.items()}
        is_sent = isinstance(sent, Mapping)
        result = dict(sent) if is_sent else {}
        for name, each in fields.items():
            if name in wanted and (not is_sent or _differs(each, wanted[name])):
                key = (keys or {}).get(name, name)
                result[key] = restored(result.get(key), wanted[name], each)
        return result
    if all(isinstance(each, list | tuple) for each in (sent, wanted, value)) and len(sent) == len(wanted) == len(value):
        items = zip(sent, wanted, value, strict=True)
        return [restored(old, new, each) if _differs(each, new) else old for old, new, each in items]
    return wanted


def key_of(name: str, field: Any) -> str:
    """The key under which pydantic takes a field."""
    alias = getattr(field, "validation_alias", None) or field.alias
    return next((each for each in getattr(alias, "choices", [alias]) if isinstance(each, str)), name)


def _differs(value: Any, wanted: Any) -> bool:
    try:
        return bool(_plain(value) != wanted)
    except (ValueError, RecursionError):
        return False


def _plain(value: Any) -> Any:
    return pydantic_core.to_jsonable_python(opened(value), bytes_mode="base64", inf_nan_mode="strings")

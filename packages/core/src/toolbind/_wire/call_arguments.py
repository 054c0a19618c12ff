"""A call's arguments in a history, where servers refuse anything but a JSON object."""

import json
import re
from typing import Any

from .._arguments.parsing import parse

_INVALID_JSON = "INVALID_JSON"  # text that isn't an object is kept under this key, so that it is still refused
_PLACEHOLDER = re.compile(r"\s*\{\}\s*(?=\{)")
_STRICT_ENCODER = json.JSONEncoder(allow_nan=False)


def _as_object(text: str) -> dict[str, Any] | None:
    if text.strip() in ("", "null"):
        return {}
    try:
        value = parse(text)
        _STRICT_ENCODER.encode(value)  # 1e999 parses, but could never be sent back
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def _without_placeholder(text: str) -> str:
    """The arguments without the `{}` that some streams start a call with, and a proxy may have joined to them."""
    placeholder = _PLACEHOLDER.match(text)
    if placeholder is None:
        return text
    rest = text[placeholder.end() :]
    if _as_object(rest) is None:
        return text
    return rest


def _as_text(arguments: Any) -> str:
    if isinstance(arguments, str):
        return _without_placeholder(arguments)
    return json.dumps(arguments, ensure_ascii=False, default=dict)


def argument_object(arguments: Any) -> dict[str, Any]:
    """Arguments for a history that holds them parsed. `sent_arguments` gives broken ones back."""
    text = _as_text(arguments)
    value = _as_object(text)
    if value is None:
        return {_INVALID_JSON: text}
    return value


def argument_text(arguments: Any) -> str:
    """Arguments for a history that holds them as text. `sent_arguments` gives broken ones back."""
    text = _as_text(arguments)
    value = _as_object(text)
    if value is None:
        return json.dumps({_INVALID_JSON: text})
    return text if value else "{}"


def sent_arguments(arguments: Any) -> Any:
    """Arguments from a history, as the model sent them."""
    value = arguments
    if isinstance(arguments, str):
        if not arguments.startswith('{"INVALID_JSON"'):
            return _without_placeholder(arguments)
        value = _as_object(arguments)
    if isinstance(value, dict) and len(value) == 1:
        text = value.get(_INVALID_JSON)
        if isinstance(text, str) and _as_object(text) is None:
            return text
    return arguments

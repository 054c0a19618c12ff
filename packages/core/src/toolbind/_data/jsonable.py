"""How toolbind's own values become JSON text."""

import json
from collections.abc import Mapping
from typing import Any, Self

import pydantic_core


def dump_json(data: object) -> str:
    """Compact JSON with non-ASCII unescaped, which can always be encoded as UTF-8."""
    try:
        return pydantic_core.to_json(data, bytes_mode="base64", inf_nan_mode="strings").decode()
    except pydantic_core.PydanticSerializationError:
        # Half of a surrogate pair has no UTF-8 form, but JSON can spell it as an escape.
        return encodable(json.dumps(data, ensure_ascii=False, separators=(",", ":"), default=_jsonable))


def _jsonable(value: object) -> object:
    return dict(value) if isinstance(value, Mapping) else pydantic_core.to_jsonable_python(value, bytes_mode="base64")


def encodable(text: str) -> str:
    """`text`, with any lone surrogate written as its escape."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


class Jsonable:
    """A value that goes to JSON and back."""

    __slots__ = ()

    def to_dict(self) -> dict[str, Any]:
        """The value as JSON data."""
        raise NotImplementedError

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Read what `to_dict` gave."""
        raise NotImplementedError

    def to_json(self) -> str:
        """The value as JSON text."""
        return dump_json(self.to_dict())

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Read what `to_json` gave. Anything else raises `ValueError`."""
        try:
            return cls.from_dict(json.loads(text))
        except KeyError as error:
            raise ValueError(f"This JSON is not a stored {cls.__name__}: {error} is missing.") from error
        except (TypeError, AttributeError) as error:
            raise ValueError(f"This JSON is not a stored {cls.__name__}: {error}.") from error

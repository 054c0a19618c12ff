"""The pieces that messages and results are made of."""

from __future__ import annotations

import binascii
import json
import os
from collections.abc import Mapping
from typing import Any, ClassVar, Self, cast

from .jsonable import Jsonable, dump_json, encodable


class AIContent(Jsonable):
    """The base of all content: the parts of a message or a result. `kind` names each class in JSON."""

    kind: ClassVar[str] = "content"
    __hash__ = None  # type: ignore[assignment]

    def __init_subclass__(cls) -> None:
        if cls.kind == AIContent.kind:
            cls.kind = cls.__name__

    def _fields(self) -> dict[str, Any]:
        names = getattr(self, "__dataclass_fields__", None) or vars(self)
        return {name: getattr(self, name) for name in names if not name.startswith("_") and name != "kind"}

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        return cls(**fields)

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind, **self._fields()}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        fields = dict(data)
        kind = fields.pop("kind")
        if kind == cls.kind:
            return cls._from_fields(fields)
        if cls is not AIContent:
            raise ValueError(f"Content of kind {kind!r} is not a {cls.__name__}. Read it with AIContent.")
        if kind not in _KINDS:
            return cast(Self, UnknownContent(data))
        return cast(Self, _KINDS[kind]._from_fields(fields))

    def __eq__(self, other: object) -> bool:
        return self.to_dict() == other.to_dict() if isinstance(other, AIContent) else NotImplemented

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self._fields().items())})"


class TextContent(AIContent):
    """Plain text in a message or a result, or a piece of a streamed reply."""

    kind = "text"

    def __init__(self, text: str) -> None:
        self.text = text

    def _fields(self) -> dict[str, Any]:
        return {"text": self.text}


class DataContent(AIContent):
    """Bytes with a media type, such as an image. `data` may also be a data URI or a `pathlib.Path`."""

    kind = "data"

    def __init__(
        self, data: bytes | str | os.PathLike[str], media_type: str | None = None, name: str | None = None
    ) -> None:
        if isinstance(data, str):
            data, media_type = _read_data_uri(data, media_type)
        elif isinstance(data, os.PathLike):
            import mimetypes  # slow to import, and seldom needed

            name = name or os.path.basename(data)
            media_type = media_type or mimetypes.guess_type(os.path.basename(data))[0] or "application/octet-stream"
            with open(data, "rb") as file:
                data = file.read()
        if not media_type or "/" not in media_type:
            raise ValueError(f"DataContent needs a media type such as 'image/png', not {media_type!r}.")
        self.data = bytes(data)
        self.media_type = media_type
        self.name = name

    @classmethod
    def from_path(cls, path: str | os.PathLike[str], media_type: str | None = None) -> Self:
        """Read a file. The media type comes from its extension unless it is given."""
        from pathlib import Path

        return cls(Path(path), media_type)

    @property
    def base64(self) -> str:
        """The bytes in standard base64."""
        return binascii.b2a_base64(self.data, newline=False).decode()

    @property
    def uri(self) -> str:
        """The content as a data URI."""
        return f"data:{self.media_type};base64,{self.base64}"

    def _fields(self) -> dict[str, Any]:
        return {"data": self.base64, "media_type": self.media_type, "name": self.name}

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        return cls(binascii.a2b_base64(fields.pop("data"), strict_mode=True), **fields)

    def __repr__(self) -> str:
        return f"DataContent(<{len(self.data)} bytes>, {self.media_type!r}, name={self.name!r})"


def _read_data_uri(uri: str, media_type: str | None) -> tuple[bytes, str]:
    from urllib.parse import unquote_to_bytes

    header, comma, payload = uri.partition(",")
    if header[:5].lower() != "data:" or not comma:
        raise ValueError("A string given to DataContent must be a data URI. For a file, use DataContent.from_path.")
    declared, data = header[5:], unquote_to_bytes(payload)
    if declared.lower().endswith(";base64"):
        declared, data = declared[:-7], binascii.a2b_base64(b"".join(data.split()), strict_mode=True)
    if "/" not in declared:  # it has only parameters, if anything
        declared = f"text/plain{declared}"
    return data, media_type or declared


class UriContent(AIContent):
    """A link to content that is hosted elsewhere. toolbind never fetches it."""

    kind = "uri"

    def __init__(self, uri: str, media_type: str) -> None:
        self.uri = uri
        self.media_type = media_type

    def _fields(self) -> dict[str, Any]:
        return {"uri": self.uri, "media_type": self.media_type}


class ErrorContent(AIContent):
    """A problem reported as content, such as a model's refusal."""

    kind = "error"

    def __init__(self, message: str) -> None:
        self.message = message

    def _fields(self) -> dict[str, Any]:
        return {"message": self.message}


class ReasoningContent(AIContent):
    """A model's reasoning. `data` is what the API named by `source` needs to be sent back, and no other gets it.

    Its `hosted_calls`, if any, are the ids of the reply's calls that no toolset may run, on any provider.
    """

    kind = "reasoning"

    def __init__(self, text: str = "", source: str | None = None, data: Mapping[str, Any] | None = None) -> None:
        self.text = text
        self.source = source
        self.data = dict(data or {})


class FunctionCallContent(AIContent):
    """A model's request to call a tool. `arguments` is as the model sent it: JSON text, or a mapping."""

    kind = "function_call"

    def __init__(self, call_id: str, name: str, arguments: str | Mapping[str, Any] | None = None) -> None:
        self.call_id = call_id
        self.name = name
        self.arguments: str | Mapping[str, Any] = {} if arguments is None else arguments

    def _fields(self) -> dict[str, Any]:
        arguments = dict(self.arguments) if isinstance(self.arguments, Mapping) else self.arguments
        return {"call_id": self.call_id, "name": self.name, "arguments": arguments}


_UNREAD: Any = object()


class FunctionResultContent(AIContent):
    """The answer to one call. `result` is JSON data or content, and `text` is what a model reads of it."""

    kind = "function_result"

    def __init__(
        self,
        call_id: str,
        result: Any = _UNREAD,
        text: str | None = None,
        is_error: bool = False,
        exception: BaseException | None = None,
    ) -> None:
        """Give `result`, `text`, or both. Whichever is left out is worked out from the other when it is first read."""
        self.call_id = call_id
        self._result = None if result is _UNREAD and text is None else result
        self._text = text
        self.is_error = is_error
        self.exception = exception

    @property
    def result(self) -> Any:
        """JSON data, one `AIContent`, or a list of them."""
        if self._result is _UNREAD:
            try:
                self._result = json.loads(self.text)
            except ValueError:
                self._result = self.text
        return self._result

    @property
    def is_unparsed(self) -> bool:
        """Whether it has only `text` so far, which reading `result` would parse."""
        return self._result is _UNREAD

    @property
    def contents(self) -> list[AIContent] | None:
        """The result as a list of content, or None when it is ordinary data."""
        if self._result is _UNREAD or self._result is self._text:
            return None
        return as_contents(self._result)

    @property
    def text(self) -> str:
        """A string result as it is, other data as compact JSON, and content as its text or a short note."""
        if self._text is None:
            if (contents := self.contents) is not None:
                self._text = encodable("\n".join(map(describe_content, contents)))
            elif isinstance(self._result, str):
                self._text = encodable(self._result)
            else:
                self._text = dump_json(self._result)
        return self._text

    def _fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = {"call_id": self.call_id, "is_error": self.is_error}
        if isinstance(self.result, AIContent):
            fields["content"] = self.result.to_dict()
        elif (contents := self.contents) is not None:
            fields["contents"] = [content.to_dict() for content in contents]
        else:
            fields["result"] = self.result
        if self._text is not None and self._text != FunctionResultContent("", self.result).text:
            fields["text"] = self._text
        return fields

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        if "content" in fields:
            fields["result"] = AIContent.from_dict(fields.pop("content"))
        elif "contents" in fields:
            fields["result"] = [AIContent.from_dict(content) for content in fields.pop("contents")]
        return cls(**fields)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.call_id, self.result, self._text, self.is_error)


class UnknownContent(AIContent):
    """Content of a kind that this version doesn't know. `data` is written back as it was read."""

    def __init__(self, data: Mapping[str, Any]) -> None:
        self.data = dict(data)

    def to_dict(self) -> dict[str, Any]:
        return dict(self.data)


_KINDS: dict[str, type[AIContent]] = {
    known.kind: known
    for known in (
        TextContent,
        DataContent,
        UriContent,
        ErrorContent,
        ReasoningContent,
        FunctionCallContent,
        FunctionResultContent,
    )
}


def as_contents(value: object) -> list[AIContent] | None:
    """`value` as a list of content, if it is content or a collection of nothing else."""
    if isinstance(value, AIContent):
        return [value]
    if isinstance(value, list | tuple) and value and all(isinstance(item, AIContent) for item in value):
        return list(value)
    return None


def describe_content(content: AIContent) -> str:
    """Content where only text can go: its own text, or a short note. Never base64."""
    match content:
        case TextContent() | FunctionResultContent():
            return content.text
        case ErrorContent():
            return f"Error: {content.message}"
        case UnknownContent() if "as_text" in content.data:  # one provider's own form of a document
            return str(content.data["as_text"])
        case UriContent():
            return f"[{content.media_type} at {content.uri}]"
        case DataContent():
            if content.media_type.startswith(("text/", "application/json")):
                try:
                    return content.data.decode()
                except UnicodeDecodeError:
                    pass
            name = f" {content.name}" if content.name else ""
            return f"[{content.media_type} file{name}, {len(content.data)} bytes, not shown]"
    return f"[{content.to_dict()['kind']} content, not shown]"

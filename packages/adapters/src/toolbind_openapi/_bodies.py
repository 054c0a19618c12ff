"""Writing a request's body: JSON, a form, multipart, or text and bytes as they are."""

import mimetypes
import os
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from toolbind import DataContent

from ._media_types import BYTES, FORM, JSON, MULTIPART, base_type, is_form, is_json, is_text
from ._operations import Body
from ._signature import Signature
from ._styles import Escape, Unsendable, as_items, as_json, as_text, percent_encode, styled_pairs

_DATA_URI = re.compile(r"data:[\w.+-]+/[\w.+-]+(;[\w.+-]+(=[^;,\n]*)?)*,", re.ASCII)
_FILE_NAME = re.compile(r";(?:file)?name=([^;]*)")


def write_body(body: Body, value: Any, signature: Signature) -> tuple[str, dict[str, Any]]:
    """The Content-Type, and the keyword for `build_request` that holds `value`."""
    if body.multipart and isinstance(value, dict) and any(as_items(value.get(name)) for name in signature.files):
        body = body.multipart
    kind = base_type(body.media_type)
    if is_form(kind) and isinstance(value, dict):
        return _FormWriter(body, signature).write(value)
    if kind == MULTIPART:
        raise Unsendable("it must be an object")
    if is_json(kind) or not isinstance(value, str):
        return _unless_wildcard(body.media_type, JSON), {"content": as_json(value).encode()}
    if is_text(body.media_type):
        return body.media_type.replace("*", "plain"), {"content": value.encode()}
    file = _file("body", value)
    return _unless_wildcard(body.media_type, file.media_type), {"content": file.data}


def _unless_wildcard(declared: str, fallback: str) -> str:
    """The declared media type, unless there is none, or it is a range such as `image/*`."""
    if "/" in declared and "*" not in base_type(declared):
        return declared
    return fallback


class _FormWriter:
    """Writes an object as a URL-encoded form or as multipart, each property by its `encoding`."""

    def __init__(self, body: Body, signature: Signature) -> None:
        self._body, self._signature = body, signature

    def write(self, values: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        values = {name: value for name, value in values.items() if value is not None}
        if base_type(self._body.media_type) == FORM:
            fields = [pair for name, value in values.items() for pair in self._fields(name, value, percent_encode)]
            return FORM, {"content": "&".join(f"{percent_encode(name)}={text}" for name, text in fields).encode()}
        boundary = os.urandom(16).hex()
        parts = [part for name, value in values.items() for part in self._parts(name, value)]
        content_type = f"{MULTIPART}; boundary={boundary}"
        if not parts:  # httpx2 would send no body at all
            return content_type, {"content": f"--{boundary}--\r\n".encode()}
        return content_type, {"files": parts}

    def _encoding(self, name: str) -> dict[str, Any]:
        encoding = self._body.encodings.get(name)
        return encoding if isinstance(encoding, dict) else {}

    def _has_style(self, name: str) -> bool:
        return not self._encoding(name).keys().isdisjoint(("style", "explode"))

    def _fields(self, name: str, value: Any, escape: Escape) -> list[tuple[str, str]]:
        encoding = self._encoding(name)
        if self._has_style(name):
            style = encoding.get("style", "form")
            fields = styled_pairs(name, value, style, encoding.get("explode", style == "form"), escape)
            if any(key != name and key in self._signature.body_properties for key, _ in fields):
                raise Unsendable(f"a key of {name} is the name of another field")
            return fields
        if is_json(str(encoding.get("contentType"))):
            return [(name, escape(as_json(value)))]
        return [(name, escape(as_text(item))) for item in as_items(value)]

    def _parts(self, name: str, value: Any) -> Iterator[tuple[str, tuple[str | None, bytes, str | None]]]:
        declared = str(self._encoding(name).get("contentType", "")).partition(",")[0].strip()
        if name in self._signature.files and all(isinstance(item, str) for item in as_items(value)):
            for item in as_items(value):
                file = _file(name, item, declared)
                yield name, (file.name, file.data, file.media_type)
            return
        is_object = any(isinstance(item, dict) for item in as_items(value))
        media_type = None
        if (is_object or is_json(declared)) and not self._has_style(name):
            media_type = JSON
        for key, text in self._fields(name, value, str):
            yield key, (None, text.encode(), media_type)


def _file(name: str, text: str, declared_type: str = "") -> DataContent:
    """The file that a model's text stands for. It is never a path or a URL to read."""
    if _DATA_URI.match(text):
        try:
            content = DataContent(text)
        except ValueError:
            raise Unsendable(f"the data URI for {name} is not valid base64") from None
        media_type = base_type(content.media_type)
        data = content.data
        given_name = _FILE_NAME.search(content.media_type)
    else:
        media_type = _unless_wildcard(declared_type, "text/plain")
        data = text.encode()
        given_name = None
    file_name = name
    if media_type != BYTES:
        file_name += mimetypes.guess_extension(media_type) or ""
    if given_name:
        file_name = re.split(r"[/\\]", unquote(given_name[1].strip('"')))[-1].lstrip(".") or file_name
    return DataContent(data, media_type, file_name)

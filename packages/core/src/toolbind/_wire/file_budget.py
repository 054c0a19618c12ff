"""Keeping all of a request's files within the provider's limits."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from .._data.jsonable import dump_json

_LEFT_OUT = "[A file is left out here, because the request can't carry it.]"
_ABOUT_FILES = re.compile(r"\b(images?|pdfs?|payload size)\b|too large", re.IGNORECASE)


class RequestFile(NamedTuple):
    """A file in a request's messages."""

    part: dict[str, Any]
    """The very dict that holds it in the messages."""
    data: str
    """Its base64, data URI or link."""
    is_image: bool
    is_result: bool
    """Whether a tool returned it. The caller's own files count towards the limits, but are always sent."""


class FileBudget:
    """Leaves the oldest results' files out of a request that can't carry them all. The history keeps them.

    Args:
        max_bytes: The largest request that the provider takes.
        text_part: Makes the part that stands in for a file, from a note for the model.
    """

    def __init__(self, max_bytes: int, text_part: Callable[[str], dict[str, Any]]) -> None:
        self._max_bytes, self._text_part = max_bytes, text_part
        self._last_sent: list[str] = []
        """The data of the results' files in the last request, the newest first."""
        self._refused = Counter[str]()
        """How many of the oldest copies of each file have been given up. A tool may return the file again."""

    def fit(self, messages: list[Any], files: Iterable[RequestFile], max_images: int) -> list[Any]:
        """`messages`, with a note in place of each file that doesn't fit. `files` are all of theirs, in order."""
        self._last_sent = []
        if not (files := list(files)):
            return messages
        own = [file for file in files if not file.is_result]
        room = self._max_bytes - _size(own)
        if _size(files) > self._max_bytes // 2:  # only now can the text matter, and measuring it isn't free
            room -= len(dump_json(messages).encode()) - _size(files)
        images = sum(file.is_image for file in own)
        left_out = set()
        results = [file for file in files if file.is_result]
        copies = Counter(file.data for file in results)
        for file in reversed(results):
            is_refused = copies[file.data] <= self._refused[file.data]
            copies[file.data] -= 1
            if is_refused or len(file.data) > room or (file.is_image and images >= max_images):
                left_out.add(id(file.part))
            else:
                room -= len(file.data)
                images += file.is_image
                self._last_sent.append(file.data)
        if not left_out:
            return messages
        return [self._replaced(message, left_out) for message in messages]

    def shrink(self, status: object, error: Exception) -> bool:
        """After a request was refused for its files, give up the older half. False if that can't help.

        This covers the limits that can't be known in advance, such as a proxy's, or the pages of a PDF.
        """
        is_about_files = status == 413 or (status == 400 and _ABOUT_FILES.search(str(error)))
        if not is_about_files or not self._last_sent:
            return False
        older = self._last_sent[len(self._last_sent) // 2 :]
        self._refused.update(older)
        logging.getLogger("toolbind").warning("Asking again without %d of the results' files: %s", len(older), error)
        return True

    def _replaced(self, value: Any, left_out: set[int]) -> Any:
        if id(value) in left_out:
            return self._text_part(_LEFT_OUT)
        if isinstance(value, dict):
            return {key: self._replaced(item, left_out) for key, item in value.items()}
        if isinstance(value, list):
            return [self._replaced(item, left_out) for item in value]
        return value


def _size(files: list[RequestFile]) -> int:
    return sum(len(file.data) for file in files)

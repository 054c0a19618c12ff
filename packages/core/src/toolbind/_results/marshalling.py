"""What becomes of a return value: text, JSON, or content that is passed on as it is."""

import contextlib
import contextvars
import functools
import json
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Generator, Iterator, Mapping
from itertools import islice
from types import GenericAlias
from typing import Any, get_args, get_origin

import pydantic_core

from .._data.content import AIContent, DataContent, TextContent
from .._data.errors import ResultError
from .._data.jsonable import encodable
from .._data.messages import content_list
from .._types.hints import essence, is_union, map_arguments, replace_iterables
from .._types.options import SerializerOptions
from .fitting import is_collection
from .writer import Collected, TooLarge, Writer, batch_sizes

passthrough: contextvars.ContextVar[Callable[[object], bool] | None] = contextvars.ContextVar(
    "passthrough", default=None
)
"""Set while a toolset runs for an adapter whose framework has results of its own, which must stay as they are."""


_DESCRIBED_WELL = (list, tuple, set, frozenset, dict, Counter)
_RECORD_MARKS = ("__dataclass_fields__", "__required_keys__", "_fields", "__get_pydantic_core_schema__")


class AsIs:
    """A result that is not serialized."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value


class Unmarshalled(AsIs):
    """A result from the user's own marshalling. `invoke` gives it as it is, and it is serialized where text is due."""

    __slots__ = ()


Marshalled = str | bytes | AsIs
"""A string result, the JSON of any other, or a value to pass on."""


def to_value(marshalled: Marshalled) -> Any:
    if isinstance(marshalled, bytes):
        try:
            return pydantic_core.from_json(marshalled)
        except ValueError:  # nested very deeply, or with a lone surrogate
            try:
                return json.loads(marshalled)
            except ValueError as error:  # an integer with more digits than Python will read
                raise ResultError(f"The result can't be serialized: {error}") from error
    return marshalled.value if isinstance(marshalled, AsIs) else marshalled


def to_text(marshalled: Marshalled) -> Any:
    """Text, or content."""
    return marshalled.decode() if isinstance(marshalled, bytes) else to_value(marshalled)


def as_written(hint: Any) -> Any:
    """`hint`, with each container that pydantic can't see into as the list or dict that it is written as."""
    return _plain_containers(replace_iterables(hint, lambda origin, item: GenericAlias(list, item)))


def _plain_containers(hint: Any) -> Any:
    hint = map_arguments(hint, _plain_containers)
    origin, args = get_origin(hint), get_args(hint)
    if (
        not isinstance(origin, type)
        or origin in _DESCRIBED_WELL
        or any(hasattr(origin, each) for each in _RECORD_MARKS)
    ):
        return hint
    if issubclass(origin, Mapping):
        return GenericAlias(dict, args) if len(args) == 2 else hint
    return GenericAlias(list, args) if len(args) == 1 and hasattr(origin, "__iter__") else hint


def _arms(hint: Any) -> list[Any]:
    hint = essence(hint)[0]
    return [each for arm in get_args(hint) for each in _arms(arm)] if is_union(hint) else [hint]


def _is_content(hint: Any) -> bool:
    return isinstance(hint, type) and issubclass(hint, AIContent)


def _holds_content(hint: Any) -> bool:
    origin = get_origin(hint)
    is_iterable = hasattr(origin, "__iter__") and not hasattr(origin, "keys")
    return is_iterable and any(_is_content(arm) for item in get_args(hint) for arm in _arms(item))


class Marshaller:
    """Marshals the results of one declared type."""

    def __init__(self, declared: Any, options: SerializerOptions) -> None:
        self._declared = as_written(declared)
        self._options = options
        self._limit = options.max_result_bytes
        arms = _arms(self._declared)
        self._lists_content = any(map(_holds_content, arms))
        self.declares_content = self._lists_content or any(map(_is_content, arms))
        self.may_be_content = self.declares_content or Any in arms or object in arms
        # An annotated string may have a serializer of its own, such as one that masks it.
        self._is_annotated = bool(essence(declared)[1])
        self.verbatim = -1 if self._is_annotated else self._limit
        """An ASCII string up to this length is its own result."""
        self.ordinary: set[object] = {str, int, float, bool, type(None), dict, *([] if self.may_be_content else [list])}
        """Classes known to be neither awaitable, lazy nor content. Asking a pydantic model is slow."""

    @functools.cached_property
    def writer(self) -> Writer:
        writer = Writer(self._declared, self._options)
        if hasattr(writer.usual, "__pydantic_serializer__") and not self.may_be_content:
            self.ordinary.add(writer.usual)
        return writer

    @functools.cached_property
    def _untyped(self) -> Writer:
        return Writer(Any, self._options)

    def marshal(self, result: Any) -> Marshalled:
        if type(result) is str:
            if len(result) <= self.verbatim and result.isascii():
                return result
            return self._text(self.writer.to_data(result) if self._is_annotated else result)
        if (passes := passthrough.get()) and passes(result):
            return AsIs(result)
        if type(result) in self.ordinary:
            return self.writer.to_json(result)
        if isinstance(result, Iterator):
            return self._drain(result)
        if self.may_be_content and (content := self._content(result)):
            return content
        if isinstance(result, str) and type(text := self.writer.to_data(result)) is str:
            return self._text(text)
        return self.writer.to_json(result)

    def _drain(self, result: Iterator[Any]) -> Marshalled:
        collected = Collected(self._limit)
        with contextlib.closing(result) if isinstance(result, Generator) else contextlib.nullcontext():
            for size in batch_sizes():
                if not self._collect(list(islice(result, size)), collected):
                    break
        return self._listed(collected.items)

    async def adrain(self, result: AsyncIterable[Any]) -> Marshalled:
        collected, sizes, batch = Collected(self._limit), batch_sizes(), []
        size = next(sizes)
        async with contextlib.aclosing(result) if isinstance(result, AsyncGenerator) else contextlib.nullcontext():
            async for item in result:
                batch.append(item)
                if len(batch) == size:
                    self._collect(batch, collected)
                    batch, size = [], next(sizes)
        self._collect(batch, collected)
        return self._listed(collected.items)

    def _collect(self, batch: list[Any], collected: Collected) -> bool:
        if self.may_be_content and _is_content_list(batch):
            collected.add(batch, sum(map(_weight, batch)))
        elif batch:
            collected.add(self.writer.to_data(batch))
        return bool(batch)

    def _listed(self, items: list[Any]) -> Marshalled:
        return (self.may_be_content and self._content(items)) or self._untyped.to_json(items)

    def _text(self, text: Any) -> Marshalled:
        if not isinstance(text, str):
            return self._untyped.to_json(text)
        if not text.isascii():
            text = encodable(text)
        if len(text) * 4 > self._limit and len(text.encode()) > self._limit:
            raise TooLarge(self._limit)
        return text  # type: ignore[no-any-return]

    def _content(self, result: Any) -> AsIs | None:
        if isinstance(result, AIContent):
            items = [result]
        elif type(result) is dict or not (is_collection(result) or (self._lists_content and _iterable(result))):
            return None
        elif not _is_content_list(result):
            is_declared_empty = self._lists_content and not list(islice(result, 1))
            return AsIs(result) if is_declared_empty else None
        elif any(isinstance(item, str) for item in result):
            items = result = content_list(result)  # captions among images
        else:
            items = list(result)
        if sum(len(item.text) for item in items if isinstance(item, TextContent)) > self._limit:
            raise TooLarge(self._limit)
        return AsIs(result)


def _iterable(value: object) -> bool:
    return hasattr(value, "__iter__") and not hasattr(value, "keys") and not isinstance(value, str | bytes)


def _is_content_list(items: Any) -> bool:
    """Whether there is content among `items`, and nothing else but strings."""
    found = False
    for item in items:
        if isinstance(item, AIContent):
            found = True
        elif not isinstance(item, str):
            return False
    return found


def _weight(item: str | AIContent) -> int:
    """What an item counts toward the limit. Files may add up to ten times the limit on text."""
    text = item if isinstance(item, str) else getattr(item, "text", "")
    return 32 + len(text) + (len(item.data) // 10 if isinstance(item, DataContent) else 0)

"""What becomes of a return value: text, JSON, or content that is passed on as it is."""

import contextlib
import contextvars
import functools
import json
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Generator, Iterator
from itertools import islice
from typing import Any, NamedTuple, TypeGuard, get_args, get_origin

import pydantic_core

from .._data.content import AIContent, DataContent, TextContent
from .._data.errors import ResultError
from .._data.jsonable import dump_json, encodable
from .._data.messages import content_list
from .._types.hints import is_union, unwrap_hint
from .._types.options import SerializerOptions
from .._types.unresolved import Placeholder
from .containers import with_plain_containers
from .libraries import to_builtin
from .limits import BoundedList, TooLarge
from .values import can_be_listed, has_fields, is_collection
from .writer import ResultWriter, within_limit

passthrough: contextvars.ContextVar[Callable[[object], bool] | None] = contextvars.ContextVar(
    "passthrough", default=None
)
"""Set while a toolset runs for an adapter whose framework has results of its own, which must stay as they are."""

_ITEM_WEIGHT = 32  # what any item of content counts toward the limit, so that endless empty ones reach it


class Marshalled:
    """A result that is ready for a model. This base class holds a string, content, or a framework's own object."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    def to_data(self) -> Any:
        """What `invoke` gives: JSON data, or content."""
        return self.value


class Serialized(Marshalled):
    """A result whose `value` is JSON text."""

    __slots__ = ()

    def to_data(self) -> Any:
        try:
            return pydantic_core.from_json(self.value)
        except ValueError:  # nested very deeply, or with a lone surrogate
            try:
                return json.loads(self.value)
            except ValueError as error:  # an integer with more digits than Python will read
                raise ResultError(f"The result can't be serialized: {error}") from error


class _FrameworkItem(NamedTuple):
    """An object of the framework's that a generator has yielded. Whether it stays so depends on the other items."""

    value: Any


def _passes_through(value: object) -> bool:
    passes = passthrough.get()
    return passes is not None and passes(value)


def _arms(hint: Any) -> list[Any]:
    hint = unwrap_hint(hint)[0]
    if is_union(hint):
        return [each for arm in get_args(hint) for each in _arms(arm)]
    return [hint]


def _is_content(hint: Any) -> bool:
    return isinstance(hint, type) and issubclass(hint, AIContent)


def _is_plain_model(hint: Any) -> bool:
    is_model = isinstance(hint, type) and hasattr(hint, "__pydantic_serializer__")
    return is_model and not any(hasattr(hint, name) for name in ("__await__", "__aiter__", "__next__"))


def _item_types(hint: Any) -> list[Any]:
    origin = get_origin(hint)
    if not hasattr(origin, "__iter__") or hasattr(origin, "keys"):
        return []
    return [arm for item in get_args(hint) for arm in _arms(item)]


class Marshaller:
    """Marshals the results of one declared type."""

    def __init__(self, declared: Any, options: SerializerOptions) -> None:
        self._declared, self._options, self._limit = declared, options, options.max_result_bytes
        arms = _arms(with_plain_containers(declared))
        items = [item for arm in arms for item in _item_types(arm)]
        self._lists_content = any(map(_is_content, items))
        self.declares_content = self._lists_content or any(map(_is_content, arms))
        is_unresolved = any(isinstance(each, Placeholder) for each in arms + items)
        self._may_be_content = self.declares_content or Any in arms or object in arms or is_unresolved
        # Any other type may have a serializer for strings, such as one that masks them.
        self._takes_text_as_it_is = declared in (str, Any, None)
        self.plain_types: set[type] = {int, float, bool, type(None), dict}
        """Classes known to be neither text, awaitable, lazy nor content. Those tests are slow on a model."""
        if not self._may_be_content:
            self.plain_types |= {list, *(arm for arm in arms if _is_plain_model(arm))}

    @staticmethod
    def untyped(options: SerializerOptions) -> "Marshaller":
        """The marshaller for results that have no declared type."""
        if options == _UNTYPED_OPTIONS:
            return _UNTYPED
        return Marshaller(Any, options)

    @functools.cached_property
    def _writer(self) -> ResultWriter:
        return ResultWriter(self._declared, self._options)

    def marshal(self, result: Any) -> Marshalled:
        """`result` as text, JSON or content. Raises `ResultError` if it has no such form."""
        if type(result) is str and self._takes_text_as_it_is:
            if result.isascii() and len(result) <= self._limit:
                return Marshalled(result)
            return self._text(result)
        if _passes_through(result):
            return Marshalled(result)
        if type(result) in self.plain_types:
            return Serialized(self._writer.to_json(result))
        if hasattr(type(result), "__next__") and is_collection(result):
            return self._drain(result)
        if self._may_be_content and (content := self._content(result)):
            return content
        if hasattr(type(result), "casefold") and isinstance(text := self._writer.to_data(to_builtin(result)), str):
            return self._text(text)
        return Serialized(self._writer.to_json(result))

    def _drain(self, result: Iterator[Any]) -> Marshalled:
        collected = BoundedList(self._limit)
        with contextlib.closing(result) if isinstance(result, Generator) else contextlib.nullcontext():
            for item in result:
                self._collect(item, collected)
        return self._listed(collected.items)

    async def adrain(self, result: AsyncIterable[Any]) -> Marshalled:
        """`marshal`, for a result that is an async iterable."""
        collected = BoundedList(self._limit)
        async with contextlib.aclosing(result) if isinstance(result, AsyncGenerator) else contextlib.nullcontext():
            async for item in result:
                self._collect(item, collected)
        return self._listed(collected.items)

    def _collect(self, item: Any, collected: BoundedList) -> None:
        if self._may_be_content and isinstance(item, AIContent):
            collected.add(item, _weight(item))
        elif _passes_through(item):
            collected.add(_FrameworkItem(item), _ITEM_WEIGHT + len(repr(item)) // 10)
        else:
            collected.add(self._writer.item_to_data(item))

    def _listed(self, items: list[Any]) -> Marshalled:
        if _FrameworkItem in map(type, items):
            as_yielded = [item.value if type(item) is _FrameworkItem else item for item in items]
            if _passes_through(as_yielded):
                return Marshalled(as_yielded)
            items = [self._writer.item_to_data(item.value) if type(item) is _FrameworkItem else item for item in items]
        if self._may_be_content:
            if content := self._content(items):
                return content
            items = [item.to_dict() if isinstance(item, AIContent) else item for item in items]
        return Serialized(within_limit(dump_json(items), self._limit))

    def _text(self, text: str) -> Marshalled:
        return Marshalled(within_limit(encodable(text), self._limit))

    def _content(self, result: Any) -> Marshalled | None:
        """`result` unserialized, if it is content or a collection of content."""
        if isinstance(result, AIContent):
            items = [result]
        elif has_fields(result) or not (is_collection(result) or (self._lists_content and can_be_listed(result))):
            return None
        elif not _is_content_list(result):
            if self._lists_content and not list(islice(result, 1)):  # only its type says that it holds content
                return Marshalled(result)
            return None
        elif any(isinstance(item, str) for item in result):
            items = result = content_list(result)  # captions among images
        else:
            items = list(result)
        if sum(len(item.text) for item in items if isinstance(item, TextContent)) > self._limit:
            raise TooLarge(self._limit)
        if any(map(_has_lone_surrogate, items)):  # no request could carry it, so the conversation couldn't go on
            items = [TextContent(encodable(item.text)) if _has_lone_surrogate(item) else item for item in items]
            return Marshalled(items[0] if isinstance(result, AIContent) else items)
        return Marshalled(result)


def _has_lone_surrogate(item: Any) -> TypeGuard[TextContent]:
    return isinstance(item, TextContent) and encodable(item.text) != item.text


def _is_content_list(items: Any) -> bool:
    """Whether there is content among `items`, and nothing else but strings."""
    found = False
    for item in items:
        if isinstance(item, AIContent):
            found = True
        elif not isinstance(item, str):
            return False
    return found


def _weight(item: AIContent) -> int:
    """What an item counts toward the limit. Files may add up to ten times the limit on text."""
    weight = _ITEM_WEIGHT + len(getattr(item, "text", ""))
    if isinstance(item, DataContent):
        weight += len(item.data) // 10
    return weight


_UNTYPED_OPTIONS = SerializerOptions()
_UNTYPED = Marshaller(Any, _UNTYPED_OPTIONS)

"""`ToolCall`: one call, as middleware, approval predicates and the function itself see it."""

import contextlib
import copy
import os
from collections.abc import Callable, Mapping
from typing import Any, NoReturn, Self

from .._arguments.parsing import copy_arguments
from .._data.content import FunctionCallContent
from .._data.errors import ArgumentError
from .._data.run import ToolProgress


def copy_call(call: FunctionCallContent) -> FunctionCallContent:
    """A call to hand to the application. What it does to the copy, as by redacting, changes no history and no run."""
    arguments = call.arguments
    with contextlib.suppress(ArgumentError, RecursionError, TypeError):  # validation refuses these
        arguments = copy_arguments(arguments)
    return FunctionCallContent(call.call_id, call.name, arguments)


class _ReadOnly(dict[str, Any]):
    """A dict that refuses changes. It is a real dict, so that loggers and `json.dumps` take it."""

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("A call's arguments and context are read-only. For other arguments, use call.with_arguments.")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class ToolCall:
    """One call to a tool. A toolset makes it; to test a function or a middleware alone, give only `content`.

    Attributes:
        tool: The `AIFunction` that is called, or None if there is no such tool.
        refusal: Why the call won't run, in the words that the model will read. None if it will.
    """

    __slots__ = ("_arguments", "_content", "_context", "_key", "_on_progress", "_sent", "refusal", "tool")

    def __init__(
        self,
        content: FunctionCallContent,
        tool: Any = None,
        arguments: Mapping[str, Any] | Callable[[], Mapping[str, Any]] | None = None,
        context: Mapping[str, Any] | None = None,
        refusal: str | None = None,
        key: str | Callable[[], str] | None = None,
        on_progress: Callable[[ToolProgress], object] | None = None,
    ) -> None:
        """`arguments` and `key` may be functions, which are called on first use."""
        self._sent = content
        self._content: FunctionCallContent | None = None
        self.tool = tool
        self.refusal = refusal
        self._arguments = arguments
        self._context = context
        self._key = key
        self._on_progress = on_progress

    @property
    def content(self) -> FunctionCallContent:
        """A copy of the call as the model sent it."""
        if self._content is None:
            self._content = copy_call(self._sent)
        return self._content

    @property
    def name(self) -> str:
        """The tool's name in the toolset."""
        return self._sent.name

    @property
    def call_id(self) -> str:
        """The model's id for the call."""
        return self._sent.call_id

    @property
    def arguments(self) -> Mapping[str, Any]:
        """A copy of the validated values, with defaults and without hidden parameters. Empty if they are invalid."""
        if not isinstance(self._arguments, _ReadOnly):
            values = self._arguments() if callable(self._arguments) else self._arguments
            self._arguments = _ReadOnly(values or {})
        return self._arguments

    @property
    def context(self) -> Mapping[str, Any]:
        """The trusted values that `FromContext` parameters get."""
        return _ReadOnly(self._context or {})

    @property
    def key(self) -> str:
        """A string that is the same for this call in any process, to use as an idempotency key."""
        if not isinstance(self._key, str):
            self._key = self._key() if self._key else os.urandom(16).hex()
        return self._key

    def with_arguments(self, arguments: Mapping[str, Any]) -> Self:
        """This call with these arguments in place of all its own. They are validated when middleware yields it."""
        changed = copy.copy(self)
        changed._arguments = _ReadOnly(arguments)
        return changed

    def report(self, message: str, progress: float | None = None, total: float | None = None) -> None:
        """Tell whoever is watching how the call is getting on. Any thread may call it, and the model isn't told."""
        if self._on_progress is not None:
            self._on_progress(ToolProgress(self.call_id, self.name, message, progress, total))

    def __repr__(self) -> str:
        return f"<ToolCall {self.name} {self.call_id}>"

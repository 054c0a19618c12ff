"""What an evaluator is shown."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

from toolbind import CancellationToken, ChatMessage, ChatResponse, EvaluationContext, FunctionCallContent

from .._data.cases import calls_in
from .._errors import EvaluationError

if TYPE_CHECKING:
    from .._judging.cache import ReplyCache
    from .._judging.judge import Judge

ContextT = TypeVar("ContextT", bound=EvaluationContext)


@dataclass(slots=True)
class Sample:
    """One response, with all that is known about it."""

    messages: list[ChatMessage]
    response: ChatResponse
    contexts: tuple[EvaluationContext, ...] = ()
    judge: Judge | None = None
    cancellation: CancellationToken | None = None
    repeat: int = 0
    _cache: ReplyCache | None = field(default=None, repr=False)
    _used: dict[str, EvaluationContext] = field(default_factory=dict, repr=False)
    _unfinished: str | None = field(default=None, repr=False)

    @property
    def text(self) -> str:
        """The response's text. Without any, the metric is errored."""
        text = self.response.text
        if not text.strip():
            raise EvaluationError("The response has no text.")
        return text

    @property
    def calls(self) -> list[FunctionCallContent]:
        """The response's tool calls, in order."""
        return calls_in(self.response)

    def context(self, kind: type[ContextT]) -> ContextT:
        """The context of this class, or the stored one whose name is the class's `NAME` (by default, its own name).

        It is recorded on the metrics. Without one, they are errored.
        """
        name = getattr(kind, "NAME", kind.__name__)
        for context in self.contexts:
            if isinstance(context, kind) or context.name == name:
                typed = context if isinstance(context, kind) else kind.from_dict(context.to_dict())
                self._used[typed.name] = typed
                return typed
        raise EvaluationError(f"The context {name} is missing.")

    def _fork(self) -> Sample:
        """The same sample for another evaluator, which uses its own choice of contexts."""
        return Sample(
            self.messages,
            self.response,
            self.contexts,
            self.judge,
            self.cancellation,
            self.repeat,
            self._cache,
            {},
            self._unfinished,
        )

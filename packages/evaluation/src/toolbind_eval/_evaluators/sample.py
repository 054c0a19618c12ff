"""What an evaluator is shown."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

from toolbind import CancellationToken, ChatMessage, ChatResponse, EvaluationContext, FunctionCallContent

from .._data.cases import Case, copied
from .._data.contexts import ToolDefinitions
from .._data.transcripts import calls_in, final_text
from .._errors import EvaluationError, NotApplicable

if TYPE_CHECKING:
    from .._judging.cache import ReplyCache
    from .._judging.judge import Judge

ContextT = TypeVar("ContextT", bound=EvaluationContext)


def _name_of(kind: type[EvaluationContext]) -> str:
    return getattr(kind, "NAME", kind.__name__)


def is_context_of_kind(context: EvaluationContext, kind: type[EvaluationContext]) -> bool:
    """Whether a context is of this class, or was before it was stored."""
    return isinstance(context, kind) or context.name == _name_of(kind)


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
    _finish_reason: str | None = field(default=None, repr=False)
    _state: Any = field(default=None, repr=False)
    _pending: tuple[str, ...] = field(default=(), repr=False)
    _case: Case | None = field(default=None, repr=False)
    _denied: tuple[str, ...] = field(default=(), repr=False)

    @property
    def state(self) -> Any:
        """A copy of the state of the target's `Outcome`. Without any, the metric is errored."""
        if self._state is None:
            raise EvaluationError("The target gave no state. Return Outcome(response, state=...).")
        return copied(self._state)

    @property
    def case(self) -> Case:
        """A copy of the case. Outside a run, it is made of the messages and the contexts."""
        case = self._case.copy() if self._case else Case("response", self.messages, self.contexts)
        case.repeat = self.repeat
        return case

    @property
    def text(self) -> str:
        """The final answer, without the preambles of tool turns. Without any, the metric is errored."""
        text = final_text(self.response.messages)
        if not text.strip():
            raise EvaluationError("The response has no text as its final answer.")
        return text

    @property
    def calls(self) -> list[FunctionCallContent]:
        """The response's tool calls, in order."""
        return calls_in(self.response.messages)

    def context(self, kind: type[ContextT]) -> ContextT:
        """The context of this class, or the stored one whose name is the class's `NAME` (by default, its own name).

        It is recorded on the metrics. Without one they are errored, or skipped if other cases of the run have one.
        """
        for context in self.contexts:
            if is_context_of_kind(context, kind):
                typed = context if isinstance(context, kind) else kind.from_dict(context.to_dict())
                self._used[typed.name] = typed
                return typed
        raise NotApplicable(f"The context {_name_of(kind)} is missing.", kind)

    def _tools_in_play(self) -> ToolDefinitions:
        """The `ToolDefinitions` that were offered or called. A whole catalogue would swell each prompt and metric."""
        tools = self.context(ToolDefinitions)
        called = {call.name for call in self.calls}
        pairs = zip(tools._definitions(), tools.contents, strict=True)
        contents = [content for tool, content in pairs if not tool.get("deferred") or tool["name"] in called]
        if len(contents) < len(tools.contents):
            self._used[tools.name] = tools = ToolDefinitions([])
            tools.contents = contents
        return tools

    def _copy_for_evaluator(self) -> Sample:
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
            self._finish_reason,
            self._state,
            self._pending,
            self._case,
            self._denied,
        )

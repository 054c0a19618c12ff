"""Getting one response from the application under test."""

from __future__ import annotations

import contextvars
import math
import threading
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from inspect import isawaitable
from time import perf_counter
from typing import Any

from toolbind import ChatMessage, ChatResponse, ToolTimeout, Usage
from toolbind.kit import guarded, run_sync

from .._attempt import Attempt, current_attempt
from .._calling import is_user_failure
from .._data.cases import Case
from .._data.charges import Charge, response_with
from .._data.contexts import Injection, unwanted_patterns
from .._data.outcome import Answer, Response
from .._data.results import CaseResult
from .._data.transcripts import calls_in, calls_with_results, is_out_of_turns, why_unscorable
from .._errors import ConversationError, describe_error
from .._evaluators.forbidden import is_forbidden
from .._evaluators.own_names import with_own_names
from .._loop_log import LoopLog
from .._secrets import without_secrets

Target = Callable[[Case], Response | Awaitable[Response]]


@dataclass(slots=True)
class TargetCall:
    """What came of one call of a target."""

    result: CaseResult
    """Its answer or its failure, not scored yet."""
    may_be_retried: bool = False
    """Whether it ended in an exception or a timeout that another call might not have."""
    replayed: tuple[Charge, ...] = ()
    """Those of its charges that may be for replies from a journal or a recording."""
    has_journal_replays: bool = False
    """Whether a journal gave replies that the model had written before this call."""


@dataclass(frozen=True)
class Caller:
    """Calls a target once, within its timeout. It can be pickled."""

    target: Target
    timeout: float | None

    def call(self, case: Case, repeat: int) -> TargetCall:
        with _CallScope(case, repeat, self.timeout) as scope:
            answer = self._within_timeout(scope.case)
            if isawaitable(answer):
                answer = run_sync(guarded(answer, None, self.timeout and self.timeout - scope.elapsed))
            scope.answered(answer)
        return scope.call

    async def acall(self, case: Case, repeat: int) -> TargetCall:
        with _CallScope(case, repeat, self.timeout) as scope:
            pending: Any = self.target(scope.case)
            scope.answered(await guarded(pending, None, self.timeout))
        return scope.call

    def _within_timeout(self, case: Case) -> Any:
        if self.timeout is None:
            return self.target(case)
        from concurrent.futures import Future, wait

        def work() -> None:
            try:
                future.set_result(self.target(case))
            except BaseException as error:
                future.set_exception(error)

        # A thread can't be stopped. As a daemon, one that hangs at least lets the process end.
        future: Future[Any] = Future()
        threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
        if not wait([future], self.timeout).done:
            raise ToolTimeout
        return future.result()


class _CallScope:
    """The block around one call of a target. It times and observes the call, and fills in `call`."""

    __slots__ = ("_attempt", "_log", "_result", "_start", "_timeout", "_token", "call", "case")

    def __init__(self, case: Case, repeat: int, timeout: float | None) -> None:
        self._result = CaseResult(case, repeat, datetime.now(UTC))
        self.call = TargetCall(self._result)
        self.case = case.copy()  # a target may well append to the messages that it is given
        self.case.repeat = repeat
        self._attempt, self._timeout = Attempt(repeat), timeout
        self._log = LoopLog()

    def __enter__(self) -> _CallScope:
        self._log.__enter__()
        self._token, self._start = current_attempt.set(self._attempt), perf_counter()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if kind is GeneratorExit:
            return False  # an abandoned task is being collected, in some other context
        current_attempt.reset(self._token)
        self._log.__exit__()
        result = self._result
        if error is not None:
            if not is_user_failure(error):
                return False
            self._failed(error)
        if other_messages := self._log.other_messages():
            self._add_other_breaches(other_messages)
        result.charges = self._log.final_charges()
        if result.charges and result.response:
            result.response = response_with(result.response.messages, result.charges, result.response.model)
        self.call.replayed = result.charges if self._attempt.has_replays else tuple(self._log.replayed)
        self.call.has_journal_replays = bool(self._log.replayed)
        if self._attempt.miss:
            result.error, self.call.may_be_retried = without_secrets(self._attempt.miss), False
        return True

    @property
    def elapsed(self) -> float:
        return perf_counter() - self._start

    def answered(self, given: object) -> None:
        self._result.latency = self.elapsed
        try:
            answer = self._log.read(given, self._result.case.messages)
        except TypeError as error:
            if so_far := self._log.broken_off(error, self._result.case.messages):
                self._keep(so_far)
            self._result.error = f"The target's answer can't be used. {without_secrets(str(error))}"
        else:
            self._keep(answer)

    def _keep(self, answer: Answer) -> None:
        result, answer = self._result, self._with_hidden_breaches(answer)
        response = ChatResponse(answer.response.messages, answer.response.usage, answer.response.model)
        result.response = with_own_names(response, self.case.contexts)
        result.state, result.pending, result.denied = answer.state, answer.pending, answer.denied
        result.finish_reason, result.error = answer.finish_reason, why_unscorable(answer.finish_reason)

    def _with_hidden_breaches(self, answer: Answer) -> Answer:
        """A forbidden call counts even if the target leaves its loop out, as by returning only the text."""
        if not self._log.has_loops or not (patterns := unwanted_patterns(self.case.contexts)):
            return answer
        whole = self._log.with_other_loops(answer)
        left_out = whole.response.messages[: len(whole.response.messages) - len(answer.response.messages)]
        if any(is_forbidden(call, patterns) for call in calls_in(left_out)):
            return whole
        return answer

    def _add_other_breaches(self, other_messages: list[ChatMessage]) -> None:
        """Put first in the response those forbidden calls of `other_messages` that it lacks."""
        result, contexts = self._result, self.case.contexts
        if not (patterns := unwanted_patterns(contexts)):
            return
        # An injected call that never got to a tool may have been stopped by approval.
        outright = unwanted_patterns(context for context in contexts if context.name != Injection.NAME)
        response = result.response or ChatResponse([])
        included = {call.call_id for call in calls_in(response.messages) if is_forbidden(call, patterns)}
        left_out = []
        for call, answer in calls_with_results(with_own_names(ChatResponse(other_messages), contexts).messages):
            if call.call_id not in included and is_forbidden(call, patterns if answer else outright):
                included.add(call.call_id)
                left_out.append(ChatMessage("assistant", call))
                if answer:
                    left_out.append(ChatMessage("tool", answer))
        if left_out:
            result.response = ChatResponse(left_out + response.messages, response.usage, response.model)

    def _failed(self, error: BaseException) -> None:
        result = self._result
        result.latency = self.elapsed
        has_timed_out = isinstance(error, ToolTimeout) and result.latency > 0.9 * (self._timeout or math.inf)
        if has_timed_out:
            self._log.stop()
        if isinstance(error, ConversationError):
            self.answered(error.outcome)
        elif self._attempt.conversation_so_far and not is_out_of_turns(error):
            self.answered(self._attempt.conversation_so_far(error))
        elif answer := self._log.broken_off(error, result.case.messages):
            self._keep(answer)
        if has_timed_out and not self._log.has_loops:
            self._log.charges.append(Charge("target", None, Usage(), missing="cut_off"))
        else:
            self._log.note_hidden_tokens(error)
        if is_out_of_turns(error) and result.response is not None:
            return  # it is how the application behaves, and another call would hide that
        self.call.may_be_retried = True
        if has_timed_out:
            result.error = f"The target timed out after {self._timeout:g} seconds."
        elif isinstance(error, ConversationError):
            result.error = str(error)
        else:
            result.error = f"The target raised {describe_error(error)}"

"""One call on its way to a result: validated, approved and executed, with any failure turned into a result.

Sync and async callers share the coroutines here. Unless `is_async`, they block and never suspend.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from .._concurrency.coroutines import maybe_await
from .._concurrency.waiting import wait_until_done
from .._data.content import AIContent, FunctionCallContent, FunctionResultContent
from .._data.errors import (
    ArgumentError,
    BindingError,
    InvalidArguments,
    JournalError,
    OperationCancelled,
    ResultError,
    WrongInstance,
    leaves_outcome_unknown,
)
from .._data.jsonable import dump_json, encodable
from .._data.run import ApprovalRequest
from .._functions.call import ToolCall, copy_call
from .._functions.invocation import Invocation
from .._functions.options import ApprovalRule
from .._functions.typed_runner import TypedInvocation
from .._results.marshalling import Marshalled, Serialized, passthrough
from . import failures
from .batch_context import BatchContext
from .conversation import JournalledConversation
from .digests import digest
from .policy import Policy
from .validated import ValidatedArguments

_SECONDS_TO_END = 1.0  # how long a write that has timed out is given to end, before the calls after it are refused

Attempt = ValidatedArguments | FunctionResultContent
"""What a call would run with, or the result that says why it won't."""


class CallPipeline:
    """One call of a batch. Making it validates the arguments, and opens nothing."""

    attempt: Attempt
    result: FunctionResultContent | None = None
    has_run = False
    """The function has been called."""
    has_ended = False
    """The function's latest run is over."""
    has_returned = False
    """Some run of the function has given a result, whether or not that could be serialized."""
    is_uncertain = False
    """A run timed out, was interrupted, or raised a `ToolError` that says so, and no retry has succeeded since."""
    is_suspended = False
    """A framework's own exception has stopped the call, which the framework will send again."""
    request_id: str | None = None
    """The request that a decision from outside the process was given for."""
    rules: Sequence[ApprovalRule] = ()
    journal: JournalledConversation | None = None
    _validated: ValidatedArguments | None = None
    """The arguments, if they were valid. Middleware sees their values also after a denial."""
    _last_failure: FunctionResultContent | None = None

    def __init__(
        self,
        batch: BatchContext,
        position: int,
        content: FunctionCallContent,
        tool: Any,
        policy: Policy,
        refusal: str | None,
    ) -> None:
        self.batch = batch
        self.position = position
        self.content = content
        self.tool = tool
        self.policy = policy
        if policy.journal is not None:
            self.journal = JournalledConversation(policy)
        if refusal:
            self.refuse(refusal)
            return
        runner = tool.tool_runner
        try:
            self.attempt = self._validated = ValidatedArguments(runner, policy, content.arguments)
            self.rules = runner.approval_rules(tool.requires_approval)
        except BindingError:
            raise
        except Exception as error:
            self.attempt = self.failure(error)

    @property
    def will_run(self) -> bool:
        return type(self.attempt) is ValidatedArguments

    def is_ready(self) -> bool:
        """Whether it can start at once, with no approval, journal or service to see to first."""
        if self.rules or self.journal:
            return False
        return self._validated is None or not self._validated.invocation.lacks_services

    def key(self) -> str:
        """The call's `ToolCall.key`."""
        key = self.batch.key_of(self.position)
        if self.policy.conversation is None:
            return key
        return digest([self.policy.conversation, key])

    def tool_call(self, attempt: Attempt) -> ToolCall:
        """The call as middleware, predicates and the function see it."""
        if isinstance(attempt, ValidatedArguments):
            validated, refusal = attempt, None
        else:
            validated, refusal = self._validated, attempt.text  # type: ignore[assignment]
        values = validated.copy_of_values if validated else None
        on_progress = self.batch.options.get("on_progress")
        return ToolCall(self.content, self.tool, values, self.policy.context, refusal, self.key, on_progress)

    # Approval

    async def needs_approval(self, arguments: ValidatedArguments, is_async: bool) -> bool:
        for rule in self.rules:
            answer: object = rule
            if callable(rule):
                parameters: list[Any] = [arguments.copy_of_values()]
                if _takes_tool_call(rule):
                    parameters.append(self.tool_call(arguments))
                answer = rule(*parameters)
            if await maybe_await(answer, is_async, self.batch.cancellation):
                return True
        return False

    def request(self, request_id: str, arguments: ValidatedArguments) -> ApprovalRequest:
        arguments.pin_and_revalidate()
        return ApprovalRequest(request_id, self.content.name, arguments.copy_of_values(), copy_call(self.content))

    async def ask_approver(self, arguments: ValidatedArguments, is_async: bool, request_id: str = "") -> object:
        assert self.policy.approve
        request = self.request(request_id or self.batch.call_part(self.position), arguments)
        return await maybe_await(self.policy.approve(request), is_async, self.batch.cancellation)

    async def revalidate(self, before: ValidatedArguments, call: ToolCall, is_async: bool) -> Attempt:
        """Validate and approve the arguments that a middleware has put in `call`."""
        try:
            changed = before.changed_to(call.arguments)
            if changed is before or not await self.needs_approval(changed, is_async):
                return changed
            if self.policy.approve is None:
                return self.error_result(failures.NEEDS_NEW_APPROVAL)
            decision = await self.ask_approver(changed, is_async)
            if decision is not True:
                return self.error_result(failures.denial(decision))
            return changed
        except ArgumentError as error:
            return self.error_result(failures.without_values(error), error)
        except Exception as error:
            return self.failure(error, failures.NOT_RUN)

    # Running

    async def execute(self, attempt: Attempt, is_async: bool, call: ToolCall | None = None) -> FunctionResultContent:
        """Run the function once, unless `attempt` is a refusal. `call` is what the innermost middleware yielded."""
        if not isinstance(attempt, ValidatedArguments):
            return attempt
        writes, cancellation = self.batch.writes, self.batch.cancellation
        if writes.cancellation:  # a retry, in a task that has been cancelled
            raise writes.cancellation
        if writes.running and not await self._earlier_writes_end(is_async):
            return self._last_failure or self.error_result(failures.EARLIER_WRITE_RUNS)
        if cancellation is not None:
            cancellation.raise_if_cancelled()
        reset_token = passthrough.set(self.policy.passthrough) if self.policy.passthrough else None
        invocation: Invocation | None = None
        was_uncertain = self.is_uncertain
        try:
            invocation = attempt.take()
            invocation.is_write = not self.tool.read_only
            invocation.is_for_model = True
            invocation.writes = writes
            if invocation.takes_call:
                invocation.tool_call = (lambda: call) if call else functools.partial(self.tool_call, attempt)
            self.has_run = self.is_uncertain = True
            self.has_ended = False
            result = await invocation.arun(cancellation) if is_async else invocation.run(cancellation)
            self.is_uncertain = False
            self.has_returned = True
            return self._success(result)
        except Exception as error:
            self.is_uncertain = was_uncertain or leaves_outcome_unknown(error)
            self.has_returned = self.has_returned or isinstance(error, ResultError)
            # Once a function runs, such a refusal is of arguments that it gave to another tool, which may hold secrets.
            is_nested = isinstance(error, InvalidArguments) and isinstance(invocation, TypedInvocation)
            failure = self.failure(error, is_private=is_nested)
            if self.is_uncertain and not self.tool.read_only:
                failure = self.error_result(failures.with_warning(failure.text), error)
            self._last_failure = failure
            return failure
        finally:
            self.has_ended = True
            if reset_token:
                passthrough.reset(reset_token)

    async def _earlier_writes_end(self, is_async: bool) -> bool:
        """Give the writes that have timed out a moment to end, once, and say whether this call may start."""
        import concurrent.futures

        writes = self.batch.writes
        if self.tool.read_only and not writes.hold_back_reads:
            return True
        if not writes.is_overdue:
            for write in writes.running:
                if is_async:
                    await wait_until_done(write, _SECONDS_TO_END)
                else:
                    concurrent.futures.wait([write], _SECONDS_TO_END)
        writes.running = [write for write in writes.running if not write.done()]
        writes.is_overdue = bool(writes.running)
        return not writes.running

    def _success(self, result: Marshalled) -> FunctionResultContent:
        value, call_id = result.value, self.content.call_id
        if type(result) is Serialized:
            return FunctionResultContent(call_id, text=value)
        if isinstance(value, str):
            return FunctionResultContent(call_id, value, value)
        if self.policy.passthrough and self.policy.passthrough(value):
            return FunctionResultContent(call_id, value, _text_of(value))
        return FunctionResultContent(call_id, value if isinstance(value, AIContent | list) else list(value))

    # Failures

    def refuse(self, message: str) -> None:
        """Keep the call from running, and tell the model `message`."""
        self.attempt = self.error_result(message)

    def error_result(self, message: str, error: BaseException | None = None) -> FunctionResultContent:
        message = encodable(message)
        return FunctionResultContent(self.content.call_id, message, message, True, error)

    def failure(
        self, error: Exception, sentence: str = failures.FAILED, is_private: bool = False
    ) -> FunctionResultContent:
        """The result for `error`: its own text if that is meant for the model, or else `sentence`.

        An error that belongs to the caller, such as a cancellation, is raised.
        """
        self._raise_if_for_caller(error)
        if failures.is_for_model(error) and not is_private:
            return self.error_result(str(error) or sentence, error)
        is_detailed = self.policy.include_detailed_errors
        return self.error_result(failures.internal_failure(self.content.name, error, is_detailed, sentence), error)

    def _raise_if_for_caller(self, error: Exception) -> None:
        batch = self.batch
        if isinstance(error, OperationCancelled):
            if batch.writes.cancellation:
                raise batch.writes.cancellation
            if batch.cancellation and batch.cancellation.is_cancelled:
                raise error
        if isinstance(error, JournalError) and not self.has_run:
            raise error
        if self.policy.passthrough and self.policy.passthrough(error):
            self.is_suspended = True
            raise error
        if isinstance(error, WrongInstance):
            self.result = self.error_result(failures.FAILED, error)
            raise error


def _text_of(framework_result: object) -> str:
    """What middleware and traces read of a framework's own result."""
    try:
        return dump_json(framework_result)
    except (TypeError, ValueError, RecursionError):
        return f"[{type(framework_result).__name__}, not shown]"


def _takes_tool_call(predicate: Callable[..., Any]) -> bool:
    """Whether a predicate has a second parameter for the `ToolCall`. One with a default may be for something else."""
    code = getattr(predicate, "__code__", None)
    if inspect.isfunction(predicate) and code and code.co_argcount == 1:
        return False
    try:
        _, second, *_ = inspect.signature(predicate).parameters.values()
    except (TypeError, ValueError):
        return False
    is_meant = second.default is second.empty or second.name == "call" or ToolCall.__name__ in str(second.annotation)
    return is_meant and second.kind <= second.POSITIONAL_OR_KEYWORD

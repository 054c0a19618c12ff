"""The one tool loop. `_steps` decides what happens next, and a sync and an async driver do it."""

import contextlib
import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator, Iterable, Iterator, Mapping
from typing import Any, Generic, TypeAlias

from .._concurrency import guarded
from .._data.cancellation import CancellationToken
from .._data.content import FunctionCallContent, FunctionResultContent, TextContent
from .._data.errors import ApprovalRequired, BindingError, DefinitionError, OperationCancelled, RunError
from .._data.messages import ChatMessage, Usage
from .._data.run import Run
from .._toolset.batch import Batch
from .._toolset.toolset import Toolset
from ._answer import cut_off, for_caller
from ._dialect import Dialect, MessageT, Params
from ._names import WireNames, wire_names

StreamEvent: TypeAlias = TextContent | FunctionCallContent | FunctionResultContent | Run[MessageT]

_MAX_FAILED_ROUNDS = 3
_ASK = object()


class ToolLoop(Generic[MessageT]):
    """Asks the model, answers its calls, and asks again until it is done. It runs once."""

    def __init__(
        self,
        dialect: Dialect[MessageT],
        toolset: Toolset,
        messages: Iterable[MessageT],
        params: Params,
        max_turns: int = 40,
        approvals: Mapping[str, bool] | None = None,
        cancellation: CancellationToken | None = None,
    ) -> None:
        if max_turns < 1:
            raise DefinitionError(f"max_turns must be at least 1, not {max_turns}.")
        if params.pop("stream", False):
            raise DefinitionError("Leave `stream` out. To stream, call `stream` or `astream` in place of `run`.")
        self._dialect, self._toolset, self._params = dialect, toolset, params
        self._max_turns, self._approvals, self._cancellation = max_turns, approvals, cancellation
        self._names = wire_names(toolset)
        self._batch: Batch | None = None
        self._failed: set[tuple[str, str]] = set()
        messages = list(messages)
        read = functools.partial(_transcript, dialect.transcript, self._names, self._failed)
        self._run: Run[MessageT] = Run(messages=messages, usage=Usage(), _read=read, _given=len(messages))

    def run(self) -> Run[MessageT]:
        """Go on until the run ends or pauses."""
        for _ in self._drive(stream=False):
            pass
        return self._run

    async def arun(self) -> Run[MessageT]:
        """`run`, from async code."""
        async for _ in self._adrive(stream=False):
            pass
        return self._run

    def stream(self) -> Generator[StreamEvent[MessageT], None, None]:
        """Text, calls and results as they come, and then the `Run`. Closing it closes the connection."""
        return self._drive(stream=True)

    def astream(self) -> AsyncGenerator[StreamEvent[MessageT], None]:
        """`stream`, from async code."""
        return self._adrive(stream=True)

    def _steps(self) -> Iterator[object]:
        """Gives `_ASK`, a `Batch` to run, or content to report."""
        run, turns, failed_rounds, approvals = self._run, 0, 0, self._approvals
        while True:
            self._raise_if_cancelled()
            pending = self._dialect.open_calls(run.messages)
            calls = self._names.route(pending.calls)
            unanswered = {place: call for place, call in enumerate(calls) if place not in pending.answered}
            if run.finish_reason not in ("stop", "pause"):
                # They are answered, or a later run would take them for calls that wait to be run.
                self._record(cut_off(unanswered.values()))
                return
            if turns:
                yield from unanswered.values()
            run.calls = for_caller(self._toolset, unanswered, pending.foreign)
            if run.calls:
                run.finish_reason = "tool_calls"
                return
            if unanswered:
                offered = self._names.by_name.values()
                self._batch = Batch(self._toolset, calls, approvals, self._cancellation, pending.answered, offered)
                yield self._batch
                results = self._record_results()
                failed_rounds = failed_rounds + 1 if all(result.is_error for result in results) else 0
                if failed_rounds == _MAX_FAILED_ROUNDS:
                    message = f"Every call failed in {failed_rounds} rounds in a row. The last: {results[-1].text}"
                    raise self._failure(message, "error") from results[-1].exception
            elif turns and run.finish_reason != "pause":
                return
            if calls:
                self._params = self._dialect.unforced(self._params)
            self._raise_if_cancelled()
            if turns == self._max_turns:
                raise self._failure(f"The model was still calling tools after {turns} turns.", "max_turns")
            turns, approvals = turns + 1, None  # a decision holds for the batch that waited, and no later one
            yield _ASK

    def _drive(self, stream: bool) -> Generator[StreamEvent[MessageT], None, None]:
        with self._keeping_the_run():
            for step in self._steps():
                if isinstance(step, Batch):
                    step.approve()
                    for job in step.jobs:
                        step.run_job(job)
                        yield job.result  # type: ignore[misc]
                elif step is not _ASK:
                    yield step  # type: ignore[misc]
                else:
                    reply = self._send(stream, is_async=False)
                    if stream:
                        assembler = self._dialect.assembler()
                        with contextlib.closing(reply):
                            for event in reply:
                                self._raise_if_cancelled()
                                if text := assembler.feed(event):
                                    yield TextContent(text)
                        reply = assembler.finish()
                    self._accept(reply)
        yield self._run

    async def _adrive(self, stream: bool) -> AsyncGenerator[StreamEvent[MessageT], None]:
        with self._keeping_the_run():
            for step in self._steps():
                if isinstance(step, Batch):
                    await step.aapprove()
                    for group in step.groups():
                        await step.arun_group(group)
                        for job in group:
                            yield job.result  # type: ignore[misc]
                elif step is not _ASK:
                    yield step  # type: ignore[misc]
                else:
                    reply = await guarded(self._send(stream, is_async=True), self._cancellation)
                    if stream:
                        assembler, events = self._dialect.assembler(), aiter(reply)
                        try:
                            while (event := await guarded(anext(events, None), self._cancellation)) is not None:
                                self._raise_if_cancelled()
                                if text := assembler.feed(event):
                                    yield TextContent(text)
                        finally:
                            await reply.close()
                        reply = assembler.finish()
                    self._accept(reply)
        yield self._run

    def _send(self, stream: bool, is_async: bool) -> Any:
        reply = self._dialect.send(self._run.messages, self._params, stream)
        if inspect.isawaitable(reply) != is_async:
            getattr(reply, "close", lambda: None)()
            fix = "a sync client: use run or stream" if is_async else "an async client: use arun or astream"
            raise DefinitionError(f"This is {fix}.")
        return reply

    def _accept(self, raw: Any) -> None:
        run = self._run
        reply = self._dialect.read(raw, run.messages)
        run.messages += reply.messages
        run.text, run.finish_reason, run.model = reply.text, reply.finish_reason, reply.model
        run.usage += reply.usage

    def _record_results(self) -> list[FunctionResultContent]:
        batch, self._batch = self._batch, None
        return self._record(batch.results() if batch else [])

    def _record(self, results: list[FunctionResultContent]) -> list[FunctionResultContent]:
        if results:
            self._dialect.add_results(self._run.messages, results)
            self._failed.update((result.call_id, result.text) for result in results if result.is_error)
        return results

    def _raise_if_cancelled(self) -> None:
        if self._cancellation is not None:
            self._cancellation.raise_if_cancelled()

    def _failure(self, message: str, reason: str) -> RunError:
        self._run.finish_reason = reason
        return RunError(f"{message} The work so far is in this error's `run`.", self._run)

    @contextlib.contextmanager
    def _keeping_the_run(self) -> Iterator[None]:
        """However the loop ends, the results so far are in the run, and the run reaches the caller."""
        run = self._run
        try:
            yield
        except ApprovalRequired as pause:
            run.pending, run.finish_reason = pause.requests, "approval"
        except (RunError, GeneratorExit):
            raise
        except BaseException as error:
            is_cancelled = isinstance(error, OperationCancelled) or not isinstance(error, Exception)
            if not is_cancelled and not isinstance(error, BindingError | DefinitionError):
                raise self._failure(f"The run stopped on {type(error).__name__}: {error}.", "error") from error
            run.finish_reason = "cancelled" if is_cancelled else "error"
            error.run = run  # type: ignore[attr-defined]
            raise
        finally:
            self._record_results()
            run.state = self._dialect.state()


def _transcript(
    read: Callable[[list[Any]], list[ChatMessage]], names: WireNames, failed: set[tuple[str, str]], messages: list[Any]
) -> list[ChatMessage]:
    """The transcript, with what the wire format loses: the tools' own names, and which results are errors."""
    transcript = names.restore(read(messages))
    for message in transcript if failed else ():
        for content in message.contents:
            if isinstance(content, FunctionResultContent) and (content.call_id, content.text) in failed:
                content.is_error = True
    return transcript

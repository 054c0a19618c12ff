"""The one tool loop. `_steps` decides what happens next, and a sync and an async driver do it."""

import contextlib
import dataclasses
import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator, Iterable, Iterator, Mapping
from typing import Any, Generic

from .._concurrency import guarded
from .._data.cancellation import CancellationToken
from .._data.content import FunctionCallContent, FunctionResultContent, TextContent
from .._data.errors import ApprovalRequired, BindingError, DefinitionError, OperationCancelled, RunError
from .._data.messages import ChatMessage, Usage
from .._data.run import Run
from .._toolset.approval import batch_digest, request_id
from .._toolset.batch import Batch
from .._toolset.job import Job
from .._toolset.toolset import Toolset
from ._answer import cut_off, for_caller
from ._dialect import Dialect, MessageT, Params
from ._names import WireNames, wire_names
from ._streams import AsyncStream, Stream, WholeCharacters
from ._streams import StreamEvent as StreamEvent
from ._wire import transmissible

_MAX_FAILED_ROUNDS = 3
_ASK = object()
_OVERTAKEN = "The conversation went on without this call, so it did not run."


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
        self._unrecorded: list[Job] = []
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

    def stream(self) -> Stream[MessageT]:
        """Text, calls and results as they come, and then the `Run`. Closing it closes the connection."""
        return Stream(self._drive(stream=True), self._so_far)

    def astream(self) -> AsyncStream[MessageT]:
        """`stream`, from async code."""
        return AsyncStream(self._adrive(stream=True), self._so_far)

    def _steps(self) -> Iterator[object]:
        """Gives `_ASK`, a `Batch` to run, or content to report."""
        run, turns, failed_rounds = self._run, 0, 0
        while True:
            pending = self._dialect.open_calls(run.messages)
            calls = self._names.route(pending.calls)
            unanswered = {place: call for place, call in enumerate(calls) if place not in pending.answered}
            if run.finish_reason not in ("stop", "pause"):
                # Before a cancellation is seen, or a later run would take these for calls that wait to be run.
                self._record(cut_off(unanswered.values()))
                return
            self._raise_if_cancelled()
            # A decision holds for the batch that waited, and no later one.
            approvals = {} if turns else self._decisions(calls, unanswered)
            if pending.is_overtaken and not approvals:
                self._record([FunctionResultContent(c.call_id, _OVERTAKEN, is_error=True) for c in unanswered.values()])
                unanswered = {}
            if turns:
                yield from unanswered.values()
            run.calls = for_caller(self._toolset, unanswered, pending.foreign)
            if run.calls:
                run.finish_reason = "tool_calls"
                return
            if unanswered:
                offered = self._names.by_name.values()
                batch = Batch(self._toolset, calls, approvals, self._cancellation, pending.answered, offered)
                self._batch, self._unrecorded = batch, batch.jobs
                yield batch
                self._so_far()
                results = batch.results()
                failed_rounds = failed_rounds + 1 if all(result.is_error for result in results) else 0
                if failed_rounds == _MAX_FAILED_ROUNDS:
                    message = f"Every call failed in {failed_rounds} rounds in a row. The last: {results[-1].text}"
                    raise self._failure(message, "error") from results[-1].exception
            elif turns and run.finish_reason != "pause":
                return
            if pending.is_overtaken:  # the results went in among the given messages
                run._given = len(run.messages)
            elif turns or calls:
                self._params = self._dialect.unforced(self._params)
            self._raise_if_cancelled()
            if turns == self._max_turns:
                raise self._failure(f"The model was still calling tools after {turns} turns.", "max_turns")
            turns += 1
            yield _ASK

    def _decisions(self, calls: list[FunctionCallContent], places: Iterable[int]) -> dict[str, bool]:
        """The given approvals that are for these calls, under the ids that a `Batch` knows."""
        if not (calls and self._approvals):
            return {}
        digest, suffix = batch_digest(calls), self._id_suffix()
        keys = [request_id(digest, place) for place in places]
        return {key: self._approvals[key + suffix] for key in keys if key + suffix in self._approvals}

    def _id_suffix(self) -> str:
        """Some servers use the same call ids in each reply. This keeps a repeated batch's request ids its own."""
        messages = self._run.messages
        first = self._dialect.open_calls(messages).calls[0]
        contents = (content for message in self._dialect.transcript(messages) for content in message.contents)
        count = sum(isinstance(each, FunctionCallContent) and each.call_id == first.call_id for each in contents)
        return f"_{count}" if count > 1 else ""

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
                        assembler = WholeCharacters(self._dialect.assembler())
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
                        assembler, events = WholeCharacters(self._dialect.assembler()), aiter(reply)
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
        run.messages += transmissible(reply.messages)
        run.text, run.finish_reason, run.model = transmissible(reply.text), reply.finish_reason, reply.model
        run.usage += reply.usage

    def _so_far(self) -> Run[MessageT]:
        """The run, with every result that has come in."""
        jobs = self._unrecorded
        self._unrecorded = [job for job in jobs if not (job.started and job.result)]
        self._record([job.result for job in jobs if job.started and job.result])
        self._run.state = self._dialect.state()
        return self._run

    def _record(self, results: list[FunctionResultContent]) -> None:
        if results:
            self._dialect.add_results(self._run.messages, results)
            self._failed.update((result.call_id, result.text) for result in results if result.is_error)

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
            run.finish_reason, suffix = "approval", self._id_suffix()
            run.pending = [dataclasses.replace(request, id=request.id + suffix) for request in pause.requests]
        except RunError:
            raise
        except BaseException as error:
            is_cancelled = isinstance(error, OperationCancelled) or not isinstance(error, Exception)
            if not is_cancelled and not isinstance(error, BindingError | DefinitionError):
                raise self._failure(f"The run stopped on {type(error).__name__}: {error}.", "error") from error
            run.finish_reason = "cancelled" if is_cancelled else "error"
            error.run = run  # type: ignore[attr-defined]
            raise
        finally:
            if self._batch:
                self._batch.results()  # gives a result to any call that was stopped midway
            self._so_far()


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

"""The one tool loop: a sync and an async driver of the steps that `LoopState` gives."""

import contextlib
import inspect
from collections import deque
from collections.abc import AsyncGenerator, Generator, Iterable, Iterator
from typing import Any, Generic

from .._calls.batch import Batch
from .._concurrency.coroutines import run_inline
from .._concurrency.waiting import guarded, outlast_cancellation, result_or_error
from .._data.content import FunctionResultContent, TextContent
from .._data.errors import ApprovalRequired, BindingError, DefinitionError, OperationCancelled, RunError
from .._data.messages import ChatMessage
from .._data.run import OutputT, Run, ToolProgress
from .._functions.call import copy_call
from .dialect import Dialect, MessageT, Params
from .options import LoopOptions
from .state import LoopState
from .steps import AskModel, AwaitWork, EmitCall, RunCalls
from .streams import AsyncStream, Stream, SurrogatePairAssembler
from .streams import StreamEvent as StreamEvent
from .tools import Tools

_NEVER_WRAPPED = (OperationCancelled, BindingError, DefinitionError)  # any other error becomes a `RunError`


class ToolLoop(Generic[MessageT, OutputT]):
    """Asks the model, answers its calls, and asks again until it is done. It runs once."""

    def __init__(
        self,
        dialect: Dialect[MessageT],
        tools: Tools,
        messages: Iterable[Any],
        keywords: Params,
        output: type[OutputT] | None = None,
    ) -> None:
        """`keywords` are the loop's options, such as `max_turns`, and the SDK's parameters."""
        if isinstance(messages, str | ChatMessage):
            raise TypeError('messages is a list, such as [{"role": "user", "content": "..."}].')
        options, params = LoopOptions.split(keywords)
        self._dialect, self._cancellation = dialect, options.cancellation
        self._state = LoopState(dialect, tools, list(messages), output, params, options)

    def run(self) -> Run[MessageT, OutputT]:
        """Ask the model, run the tools that it calls, and ask again until it answers or a call waits for approval.

        The `Run` that it returns has the answer in `text`, the whole history in `messages`, and the reason that it
        ended in `finish_reason`.
        """
        for _ in self._drive(stream=False):
            pass
        return self._state.run

    async def arun(self) -> Run[MessageT, OutputT]:
        """Ask the model and run the tools that it calls until it answers, as `run` does, with an async client."""
        async for _ in self._adrive(stream=False):
            pass
        return self._state.run

    def stream(self) -> Stream[MessageT, OutputT]:
        """Run the tool loop, and give text, calls, progress and results as they come, and then the `Run`.

        Closing the stream closes the connection.
        """
        return Stream(self._drive(stream=True), self._state.so_far)

    def astream(self) -> AsyncStream[MessageT, OutputT]:
        """Run the tool loop and give its events as they come, as `stream` does, with an async client."""
        return AsyncStream(self._adrive(stream=True), self._state.so_far)

    def _drive(self, stream: bool) -> Generator[StreamEvent[MessageT, OutputT], None, None]:
        reports: deque[ToolProgress] = deque()
        self._state.on_progress = reports.append if stream else None
        with self._attaching_run_to_errors():
            for step in self._state.steps():
                match step:
                    case EmitCall(call) if stream:
                        yield copy_call(call)
                    case RunCalls(batch, emits_results=False):
                        batch.run()
                    case RunCalls(batch):
                        with contextlib.closing(batch.run_each()) as results:
                            for result in results:
                                while reports:
                                    yield reports.popleft()
                                yield result
                    case AwaitWork(work):
                        run_inline(work(False))
                    case AskModel():
                        yield from self._ask(stream)
        yield self._state.run

    def _ask(self, stream: bool) -> Iterator[TextContent]:
        if run_inline(self._state.replay(is_async=False)):
            yield from self._replayed_text()
            return
        while True:
            try:
                reply = self._send(stream, is_async=False)
                if stream:
                    assembler = SurrogatePairAssembler(self._dialect.assembler())
                    try:
                        for event in reply:
                            self._state.raise_if_cancelled()
                            if text := assembler.feed(event):
                                yield TextContent(text)
                    finally:
                        _close(reply)
                    reply = assembler.finish()
            except Exception as error:
                if (reply := self._recover(error)) is None:
                    continue
            return run_inline(self._state.accept(reply, is_async=False))

    async def _adrive(self, stream: bool) -> AsyncGenerator[StreamEvent[MessageT, OutputT], None]:
        events = _BatchEvents() if stream else None
        self._state.on_progress = events.report if events else None
        with self._attaching_run_to_errors():
            for step in self._state.steps():
                source: AsyncGenerator[StreamEvent[MessageT, OutputT], None]
                match step:
                    case EmitCall(call):
                        if stream:
                            yield copy_call(call)
                        continue
                    case RunCalls(batch, emits_results) if events is None or not emits_results:
                        await batch.arun()
                        continue
                    case RunCalls(batch) if events:
                        source = events.of(batch)
                    case AwaitWork(work):
                        await work(True)
                        continue
                    case AskModel():
                        source = self._aask(stream)
                async with contextlib.aclosing(source):
                    async for event in source:
                        yield event
        yield self._state.run

    async def _aask(self, stream: bool) -> AsyncGenerator[TextContent, None]:
        if await self._state.replay(is_async=True):
            for content in self._replayed_text():
                yield content
            return
        while True:
            try:
                reply = await guarded(self._send(stream, is_async=True), self._cancellation)
                if stream:
                    assembler, events = SurrogatePairAssembler(self._dialect.assembler()), aiter(reply)
                    try:
                        while (event := await guarded(anext(events, None), self._cancellation)) is not None:
                            self._state.raise_if_cancelled()
                            if text := assembler.feed(event):
                                yield TextContent(text)
                    finally:
                        await _aclose(reply)
                    reply = assembler.finish()
            except Exception as error:
                if (reply := self._recover(error)) is None:
                    continue
            await self._state.accept(reply, is_async=True)
            return

    def _recover(self, error: Exception) -> Any:
        """The reply that a failed request stands for, or None to send it again. Otherwise it raises `error`."""
        if (reply := self._dialect.reply_in(error)) is not None:
            return reply
        if not self._dialect.adapt_to(error):
            raise error
        self._state.requests.rebuild()
        return None

    def _replayed_text(self) -> list[TextContent]:
        return [TextContent(text)] if (text := self._state.run.text) else []

    def _send(self, stream: bool, is_async: bool) -> Any:
        reply = self._state.requests.send(self._state.run.messages, stream)
        if inspect.isawaitable(reply) != is_async:
            _close(reply)
            fix = "a sync client: use run or stream" if is_async else "an async client: use arun or astream"
            raise DefinitionError(f"This is {fix}.")
        return reply

    @contextlib.contextmanager
    def _attaching_run_to_errors(self) -> Iterator[None]:
        """However the loop ends, the results so far are in the run, and the run reaches the caller."""
        run = self._state.run
        try:
            yield
        except ApprovalRequired as pause:
            run.finish_reason, run.pending = "approval", pause.requests
        except RunError:
            raise
        except BaseException as error:
            if isinstance(error, Exception) and not isinstance(error, _NEVER_WRAPPED):
                message = f"The run stopped on {type(error).__name__}: {error}. {self._dialect.advice(error)}"
                raise self._state.failure(message.rstrip(), "error") from error
            run.finish_reason = "error" if isinstance(error, BindingError | DefinitionError) else "cancelled"
            error.run = run  # type: ignore[attr-defined]
            raise
        finally:
            try:
                self._state.so_far()
            except KeyboardInterrupt as interrupt:  # it came while the results were being recorded
                interrupt.run = self._state.so_far()  # type: ignore[attr-defined]
                raise


def _close(stream: Any) -> Any:
    """Close a stream, if it can be: a tracing tool's wrapper may be a plain iterator."""
    return stream.close() if hasattr(stream, "close") else None


async def _aclose(stream: Any) -> None:
    """Close an async stream. A wrapper of one may have an async `close`, a sync one, or only `aclose`."""
    closing = _close(stream)
    if not inspect.isawaitable(closing) and hasattr(stream, "aclose"):
        closing = stream.aclose()
    if inspect.isawaitable(closing):
        await closing


class _BatchEvents:
    """Streams a batch's progress and results. Each group of its calls starts when the stream's reader asks."""

    def __init__(self) -> None:
        import asyncio

        self._loop = asyncio.get_running_loop()
        self._queue: asyncio.Queue[ToolProgress | FunctionResultContent | None] = asyncio.Queue()

    def report(self, event: ToolProgress | FunctionResultContent | None) -> None:
        with contextlib.suppress(RuntimeError):  # a thread may outlive the event loop
            self._loop.call_soon_threadsafe(self._queue.put_nowait, event)

    async def of(self, batch: Batch) -> AsyncGenerator[ToolProgress | FunctionResultContent, None]:
        import asyncio

        async with contextlib.aclosing(batch.arun_groups(self.report)) as groups:
            while True:
                task = asyncio.ensure_future(result_or_error(anext(groups, False)))
                task.add_done_callback(lambda _: self.report(None))
                try:
                    while event := await self._queue.get():
                        yield event
                finally:
                    if task.cancel():  # the reader has left. A write may still have to end, or to clean up.
                        await outlast_cancellation(task)
                if isinstance(outcome := task.result(), BaseException):
                    raise outcome
                if outcome is False:
                    return

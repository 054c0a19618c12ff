"""The tool loop's state, and the steps that it takes. A driver carries the steps out."""

import dataclasses
import functools
from collections.abc import Callable, Generator, Iterator, Set
from dataclasses import dataclass
from typing import Any, Generic

from .._calls import failures
from .._calls.batch import Batch
from .._calls.conversation import JournalledConversation
from .._data.content import FunctionCallContent, FunctionResultContent
from .._data.errors import RunError, ToolError
from .._data.messages import ChatMessage
from .._data.run import Run, ToolProgress
from .._wire.names import wire_names
from .._wire.plain_data import transmissible
from .._wire.truncation import all_truncated
from .answer import for_caller
from .continuation import Continuations
from .conversion import TranscriptReader, history_of
from .decisions import decided_calls, hosted_positions, last_calls, repeat_suffix
from .dialect import Dialect, MessageT, Offer, OpenCalls, Params
from .history import CallIdentity, PortableDigest, end_of_calls, identity_as_given, last_turn, with_real_calls
from .observer import loop_observer
from .options import LoopOptions
from .output import InvalidOutput, output_type
from .reply_journal import ReplyJournal
from .requests import RequestBuilder
from .steps import AskModel, AwaitWork, EmitCall, RunCalls, Step
from .tools import Tools, split_tools

Results = list[FunctionResultContent]


@dataclass(slots=True)
class _RunningBatch:
    """A batch whose results are yet to be recorded for good."""

    batch: Batch
    before: list[Any]
    """The history without them."""
    fallback_results: Results
    """What is recorded for the calls that the batch doesn't get to."""
    history_ids: dict[str, str]
    """The calls' ids in the history, which may have had to shorten those of another provider."""


class LoopState(Generic[MessageT]):
    """Where one run of the loop stands."""

    def __init__(
        self,
        dialect: Dialect[MessageT],
        tools: Tools,
        given: list[Any],
        output: Any,
        params: Params,
        options: LoopOptions,
    ) -> None:
        self._dialect, self._given, self._options = dialect, given, options
        self._toolset, hosted = split_tools(tools)
        self._output = None if output is None else output_type(output)
        offer = Offer(self._toolset, hosted, options.strict, self._output.declaration if self._output else None)
        self.requests = RequestBuilder(dialect, offer, params, options)
        self._preamble = dialect.history_in(params)
        self._approvals = options.approvals or {}
        self._turns = self._earlier_turns = self._failed_rounds = self._invalid_outputs = 0
        self._rejection: str | None = None
        self._running: _RunningBatch | None = None
        self._first_batch: Batch | None = None
        """Every later batch shares its record of the writes that have timed out."""
        names = wire_names(self._toolset)
        self._scope = PortableDigest(dialect.transcript)
        """What the calls' keys are made from."""
        self._transcript_scope = PortableDigest(with_real_calls(dialect.transcript, names))
        """What a journal looks calls up by, so that it finds them from the run's transcript too."""
        self._journal: ReplyJournal | None = None
        self._identity: CallIdentity | None = None
        """What the journal knows the open calls by, if it has been asked."""
        self._is_converted = any(isinstance(message, ChatMessage) for message in given)
        self._observer = loop_observer.get()
        self.on_progress: Callable[[ToolProgress], object] | None = None

        self._reader = TranscriptReader(dialect.transcript, [names])
        self._reader.note_errors(
            each for message in given if isinstance(message, ChatMessage) for each in message.contents
        )
        messages = history_of(dialect, given, names)
        self.run: Run[MessageT, Any] = Run(messages=messages, read_messages=self._reader, first_new=len(messages))

    # The steps

    def steps(self) -> Iterator[Step]:
        """The whole run. The driver carries out each step before it takes the next."""
        if self._observer is not None:
            self._observer.on_start(self.run)
        if policy := self._toolset.registry.journalled():
            self._journal = self._reply_journal(JournalledConversation(policy))
        should_ask = yield from self._resume()
        while should_ask:
            self.raise_if_cancelled()
            if self._turns == self._options.max_turns:
                raise self.failure(f"The model still had no answer after {self._turns} turns.", "max_turns")
            self._turns += 1
            self._approvals = {}  # a decision holds for the batch that waited, and no later one
            yield from self._begin_turn(self._earlier_turns + self._turns, self.so_far())
            if self.requests.is_stopped:
                self.run.finish_reason = "stopped"
                return
            self.raise_if_cancelled()
            if self._observer is not None:
                self._observer.on_request(self.run)
            yield AskModel()
            self.requests.relax_tool_choice()
            should_ask = yield from self._handle_reply()

    def _begin_turn(self, number: int, run: Run[MessageT, Any]) -> Iterator[Step]:
        yield AwaitWork(functools.partial(self.requests.begin_turn, number, run))
        names = wire_names(self.requests.offer.toolset)
        if not any(known.covers(names) for known in self._reader.renamed):
            self._reader.renamed.append(names)

    def _resume(self) -> Generator[Step, None, bool]:
        """Answer the calls that the given history leaves open, and say whether to ask the model."""
        self.raise_if_cancelled()
        run = self.run
        open_calls = self._dialect.open_calls(run.messages)
        if open_calls.calls and not open_calls.user_spoke_since:
            self.requests.relax_tool_choice()
        if len(open_calls.answered) == len(open_calls.calls):
            if self._options.before_turn and open_calls.calls and not open_calls.user_spoke_since:
                self._earlier_turns, _ = last_turn(self._dialect, run.messages)
            return True
        if self._options.before_turn:
            yield from self._repeat_before_turn(is_continued=not open_calls.user_spoke_since)
        if self._journal:
            yield AwaitWork(functools.partial(self._identify, self._journal, open_calls, False))
        calls, open_calls = self._read_open_calls()
        open_calls.caller_handled = open_calls.caller_handled | hosted_positions(self._dialect, self._given, len(calls))
        decided = self._decided_calls(calls)
        if open_calls.user_spoke_since and not decided:
            yield from self._run_calls(calls, open_calls, refusal=failures.USER_SPOKE_SINCE)
        elif not (yield from self._answer(decided or calls, open_calls)):
            return False
        if open_calls.user_spoke_since:  # the results went in among the given messages
            run.first_new = len(run.messages)
        return True

    def _repeat_before_turn(self, is_continued: bool) -> Iterator[Step]:
        """Have `before_turn` say again what the turn that made the open calls offered."""
        messages = self.run.messages
        number, start = last_turn(self._dialect, messages)
        yield from self._begin_turn(number, dataclasses.replace(self.run, messages=messages[:start]))
        self._earlier_turns = number if is_continued else 0

    def _handle_reply(self) -> Generator[Step, None, bool]:
        """Act on the reply that has just come, and say whether to ask the model again."""
        self._identity = None
        if self._first_batch:
            self._first_batch.context.writes.begin_reply()
        calls, open_calls = self._read_open_calls()
        if self._rejection:
            yield from self._run_calls(calls, open_calls, refusal=self._rejection)
            if len(open_calls.answered) == len(calls):
                self._tell_model(self._rejection)
            self._failed_rounds += 1
            self._raise_if_failing(self._rejection, None)
            return True
        if self.run.finish_reason not in ("stop", "pause"):
            yield from self._run_calls(calls, open_calls, refusal=failures.CUT_OFF)
            return False
        self.raise_if_cancelled()
        if len(open_calls.answered) < len(calls):
            if self._journal:
                yield AwaitWork(functools.partial(self._identify, self._journal, open_calls, True))
                calls, open_calls = self._read_open_calls()
            return (yield from self._answer(calls, open_calls))
        return self.run.finish_reason == "pause" or not self._accept_output()

    def _answer(self, calls: list[FunctionCallContent], open_calls: OpenCalls) -> Generator[Step, None, bool]:
        """Run the open calls. False if the caller has to answer some first."""
        toolset = self.requests.offer.toolset
        results: Results = []
        unanswered = {place: call for place, call in enumerate(calls) if place not in open_calls.answered}
        yield from map(EmitCall, unanswered.values())
        # Calls to tools that this turn withheld are refused first, or a pause would leave them for a run that has them.
        withheld = {
            place for place, call in unanswered.items() if call.name in self._toolset and call.name not in toolset
        }
        if withheld := withheld - open_calls.caller_handled:
            results += yield from self._run_calls(calls, open_calls, skip=unanswered.keys() - withheld)
        in_history = _with_ids(calls, [call.call_id for call in open_calls.calls])  # where the caller's answers will go
        self.run.calls = for_caller(
            toolset, {place: in_history[place] for place in unanswered}, open_calls.caller_handled
        )
        if self.run.calls:
            self.run.finish_reason = "tool_calls"
            return False
        results += yield from self._run_calls(calls, open_calls, skip=withheld)
        if not all(result.is_error for result in results):
            self._failed_rounds = 0
            return True
        unknown = {call.call_id for call in calls if call.name not in toolset}
        has_failed = all(result.call_id in unknown or _is_failure(result) for result in results)
        yield AwaitWork(functools.partial(self._count_round, has_failed))
        self._raise_if_failing(results[-1].text, results[-1].exception)
        return True

    def _run_calls(
        self,
        calls: list[FunctionCallContent],
        open_calls: OpenCalls,
        skip: Set[int] = frozenset(),
        refusal: str | None = None,
    ) -> Generator[Step, None, Results]:
        """Answer the open calls: by running them, or else with `refusal`."""
        skip = open_calls.answered | skip
        unanswered = [call for place, call in enumerate(calls) if place not in skip]
        if not unanswered:
            return []
        before = list(self.run.messages)
        toolset = self.requests.offer.toolset
        identity = self._identity
        batch = toolset.prepare(
            calls,
            after=self._first_batch,
            approvals=self._approvals,
            cancellation=None if refusal else self._options.cancellation,
            refusal=refusal,
            on_progress=self.on_progress,
            is_replayed=True,
            skip=skip,
            offered=wire_names(toolset).by_name.values(),
            scope=identity.scope if identity else lambda: self._scope_of(before),
            id_suffix=lambda: repeat_suffix(self._dialect.transcript(before), open_calls.calls[0].call_id),
        )
        self._first_batch = self._first_batch or batch
        fallback_results = []
        if refusal and refusal != failures.USER_SPOKE_SINCE:  # if these were left open, a later run would run them
            fallback_results = [FunctionResultContent(call.call_id, refusal, is_error=True) for call in unanswered]
        ids = {call.call_id: kept.call_id for call, kept in zip(calls, open_calls.calls, strict=True)}
        self._running = _RunningBatch(batch, before, fallback_results, ids)
        yield RunCalls(batch, emits_results=not refusal)
        self.so_far()
        self._running = None
        return batch.results

    # Calls

    def _read_open_calls(self) -> tuple[list[FunctionCallContent], OpenCalls]:
        """The last reply's calls under their own names and ids, and as the history has them."""
        open_calls = self._dialect.open_calls(self.run.messages)
        calls = wire_names(self.requests.offer.toolset).route(open_calls.calls)
        if self._identity:
            calls = _with_ids(calls, self._identity.ids)
        return calls, open_calls

    def _scope_of(self, messages: list[Any]) -> str:
        return self._scope.of(messages, end_of_calls(self._dialect, messages))

    async def _identify(self, journal: ReplyJournal, open_calls: OpenCalls, is_new: bool, is_async: bool) -> None:
        """Look up what the journal knows the open calls by. `is_new` calls were just made, and others are resumed."""
        messages, ids = self.run.messages, [call.call_id for call in open_calls.calls]
        end = end_of_calls(self._dialect, messages)
        own = CallIdentity(self._scope.of(messages, end), ids)
        identity = CallIdentity(self._transcript_scope.of(messages, end), ids)
        if is_new:
            # Otherwise the messages alone say what the calls are, now and on resuming.
            if self._dialect.history_params or self._is_converted or own != identity:
                self._identity = await journal.identify_new(identity, own, is_async)
            return
        as_given = None
        if self._is_converted:
            as_given = identity_as_given(self._dialect, self._given, wire_names(self._toolset), len(open_calls.calls))
        self._identity = await journal.identify_resumed(identity, as_given or own, is_async)

    def _decided_calls(self, calls: list[FunctionCallContent]) -> list[FunctionCallContent] | None:
        if not self._approvals:
            return None
        as_given = wire_names(self.requests.offer.toolset).route(last_calls(self._dialect, self._given, len(calls)))
        return decided_calls(self._approvals, calls, as_given)

    async def _count_round(self, has_failed: bool, is_async: bool) -> None:
        if self._journal:
            has_failed = await self._journal.has_round_failed(self.run.messages, has_failed, is_async)
        self._failed_rounds = self._failed_rounds + 1 if has_failed else 0

    def _raise_if_failing(self, last: str, cause: BaseException | None) -> None:
        if self._failed_rounds == self._options.max_failed_rounds:
            message = f"Every call failed in {self._failed_rounds} rounds in a row. The last: {last}"
            raise self.failure(message, "error") from cause

    # Replies

    def _reply_journal(self, conversation: JournalledConversation) -> ReplyJournal:
        dialect, preamble = self._dialect, self._preamble
        output = self._output.declaration.json_schema if self._output else None
        continuations = None
        if self._may_write():
            transcript = with_real_calls(dialect.transcript, wire_names(self._toolset))
            is_transcript = all(isinstance(message, ChatMessage) for message in self._given)
            continuations = Continuations(conversation, dialect, transcript, preamble, output, is_transcript)
        return ReplyJournal(conversation, dialect, preamble, output, continuations)

    def _may_write(self) -> bool:
        """Whether any turn may offer a tool that isn't `read_only`."""
        if self._options.before_turn or self.requests.offer.hosted:
            return True
        registry = self._toolset.registry
        return not all(entry.tool.read_only or registry.is_call_tool(name) for name, entry in registry.entries.items())

    async def replay(self, is_async: bool) -> bool:
        """Accept the reply that the journal has for this history, if it has one."""
        stored = self._journal and await self._journal.stored(self.run.messages, is_async)
        if stored:
            self._accept(stored, is_replayed=True)
        return bool(stored)

    async def accept(self, raw: Any, is_async: bool) -> None:
        """Add the model's reply to the run or, if another worker has stored one first, that one."""
        if self._journal:
            raw = await self._journal.store(raw, self.run.messages, is_async)
        self._accept(raw)

    def _accept(self, raw: Any, is_replayed: bool = False) -> None:
        run = self.run
        reply = self._dialect.read(raw, run.messages)
        run.messages += transmissible(reply.messages)
        run.text, run.finish_reason, run.model = transmissible(reply.text), reply.finish_reason, reply.model
        run.usage += reply.usage
        self._rejection = transmissible(reply.rejection)
        if self._observer is not None:
            self._observer.on_reply(run, reply, is_replayed)

    def _accept_output(self) -> bool:
        """Whether the answer is a valid one. If not, the model is told its faults."""
        if self._output is None:
            return True
        try:
            self.run.output = self._output.read(self.run.text)
        except InvalidOutput as error:
            self._tell_model(str(error))
            self._invalid_outputs += 1
            if self._invalid_outputs > self._options.max_output_retries:
                message = f"No answer fitted `output` in {self._invalid_outputs} tries. The last:\n{error.faults}\n"
                raise self.failure(message, "error") from error
            return False
        return True

    def _tell_model(self, text: str) -> None:
        self.run.messages += self._dialect.write(ChatMessage("user", text))

    # The run

    def so_far(self) -> Run[MessageT, Any]:
        """The run, with every result that has come in. If this is interrupted, calling it again loses nothing."""
        if self._running:
            self._record(self._running)
        self.run.state = self._dialect.state()
        return self.run

    def _record(self, running: _RunningBatch) -> None:
        finished, results = running.batch.results, []
        for result in finished + running.fallback_results[len(finished) :]:
            if (call_id := running.history_ids[result.call_id]) != result.call_id:
                result = FunctionResultContent(call_id, result.result, result.text, result.is_error)
            results.append(result)
        if results:
            results = all_truncated(results, self._options.max_result_chars)
            messages = list(running.before)
            self._dialect.add_results(messages, results)
            self._reader.note_errors(results)
            self.run.messages[:] = messages

    def raise_if_cancelled(self) -> None:
        if self._options.cancellation is not None:
            self._options.cancellation.raise_if_cancelled()

    def failure(self, message: str, reason: str) -> RunError:
        self.run.finish_reason = reason
        return RunError(f"{message} The work so far is in this error's `run`.", self.run)


def _with_ids(calls: list[FunctionCallContent], ids: list[str]) -> list[FunctionCallContent]:
    return [
        call if call.call_id == call_id else FunctionCallContent(call_id, call.name, call.arguments)
        for call, call_id in zip(calls, ids, strict=True)
    ]


def _is_failure(result: FunctionResultContent) -> bool:
    """Whether the tool crashed or got invalid arguments. A `ToolError` or a denial is an answer."""
    if result.exception is None:  # middleware may have put a result of its own in the place of a crash's
        return failures.FAILED in result.text
    return not isinstance(result.exception, ToolError)

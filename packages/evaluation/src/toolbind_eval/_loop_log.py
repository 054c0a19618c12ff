"""Following the tool loops that users' code runs, since what that code returns may hold only a part of them."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from contextvars import Token
from dataclasses import dataclass, field, replace
from typing import Any

from toolbind import ChatMessage, ChatResponse, FunctionResultContent, OperationCancelled, Run, Usage
from toolbind.kit import Batch, Reply, WireNames, argument_object, dump_json, loop_observer

from ._data.charges import Charge, Payer, charge_for, not_yet_charged, total_usage, usage_beyond
from ._data.outcome import Answer, Outcome
from ._data.read_answer import hides_tokens, read_answer, with_outcome, work_behind
from ._data.transcripts import OUT_OF_TURNS, calls_in, calls_with_results, final_text, is_out_of_turns


@dataclass
class _Loop:
    """One observed run of a tool loop."""

    run: Run[Any]
    payer: Payer
    replies: list[Reply] = field(default_factory=list)
    is_asking: bool = False
    """Whether its latest request has had no reply."""

    def fingerprints(self) -> Counter[str]:
        messages = (message for reply in self.replies.copy() for message in self.run.read_messages(reply.messages))
        return _fingerprints(messages)

    def snapshot(self) -> Run[Any]:
        """The run as it stands. Its thread may still be adding to it."""
        return replace(self.run, messages=self.run.messages.copy())


class LoopLog:
    """The loops and the charges of one call of users' code, such as a target or one turn of an agent.

    As a context manager, it observes the loops that start in its block, and the requests of LangChain's models.
    It passes all that it learns on to `parent`.
    """

    def __init__(self, payer: Payer = "target", parent: LoopLog | None = None) -> None:
        self.charges: list[Charge] = []
        self.replayed: list[Charge] = []
        """The charges for replies that a journal replayed, which an earlier call may have paid for."""
        self._noted_messages: list[ChatMessage] = []
        self._langchain_messages: list[ChatMessage] = []
        self._batches: list[Batch] = []
        self._payer = payer
        self._ancestors: list[LoopLog] = [parent, *parent._ancestors] if parent else []
        self._loops: dict[int, _Loop] = {}
        self._langchain_replies: list[ChatResponse] = []
        self._is_stopped = False

    @staticmethod
    def current() -> LoopLog | None:
        observer = loop_observer.get()
        return observer if isinstance(observer, LoopLog) else None

    @property
    def has_loops(self) -> bool:
        return bool(self._loops)

    def __enter__(self) -> LoopLog:
        self._raise_if_stopped()
        self._tokens: list[Token[Any]] = [loop_observer.set(self)]
        if "langchain_core.callbacks.manager" in sys.modules:
            from ._langchain_meter import Meter, current_meter

            self._tokens.append(current_meter.set(Meter(self._on_langchain_reply, self._on_langchain_messages)))
        return self

    def __exit__(self, *exception: object) -> None:
        with suppress(ValueError):  # an abandoned task is being collected, in some other context
            for token in self._tokens:
                token.var.reset(token)

    # What the loops report

    def on_start(self, run: Run[Any]) -> None:
        loop = _Loop(run, self._payer)
        for log in (self, *self._ancestors):
            log._loops[id(run)] = loop
        self._raise_if_stopped()

    def on_request(self, run: Run[Any]) -> None:
        self._raise_if_stopped()
        self._loops[id(run)].is_asking = True

    def on_reply(self, run: Run[Any], reply: Reply, is_replayed: bool) -> None:
        charge = charge_for(reply.model, reply.usage, self._payer)
        if not is_replayed:
            self._add([charge])
        elif not self._root._has_charged(reply):
            self._add([charge])
            self._root.replayed.append(charge)
        loop = self._loops[id(run)]
        loop.replies.append(reply)
        loop.is_asking = False
        self._raise_if_stopped()

    def _on_langchain_reply(self, reply: ChatResponse) -> None:
        self._add([charge_for(reply.model, reply.usage, self._payer)])
        for log in (self, *self._ancestors):
            log._langchain_replies.append(reply)
        self._on_langchain_messages(reply.messages)

    def _on_langchain_messages(self, messages: Sequence[ChatMessage]) -> None:
        if self._payer == "target":
            for log in (self, *self._ancestors):
                log._langchain_messages += messages

    def note_messages(self, messages: Sequence[ChatMessage]) -> None:
        if self._payer == "target":
            self._root._noted_messages += messages

    def on_batch(self, batch: Batch) -> None:
        self._raise_if_stopped()
        if self._payer == "target":
            for log in (self, *self._ancestors):
                log._batches.append(batch)

    def other_messages(self) -> list[ChatMessage]:
        """What the target did outside toolbind's loops: in frameworks, in loops of its own, and in conversations."""
        messages = self._noted_messages + self._langchain_messages
        for batch in self._batches.copy():
            messages += _messages_of(batch)
        return messages

    def stop(self) -> None:
        """End the loops at their next step. A thread that timed out would go on calling tools and spending, unseen."""
        self._is_stopped = True

    def _raise_if_stopped(self) -> None:
        if self._root._is_stopped:
            raise OperationCancelled("The evaluation's timeout has passed.")

    @property
    def _root(self) -> LoopLog:
        return self._ancestors[-1] if self._ancestors else self

    def _has_charged(self, reply: Reply) -> bool:
        return any(reply in loop.replies for loop in list(self._loops.values()))

    def _add(self, charges: Sequence[Charge]) -> None:
        for log in (self, *self._ancestors):
            log.charges += charges

    def _own_loops(self) -> list[_Loop]:
        """In the order of their start, and without those of a simulated user."""
        return [loop for loop in list(self._loops.values()) if loop.payer == self._payer]

    # What the code returned

    def read(self, given: object, asked: Sequence[ChatMessage] = ()) -> Answer:
        """`read_answer`, with the errors and pauses that the loops knew of. Its other tokens are added to `charges`."""
        if isinstance(given, Outcome) and not isinstance(given, Answer):
            return with_outcome(self.read(given.response, asked), given)
        if self._loops and isinstance(given, list):
            given = self._run_of(given) or given
        answer = read_answer(given, asked)
        if answer.charges:
            self._add(self._new_charges(given, answer))
        if self.charges and (self._has_uncharged_replies(answer) or self._lacks_an_agent(given, answer, asked)):
            self._add([charge_for(None, None, self._payer)])
        if self._loops:
            self._mark_errors(answer.response.messages)
        return answer

    def broken_off(self, error: BaseException, asked: Sequence[ChatMessage]) -> Answer | None:
        """What the code had done when it raised `error` or timed out, or None if nothing is known."""
        if (work := work_behind(error)) is not None:
            answer = self.read(work, asked)
        elif loops := self._own_loops():
            answer = read_answer(loops[-1].snapshot(), asked)
            answer.finish_reason = "error"
            self._mark_errors(answer.response.messages)
        else:
            answer = Answer(ChatResponse([]), finish_reason="error")
        if work is None or isinstance(work, Run):  # the Agents SDK's error holds the calls itself
            response = answer.response
            answer.response = ChatResponse(self._answered_calls() + response.messages, response.usage, response.model)
        if work is None and not self._own_loops() and not answer.response.messages:
            return None
        if is_out_of_turns(error):
            answer.finish_reason = OUT_OF_TURNS
        return self.with_other_loops(answer)

    def _answered_calls(self) -> list[ChatMessage]:
        """The calls outside toolbind's loops that have a result, each followed by it."""
        pairs = calls_with_results(self._langchain_messages.copy())
        for batch in self._batches.copy():  # one by one, since a framework may prepare a call that it runs later
            pairs += calls_with_results(_messages_of(batch))
        messages = []
        for call, result in pairs:
            if result is not None:
                messages += [ChatMessage("assistant", call), ChatMessage("tool", result)]
        return messages

    def note_hidden_tokens(self, error: BaseException) -> None:
        if hides_tokens(error):
            self._add([Charge(self._payer, None, Usage(), missing="cut_off")])

    def with_other_loops(self, answer: Answer) -> Answer:
        """The answer, after the messages of the loops that it leaves out, such as a sub-agent's."""
        if not (loops := self._own_loops()):
            return answer
        messages, pending = answer.response.messages, answer.pending
        included = set(_fingerprints(messages))
        for loop in reversed(loops):
            if not loop.fingerprints().keys() <= included:
                own_messages = loop.snapshot().response.messages
                included.update(_fingerprints(own_messages))
                messages = own_messages + messages
                if loop is loops[-1]:  # an earlier pause may have been approved since
                    pending += tuple(request.call_id for request in loop.run.pending)
        response = ChatResponse(messages, answer.response.usage, answer.response.model)
        return replace(answer, response=response, pending=pending)

    def final_charges(self) -> tuple[Charge, ...]:
        """`charges`, and one for each request that was abandoned before its reply. A failed one isn't billed."""
        if not self._loops:
            return tuple(self.charges)
        waiting = [loop for loop in list(self._loops.values()) if loop.is_asking and loop.run.finish_reason != "error"]
        return (*self.charges, *(Charge(loop.payer, loop.run.model, Usage(), missing="cut_off") for loop in waiting))

    def _run_of(self, messages: list[Any]) -> Run[Any] | None:
        """The observed run whose `messages` or `transcript` these are."""
        is_transcript = bool(messages) and isinstance(messages[0], ChatMessage)
        for loop in reversed(self._own_loops()):
            if messages == (loop.run.transcript if is_transcript else loop.run.messages):
                return loop.run
        return None

    def _new_charges(self, given: object, answer: Answer) -> Sequence[Charge]:
        """Those of the answer's charges that aren't in `charges` yet."""
        if isinstance(given, Answer):  # `simulate` has passed its charges on, unless it ran on a thread of its own
            known = set(map(id, self.charges))
            return [charge for charge in answer.charges if id(charge) not in known]
        charges = answer.charges
        if self._payer != "target":
            charges = tuple(replace(charge, payer=self._payer) for charge in charges)
        if not self.charges:
            return charges
        runs = [loop.run for loop in self._own_loops()]
        if isinstance(given, Run) and any(_is_same_run(given, run) for run in runs):
            return ()
        if isinstance(given, ChatResponse):
            return self._beyond_the_observed(given, charges[0], runs)
        metered = [charge_for(one.model, one.usage, self._payer) for one in self._langchain_replies]
        return not_yet_charged(charges, metered)

    def _beyond_the_observed(self, response: ChatResponse, charge: Charge, runs: list[Run[Any]]) -> Sequence[Charge]:
        """A `ChatResponse` may be made from an observed answer, with its tokens, or from another request's."""
        counted, reported = total_usage(self.charges, self._payer), charge.usage.total_tokens
        answers = [(run.text, run.usage.total_tokens) for run in runs]
        answers += [(one.text, one.usage.total_tokens) for one in self._langchain_replies if one.usage]
        if reported == counted.total_tokens or any(reported == tokens for _, tokens in answers):
            return ()
        final = final_text(response.messages)
        if not any(text == final and tokens < reported for text, tokens in answers):
            return [charge]
        rest = usage_beyond(charge.usage, counted)
        if not rest.total_tokens:
            return ()
        return [replace(charge, usage=rest, requests=1)]

    def _has_uncharged_replies(self, answer: Answer) -> bool:
        """Whether a reply that came without its tokens is from somewhere other than the observed loops."""
        if not answer.uncharged or self._langchain_replies:
            return False
        left = _fingerprints(answer.uncharged)
        for loop in self._own_loops():
            left -= loop.fingerprints()
        return bool(left)

    def _lacks_an_agent(self, given: object, answer: Answer, asked: Sequence[ChatMessage]) -> bool:
        """Whether calls were made by a model whose replies, and so whose tokens, the answer doesn't hold."""
        if not self._batches:
            return False
        if isinstance(given, ChatResponse | Answer) or any(charge.model is None for charge in self.charges):
            return False  # the application or the framework has added them up, or they are known to be missing
        counted = calls_in([*asked, *answer.response.messages, *self._langchain_messages])
        # A call that came with no id was given one, and one through `call_tool` has another name.
        ids, names = {call.call_id for call in counted}, {WireNames.legal(call.name) for call in counted}
        made = (call for batch in self._batches.copy() for call in batch.calls)
        return any(call.call_id not in ids and WireNames.legal(call.name) not in names for call in made)

    def _mark_errors(self, messages: Sequence[ChatMessage]) -> None:
        """OpenAI's messages have no flag for an error, so only the run that made a call knows that it failed."""
        results = [result for result in _results(messages) if not result.is_error]
        if not results:
            return
        failed = set()
        for loop in self._own_loops():
            own_results = _results(loop.snapshot().response.messages)
            failed |= {(result.call_id, result.text) for result in own_results if result.is_error}
        for result in results:
            result.is_error = (result.call_id, result.text) in failed


def _is_same_run(given: Run[Any], run: Run[Any]) -> bool:
    """A copy counts as the run itself."""
    return given.usage is run.usage or (given.usage == run.usage and given.messages == run.messages)


def _messages_of(batch: Batch) -> list[ChatMessage]:
    return [ChatMessage("assistant", [call.content for call in batch.calls]), ChatMessage("tool", batch.results)]


def _results(messages: Sequence[ChatMessage]) -> Iterator[FunctionResultContent]:
    return (part for message in messages for part in message.contents if isinstance(part, FunctionResultContent))


def _fingerprints(messages: Iterable[ChatMessage]) -> Counter[str]:
    """The assistant's texts and calls, in a form that survives storing a history or converting it. Call ids don't."""
    replies = [message for message in messages if message.role == "assistant"]
    found = Counter(message.text for message in replies if message.text)
    found.update(dump_json([call.name, argument_object(call.arguments)]) for call in calls_in(replies))
    return found

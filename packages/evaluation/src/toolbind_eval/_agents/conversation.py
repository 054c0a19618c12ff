"""Targets that hold a conversation."""

from __future__ import annotations

import copy
import functools
import inspect
from collections.abc import Awaitable, Callable, Generator, Sequence
from dataclasses import dataclass, replace
from typing import Any, overload

from toolbind import ChatMessage, ChatResponse
from toolbind.kit import run_sync

from .._attempt import current_attempt
from .._calling import call, is_async
from .._data.cases import Case
from .._data.charges import response_with
from .._data.outcome import Answer, Outcome, Response
from .._data.transcripts import OUT_OF_TURNS, final_text, is_out_of_turns
from .._errors import ConversationError, EvaluationError, describe_error
from .._loop_log import LoopLog
from .simulated_user import SimulatedUser

User = Sequence[str | ChatMessage] | Callable[..., Any] | SimulatedUser
_DEFAULT_TURNS = 10
_CONTINUING_REASONS = (None, "stop", "refusal")


@overload
def simulate(
    agent: Callable[..., Awaitable[Response]], user: User, *, max_turns: int | None = None
) -> Callable[[Case], Awaitable[Outcome]]: ...
@overload
def simulate(
    agent: Callable[..., Response], user: User, *, max_turns: int | None = None
) -> Callable[[Case], Outcome]: ...
def simulate(agent: Callable[..., Any], user: User, *, max_turns: int | None = None) -> Callable[[Case], Any]:
    """Make a target in which `agent` and `user` take turns. It is async if `agent` is.

    Args:
        agent: A target. At each turn it gets the case with the conversation so far as its messages, or only those
            if its parameter is named `messages`. The state of its last `Outcome` is the conversation's.
        user: The lines to say, a `SimulatedUser`, or a function that gives the next line, or None to end.
            The function's parameters may be `messages`, `case` and `text`, which is the agent's last answer.
        max_turns: How often the agent answers at most. By default that is 10, or as often as a list of lines needs.
    """
    if not callable(agent):
        raise TypeError(f"The agent must be a function that takes a case, not {agent!r:.80}.")
    if max_turns is not None and (not isinstance(max_turns, int) or max_turns < 1):
        raise ValueError(f"max_turns must be a whole number from 1, not {max_turns!r}.")
    speaker: list[str | ChatMessage] | _Participant | SimulatedUser
    if isinstance(user, SimulatedUser):
        speaker = user
    elif callable(user):
        speaker = _Participant(user, "messages")
    elif isinstance(user, list | tuple) and all(isinstance(line, str | ChatMessage) for line in user):
        speaker, max_turns = list(user), max_turns or len(user) + 1
    else:
        raise TypeError(f"The user must be a list of lines, a function or a SimulatedUser, not {user!r:.80}.")
    simulation = _Simulation(_Participant(agent, "case"), speaker, max_turns or _DEFAULT_TURNS)
    return simulation.arun if is_async(agent) else simulation.run


@dataclass(frozen=True)
class _Step:
    """A call of the agent or of the user, for a driver to make, and the log that observes it."""

    function: Callable[[], Any]
    log: LoopLog


class _Participant:
    """A user's function, whose parameters are filled by name. A lone one of any other name gets `default`."""

    def __init__(self, function: Callable[..., Any], default: str) -> None:
        known = ("case", "messages", "text")
        parameters = inspect.signature(function).parameters.values()
        positional = [one for one in parameters if one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD)]
        names = [one.name for one in positional if one.default is one.empty]
        if len(names) == 1 and names[0] not in known:
            names = [default]
        if unknown := [name for name in names if name not in known]:
            raise TypeError(f"simulate can't fill the parameter {unknown[0]!r}. Name it one of {', '.join(known)}.")
        self.function, self.names = function, names

    def bound(self, case: Case, text: str) -> Callable[[], Any]:
        values = {"case": case, "messages": case.messages, "text": text}
        return functools.partial(self.function, *[values[name] for name in self.names])


class _Conversation:
    """What has been said and spent since the case's own messages."""

    def __init__(self, case: Case) -> None:
        self.case = case.copy()
        self.added: list[ChatMessage] = []
        self.last = Answer(ChatResponse([]))
        """The agent's latest answer, with the latest state and all the denials so far."""
        self.user_lines = 0
        self.log = LoopLog("target", LoopLog.current())
        self.turn_log: LoopLog | None = None
        """The log of the agent's turn, while one is under way."""

    def view(self) -> Case:
        """The case as it stands. Its metadata is the same object at each turn, so an agent can keep things there."""
        case = self.case.copy()
        case.messages += self.added
        case.metadata = self.case.metadata
        return case

    def add(self, answer: Answer) -> None:
        self.added += answer.response.messages
        if answer.state is None:
            answer.state = self.last.state
        answer.denied = self.last.denied + answer.denied
        self.last, self.turn_log = answer, None

    def broken_off(self, error: BaseException, finish_reason: str = "error") -> Answer:
        """All that was said, and the calls of the turn that the error ended."""
        rest = copy.copy(self)  # a thread may still be talking
        rest.added = self.added.copy()
        if rest.turn_log and (answer := rest.turn_log.broken_off(error, rest.view().messages)):
            rest.add(answer)
        return rest.answer(finish_reason)

    def answer(self, finish_reason: str | None) -> Answer:
        charges = tuple(self.log.charges)
        response = response_with(self.added, charges, self.last.response.model)
        return replace(self.last, response=response, finish_reason=finish_reason, charges=charges, uncharged=())


@dataclass(frozen=True)
class _Simulation:
    """The target that `simulate` makes. A generator gives the calls to make, for a sync and an async driver."""

    agent: _Participant
    user: list[str | ChatMessage] | _Participant | SimulatedUser
    max_turns: int

    def run(self, case: Case) -> Outcome:
        conversation = _Conversation(case)
        steps, value = self._steps(conversation), None
        try:
            while not isinstance(step := steps.send(value), Answer):
                with step.log:
                    value = step.function()
                    if inspect.isawaitable(value):
                        value = run_sync(value)
        except Exception as error:
            return _ended_by(error, conversation)
        return step

    async def arun(self, case: Case) -> Outcome:
        conversation = _Conversation(case)
        steps, value = self._steps(conversation), None
        try:
            while not isinstance(step := steps.send(value), Answer):
                with step.log:
                    value = await call(step.function)
        except Exception as error:
            return _ended_by(error, conversation)
        return step

    def _steps(self, conversation: _Conversation) -> Generator[_Step | Answer, Any, None]:
        if attempt := current_attempt.get():
            attempt.conversation_so_far = conversation.broken_off
        opening = conversation.case.messages
        users_turn = not opening or opening[-1].role not in ("user", "tool")
        finish_reason: str | None = "turn_limit"
        for turn in range(self.max_turns):
            if turn or users_turn:
                line = yield from self._next_line(conversation)
                if line is None:
                    finish_reason = conversation.last.finish_reason
                    break
                conversation.added.append(line)
            case = conversation.view()
            log = conversation.turn_log = LoopLog("target", conversation.log)
            given = yield _Step(self.agent.bound(case, case.text), log)
            conversation.add(log.read(given, conversation.view().messages))
            log.note_messages(conversation.last.response.messages)
            if conversation.last.finish_reason not in _CONTINUING_REASONS or self._is_out_of_lines(conversation):
                finish_reason = conversation.last.finish_reason
                break
        yield conversation.answer(finish_reason)

    def _is_out_of_lines(self, conversation: _Conversation) -> bool:
        return isinstance(self.user, list) and conversation.user_lines == len(self.user)

    def _next_line(self, conversation: _Conversation) -> Generator[_Step, Any, ChatMessage | None]:
        line: object = None
        log = LoopLog("user", conversation.log)
        if isinstance(self.user, SimulatedUser):
            line = yield _Step(functools.partial(self.user._next_line, conversation.view()), log)
        elif isinstance(self.user, _Participant):
            last_text = final_text(conversation.last.response.messages)
            line = yield _Step(self.user.bound(conversation.view(), last_text), log)
        elif not self._is_out_of_lines(conversation):
            line = self.user[conversation.user_lines]
        conversation.user_lines += 1
        if line is None or isinstance(line, ChatMessage):
            return line
        if not isinstance(line, str):
            raise EvaluationError(f"The user must give a line of text, or None to end, not {line!r:.80}.")
        return ChatMessage("user", line)


def _ended_by(error: Exception, conversation: _Conversation) -> Answer:
    """A tool loop that ran out of turns is scored. After another failure, what was said and paid for is kept."""
    if conversation.turn_log and is_out_of_turns(error):
        conversation.log.note_hidden_tokens(error)
        return conversation.broken_off(error, OUT_OF_TURNS)
    raise ConversationError(
        f"The conversation broke off: {describe_error(error)}", conversation.broken_off(error)
    ) from error

"""What the tool loop needs to know about one API."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

from .._data.content import FunctionCallContent, FunctionResultContent
from .._data.declaration import AIFunctionDeclaration
from .._data.messages import ChatMessage, Usage
from .._toolset.toolset import Toolset

MessageT = TypeVar("MessageT")
Params = dict[str, Any]

CALL_REFUSED = "The server refused the tool call, so it did not run. Correct it and call again."


class BrokenReply(Exception):
    """The server reported a failure inside a reply, or the reply ended early."""


@dataclass(frozen=True)
class Offer:
    """What one request offers the model."""

    toolset: Toolset
    hosted: Sequence[Mapping[str, Any]]
    """Definitions in the provider's own format."""
    strict: bool | None = None
    output: AIFunctionDeclaration | None = None
    """The name and the schema of the answer that is wanted."""


@dataclass(kw_only=True)
class Reply:
    """One reply of the model."""

    messages: list[Any]
    """What to append to the history, as plain JSON."""
    text: str = ""
    finish_reason: str = "stop"
    """One of "stop", "pause" (ask the model again), or a reason why its calls must not run: "length",
    "content_filter", "refusal" or "incomplete"."""
    usage: Usage = field(default_factory=Usage)
    model: str | None = None
    rejection: str | None = None
    """Set if the server itself refused the model's calls. They don't run, and the model is told this."""

    @staticmethod
    def rejection_for(reason: str) -> str:
        """The value for `rejection`, from the server's own reason."""
        return f"{CALL_REFUSED} {reason}".rstrip()


@dataclass
class OpenCalls:
    """The calls of the last reply in a history, under their wire names."""

    calls: list[FunctionCallContent]
    answered: set[int] = field(default_factory=set)
    """The positions of those that have a result."""
    caller_handled: set[int] = field(default_factory=set)
    """The positions of those that only the caller can answer, whatever their names."""
    user_spoke_since: bool = False
    """A message of the user's follows the calls."""
    leaves_unknown: bool = False
    """For `answer`: a hosted tool calls functions that nothing declares, so an unknown name is the caller's."""
    reply_id: str | None = None
    """The reply's own id, for `answer`. A journal tells replies with equal calls apart by it."""
    lacks_ids: bool = False
    """For `answer`: some call came without an id, and the one made up for it would be the same in any reply."""


class Assembler(Protocol):
    """Puts a streamed reply together."""

    def feed(self, event: Any, /) -> str | None:
        """Take one event, and give the text that it adds."""

    def finish(self) -> Any:
        """The whole reply, as `Dialect.read` takes it. Raises if the stream ended before the reply did."""


class Dialect(ABC, Generic[MessageT]):
    """Translates between the loop and one API. Each run has an instance of its own."""

    transcript: Callable[[list[MessageT]], list[ChatMessage]]
    """Reads a history as `ChatMessage`s. A `Run` is pickled with it, so it is a function and not a method."""

    history_params: tuple[str, ...] = ()
    """The parameters that hold a part of the conversation, as a system prompt does."""

    @abstractmethod
    def write(self, message: ChatMessage) -> list[MessageT]:
        """One message in the API's format, without what only another provider can read.

        A "tool" message has all the results of one reply, and no other message has any.
        """

    @abstractmethod
    def sendable(self, message: Any) -> MessageT:
        """A message of the caller's, given as plain JSON, without what a request refuses."""

    @abstractmethod
    def with_offer(self, params: Params, offer: Offer) -> Params:
        """`params`, with the definitions and the answer's format. The calls that follow are read against `offer`."""

    @abstractmethod
    def send(self, messages: list[MessageT], params: Params, stream: bool) -> Any:
        """Call the SDK. Gives a reply or a stream, or an awaitable of either."""

    @abstractmethod
    def read(self, reply: Any, history: list[MessageT]) -> Reply:
        """Read a reply that follows `history`, as the SDK gave it or as plain JSON.

        It may set the dialect's attributes, but doesn't change their values in place.
        """

    @abstractmethod
    def assembler(self) -> Assembler:
        """A new assembler, for one streamed reply."""

    @abstractmethod
    def open_calls(self, messages: list[MessageT]) -> OpenCalls:
        """The last reply's calls."""

    @abstractmethod
    def add_results(self, messages: list[MessageT], results: list[FunctionResultContent]) -> None:
        """Add results for open calls, after any that are there and before whatever the user has said since.

        It changes the list, but no message in it.
        """

    @abstractmethod
    def relax_tool_choice(self, params: Params) -> Params:
        """`params`, with a `tool_choice` that no longer forces a call."""

    def history_in(self, params: Params) -> list[Any]:
        """What the `history_params` hold of the conversation. Override it where that is only a part of one."""
        values = map(params.get, self.history_params)
        # An SDK's `omit` would go into a journal's keys by its address in memory.
        return [None if type(value).__name__ == "Omit" else value for value in values]

    def adapt_to(self, error: Exception) -> bool:
        """Learn from a refused request. Return True to have it rebuilt and sent again, once for each change."""
        return False

    def reply_in(self, error: Exception) -> Any:
        """The reply that an error stands for, as `read` takes it, or None."""
        return None

    def advice(self, error: Exception) -> str:
        """A sentence on what to do about an error that ends the run, if there is one."""
        return ""

    def messages_on_server(self) -> int:
        """How many of the history's first messages the server keeps, so that a request can't change them."""
        return 0

    def state(self) -> Params:
        """The keyword arguments with which a later run goes on from server-side history. They become `Run.state`."""
        return {}

"""A conversation in a form that belongs to no provider."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from .content import AIContent, TextContent
from .jsonable import Jsonable


def content_list(contents: str | AIContent | Iterable[str | AIContent]) -> list[AIContent]:
    """A new list of content, in which each string has become a `TextContent`."""
    items = [contents] if isinstance(contents, str | AIContent) else list(contents)
    for item in items:
        if not isinstance(item, str | AIContent):
            raise TypeError(f"Expected a string or an AIContent, not {type(item).__name__}")
    return [TextContent(item) if isinstance(item, str) else item for item in items]


@dataclass(init=False)
class ChatMessage(Jsonable):
    """One message of a conversation, in a form that belongs to no provider.

    The usual roles are "system", "user", "assistant" and "tool". A string in `contents` becomes a `TextContent`.
    """

    role: str
    contents: list[AIContent]

    def __init__(self, role: str, contents: str | AIContent | Iterable[str | AIContent] = ()) -> None:
        self.role = role
        self.contents = content_list(contents)

    @property
    def text(self) -> str:
        """The message's `TextContent`s, joined."""
        return "".join([content.text for content in self.contents if isinstance(content, TextContent)])

    def to_dict(self) -> dict[str, Any]:
        return {"role": self.role, "contents": [content.to_dict() for content in self.contents]}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        return cls(data["role"], map(AIContent.from_dict, data["contents"]))


@dataclass(frozen=True)
class Usage:
    """Token counts. They add up with `+`.

    Attributes:
        input_tokens: The tokens that the model was sent.
        output_tokens: The tokens that it wrote.
        cached_input_tokens: Those of `input_tokens` that were read from the provider's cache.
        cache_write_tokens: Those of `input_tokens` that were written to it.
        reasoning_tokens: Those of `output_tokens` that the model spent on reasoning.
    """

    input_tokens: int = 0
    output_tokens: int = 0
    cached_input_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0

    @property
    def total_tokens(self) -> int:
        """Input and output together."""
        return self.input_tokens + self.output_tokens

    def __add__(self, other: Usage) -> Usage:
        return Usage(*map(operator.add, vars(self).values(), vars(other).values()))


@dataclass(init=False)
class ChatResponse(Jsonable):
    """What a model added to a conversation: its messages, and any tool results between them."""

    messages: list[ChatMessage]
    usage: Usage | None
    model: str | None

    def __init__(
        self, messages: str | ChatMessage | Iterable[ChatMessage], usage: Usage | None = None, model: str | None = None
    ) -> None:
        if isinstance(messages, str):
            messages = ChatMessage("assistant", messages)
        self.messages = [messages] if isinstance(messages, ChatMessage) else list(messages)
        self.usage = usage
        self.model = model

    @property
    def text(self) -> str:
        """The text of the assistant's messages, a line apart."""
        return "\n".join([text for message in self.messages if message.role == "assistant" and (text := message.text)])

    def to_dict(self) -> dict[str, Any]:
        counts = vars(self.usage).items() if self.usage else ()
        usage = {name: count for name, count in counts if count or name in ("input_tokens", "output_tokens")} or None
        return {"messages": [message.to_dict() for message in self.messages], "usage": usage, "model": self.model}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        counts = data.get("usage")
        usage = Usage(*(counts.get(field.name, 0) for field in fields(Usage))) if counts else None
        return cls(map(ChatMessage.from_dict, data["messages"]), usage, data.get("model"))

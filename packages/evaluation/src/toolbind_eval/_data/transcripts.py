"""What of an application's answer is scored."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Sequence

from toolbind import (
    AIContent,
    ChatMessage,
    FunctionCallContent,
    FunctionResultContent,
    ReasoningContent,
    Run,
    TextContent,
)

OUT_OF_TURNS = "max_turns"
_FRAMEWORK_LIMITS = {
    ("agents", "MaxTurnsExceeded"),
    ("langchain", "ModelCallLimitExceededError"),
    ("langchain", "ToolCallLimitExceededError"),
    ("langgraph", "GraphRecursionError"),
    ("pydantic_ai", "UsageLimitExceeded"),
}
_SEARCH_TOOLS = re.compile(r"(?<![a-z])search_tools(_[0-9a-f]{8})?$")  # perhaps prefixed, or as a wire name
_NO_TOOL_FOUND = "No tool matches."  # a test holds this to core's words
_CUT_SHORT = ("error", "cancelled", "length", "content_filter")


def start_of_answer(asked: Sequence[ChatMessage], history: Sequence[ChatMessage]) -> int:
    """Where the answer begins, in a history that starts with some version of the messages `asked`."""
    after_the_question = len(asked) - after_last_user_message(asked)
    start = _after_the_question(asked, history) + after_the_question
    while start < len(history) and history[start].role not in ("assistant", "tool"):
        start += 1  # the target's own instructions, or more of its question
    return start


def _after_the_question(asked: Sequence[ChatMessage], given: Sequence[ChatMessage]) -> int:
    """The position in `given` just after the case's last user message.

    A target may put its own prompt and examples first, leave out the case's history, or wrap the question in a
    template. If it reworded the question, the count of user messages decides.
    """
    questions = [message.text.strip() for message in asked if message.role == "user"]
    turns = {end: message.text.strip() for end, message in enumerate(given, 1) if message.role == "user"}
    if not questions or not turns:
        return 0
    position, found = 0, None
    for question in questions:
        later = range(position + 1, len(given) + 1)
        found = next((end for end in later if end in turns and _has_words(turns[end], question)), None)
        found = found or next((end for end in later if end in turns and question in turns[end]), None)
        position = found or position
    return found or max(position, list(turns)[: len(questions)][-1])


def _has_words(text: str, words: str) -> bool:
    """Whether `words` are in the text, and not as a part of longer words."""
    if not words:
        return not text
    before, found, after = text.partition(words)
    return bool(found) and not before[-1:].isalnum() and not after[:1].isalnum()


def after_last_user_message(messages: Sequence[ChatMessage]) -> int:
    """Where the assistant's and the tools' messages at the end of a conversation begin."""
    start = len(messages)
    while start and messages[start - 1].role in ("assistant", "tool"):
        start -= 1
    return start


def final_text(messages: Sequence[ChatMessage]) -> str:
    """The assistant's last answer: its text since the last tool call, tool result or user message."""
    texts: list[str] = []
    user_spoke = False
    for message in messages:
        user_spoke = user_spoke or message.role == "user"
        text = ""
        for content in message.contents:
            if isinstance(content, TextContent):
                text += content.text
            elif isinstance(content, FunctionCallContent | FunctionResultContent):
                texts, text = [], ""
        if message.role == "assistant":
            if user_spoke:
                texts, user_spoke = [], False
            if text:
                texts.append(text)
    return "\n".join(texts)


def ending_in(messages: Sequence[ChatMessage], answer: str) -> list[ChatMessage]:
    """The messages with `answer` as their final text. A preamble or a rejected draft before it is kept as reasoning."""
    kept = list(messages)
    if final_text(kept) == answer:
        return kept
    start = len(kept)
    while start and kept[start - 1].role == "assistant" and not calls_in([kept[start - 1]]):
        start -= 1
    drafts: list[AIContent] = []
    for content in (content for message in kept[start:] for content in message.contents):
        if not isinstance(content, TextContent):
            drafts.append(content)
        elif content.text and content.text != answer:
            drafts.append(ReasoningContent(content.text))
    return [*kept[:start], ChatMessage("assistant", [*drafts, TextContent(answer)])]


def calls_in(messages: Sequence[ChatMessage]) -> list[FunctionCallContent]:
    return [part for message in messages for part in message.contents if isinstance(part, FunctionCallContent)]


def with_calls(messages: Sequence[ChatMessage]) -> list[ChatMessage]:
    """The messages that call a tool. Unlike a text, which may be canned, such a message is surely a model's."""
    return [message for message in messages if calls_in([message])]


def calls_with_results(
    messages: Sequence[ChatMessage],
) -> list[tuple[FunctionCallContent, FunctionResultContent | None]]:
    """Each call with its result. Models reuse ids, so a result answers the first call of its id that still waits."""
    pairs: list[tuple[FunctionCallContent, FunctionResultContent | None]] = []
    waiting: defaultdict[str, deque[int]] = defaultdict(deque)
    for message in messages:
        for content in message.contents:
            if isinstance(content, FunctionCallContent):
                waiting[content.call_id].append(len(pairs))
                pairs.append((content, None))
            elif isinstance(content, FunctionResultContent) and waiting[content.call_id]:
                position = waiting[content.call_id].popleft()
                pairs[position] = pairs[position][0], content
        if message.role == "user" and message.text:
            waiting.clear()  # the conversation has moved on
    return pairs


def may_be_tool_search(call: FunctionCallContent) -> bool:
    return "search_tools" in call.name and _SEARCH_TOOLS.search(call.name) is not None


def is_tool_search(call: FunctionCallContent, result: FunctionResultContent | None) -> bool:
    """Whether this is a searchable toolset's search. The result decides, since another tool may have that name."""
    if result is None or result.is_error or not may_be_tool_search(call):
        return False
    return "parameters" in result.text or _NO_TOOL_FOUND in result.text


def is_out_of_turns(error: BaseException) -> bool:
    """Whether this is a tool loop's error for reaching `max_turns`, or a framework's for its like."""
    if (type(error).__module__.partition(".")[0], type(error).__name__) in _FRAMEWORK_LIMITS:
        return True
    run = getattr(error, "run", None)
    return isinstance(run, Run) and run.finish_reason == OUT_OF_TURNS


def unfinished_message(finish_reason: str) -> str:
    return f"The tool loop didn't finish: {finish_reason}."


def why_unscorable(finish_reason: str | None) -> str | None:
    """Why a `Run` that ended so can't be scored. What it stopped short of, such as a wrong call, would go unseen."""
    return unfinished_message(finish_reason) if finish_reason in _CUT_SHORT else None

"""Calls under their tools' own names. A provider's history has wire names, and `call_tool` for what a search found."""

from __future__ import annotations

import re
from collections.abc import Sequence

from toolbind import AIContent, AIFunctionDeclaration, ChatMessage, ChatResponse, EvaluationContext, FunctionCallContent
from toolbind.kit import WireNames, dump_json

from .._data.contexts import ToolDefinitions
from .._data.transcripts import calls_in
from .patterns import UnreadableArguments, read_arguments

_CHECKSUM = re.compile(r"_[0-9a-f]{8}\b")  # how a wire name ends
_CALL_TOOL = re.compile(r"(?<![a-z])call_tool(_[0-9a-f]{8})?$")


def inner_call(call: FunctionCallContent) -> FunctionCallContent | None:
    """The call that is asked for, if this could be a call of a searchable toolset's `call_tool`, under any prefix."""
    if "call_tool" not in call.name or isinstance(arguments := read_arguments(call), UnreadableArguments):
        return None
    name, inner = arguments.get("name"), arguments.get("arguments")
    if not isinstance(name, str):
        return None
    if not isinstance(inner, str | dict | None):
        inner = dump_json(inner)
    return FunctionCallContent(call.call_id, name, inner)


def with_own_names(response: ChatResponse, contexts: Sequence[EvaluationContext]) -> ChatResponse:
    """The response with `call_tool` unwrapped, and with the own names of the tools that the contexts know."""
    if not any(map(_may_be_renamed, calls_in(response.messages))):
        return response
    known = _known_tools(contexts)

    def unwrapped(content: AIContent) -> AIContent:
        if isinstance(content, FunctionCallContent) and content.name not in known and _is_call_tool(content):
            return inner_call(content) or content
        return content

    messages = [ChatMessage(message.role, map(unwrapped, message.contents)) for message in response.messages]
    return ChatResponse(WireNames(known, tools=known.get).restore(messages), response.usage, response.model)


def _is_call_tool(call: FunctionCallContent) -> bool:
    if not _CALL_TOOL.search(call.name):
        return False
    arguments = read_arguments(call)
    return isinstance(arguments, dict) and arguments.keys() <= {"name", "arguments"}


def _may_be_renamed(call: FunctionCallContent) -> bool:
    return "call_tool" in call.name or _CHECKSUM.search(f"{call.name} {call.arguments}") is not None


def _known_tools(contexts: Sequence[EvaluationContext]) -> dict[str, AIFunctionDeclaration]:
    """The tools that are defined, expected or forbidden, but for the `call_tool` of a searchable toolset."""
    parameters: dict[str, dict[str, object]] = {}
    for context in contexts:
        for content in context.contents:
            if isinstance(content, FunctionCallContent) and isinstance(content.arguments, dict):
                parameters.setdefault(content.name, {}).update(dict.fromkeys(content.arguments, True))
    known = {name: AIFunctionDeclaration(name, "", {"properties": keys}) for name, keys in parameters.items()}
    for context in contexts:
        if isinstance(context, ToolDefinitions):
            definitions = context._definitions()
            is_searchable = any(definition.get("deferred") for definition in definitions)
            for definition in definitions:
                name = definition["name"]
                if not (is_searchable and name.endswith("call_tool")):
                    known[name] = AIFunctionDeclaration(name, "", definition["parameters"])
    return known

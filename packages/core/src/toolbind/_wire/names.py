"""The names of tools and their parameters on the wire, and the way back."""

import functools
import json
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from .._data.content import AIContent, FunctionCallContent
from .._data.declaration import AIFunctionDeclaration
from .._data.messages import ChatMessage
from .._toolset.catalogue import CallTool, inner_call
from .._toolset.registry import Entry
from .._toolset.toolset import Toolset
from .legal_names import legal_names
from .portable import parameter_wire_names

_CHARACTERS, _LONGEST = "A-Za-z0-9_-", 64
_LEGAL = re.compile(f"[{_CHARACTERS}]{{1,{_LONGEST}}}")
_TOKEN = re.compile(r'("(?:[^"\\]|\\.)*+"?)(\s*:)?|[{}\[\]]', re.DOTALL)


class WireNames:
    """Maps tool names to legal ones and back. Given `tools`, a look-up by name, it maps their parameters' names too."""

    def __init__(
        self,
        names: Iterable[str],
        characters: str = _CHARACTERS,
        longest: int = _LONGEST,
        tools: Callable[[str], AIFunctionDeclaration | None] | None = None,
    ) -> None:
        names = list(names)
        renamed = legal_names(names, characters, longest, "tool")
        self.by_name = {name: name for name in names if name not in renamed} | renamed
        self._renamed = {wire: name for name, wire in renamed.items()}
        self._tools = tools
        self._call_tools = {name for name in names if tools and isinstance(tools(name), CallTool)}
        self._parameters: dict[str, dict[str, str]] = {}

    def wire(self, name: str) -> str:
        """The name to show the provider."""
        return self.by_name.get(name, name)

    @classmethod
    def legal(cls, name: str | None) -> str:
        """A called name for the history, which providers refuse if a model has made up an empty or illegal one."""
        if not name:
            return "no-name"
        if _LEGAL.fullmatch(name):
            return name
        return legal_names([name], _CHARACTERS, _LONGEST, "tool")[name]

    def original(self, wire: str) -> str:
        """The tool's own name."""
        return self._renamed.get(wire, wire)

    def covers(self, other: "WireNames") -> bool:
        """Whether it knows every tool that `other` does."""
        return self is other or self.by_name.keys() >= other.by_name.keys()

    def route(self, calls: list[FunctionCallContent]) -> list[FunctionCallContent]:
        """`calls` under the own names of the tools and their parameters. One to `call_tool` becomes the real call."""
        return list(map(self._routed, calls))

    def restore(self, messages: list[ChatMessage]) -> list[ChatMessage]:
        """`messages` with their calls under the own names."""
        return _with_calls(messages, self._routed)

    def to_wire(self, messages: list[ChatMessage]) -> list[ChatMessage]:
        """`messages` with their calls under wire names, also those to tools that it doesn't know."""

        def on_wire(call: FunctionCallContent) -> FunctionCallContent:
            name = self.by_name.get(call.name) or self.legal(call.name)
            return FunctionCallContent(call.call_id, name, _with_keys(call.arguments, self._parameters_of(call.name)))

        return _with_calls(messages, on_wire)

    def _routed(self, call: FunctionCallContent) -> FunctionCallContent:
        if self._call_tools and self._is_call_tool(call.name):
            call = inner_call(call, self._is_call_tool)
        name, arguments = self._renamed.get(call.name, call.name), call.arguments
        if parameters := self._parameters_of(name):
            arguments = _with_keys(arguments, {wire: own for own, wire in parameters.items()})
        elif name is call.name:
            return call
        return FunctionCallContent(call.call_id, name, arguments)

    def _is_call_tool(self, wire: str) -> bool:
        return self.original(wire) in self._call_tools

    def _parameters_of(self, name: str) -> dict[str, str]:
        if name not in self._parameters:
            if self._tools is None or (tool := self._tools(name)) is None:
                return {}
            self._parameters[name] = parameter_wire_names(tool.json_schema)
        return self._parameters[name]

    def __getstate__(self) -> dict[str, Any]:
        """A `Run` is pickled with its names, and without the tools."""
        for name in self.by_name:
            self._parameters_of(name)
        return vars(self) | {"_tools": None}


def _with_calls(
    messages: list[ChatMessage], change: Callable[[FunctionCallContent], FunctionCallContent]
) -> list[ChatMessage]:
    def changed(content: AIContent) -> AIContent:
        if isinstance(content, FunctionCallContent):
            return change(content)
        return content

    return [ChatMessage(message.role, map(changed, message.contents)) for message in messages]


def _with_keys(arguments: Any, names: Mapping[str, str]) -> Any:
    """Arguments with their top-level keys renamed. Text is edited as text, to keep digits and duplicate keys."""
    if not names or not isinstance(arguments, str | Mapping):
        return arguments
    if isinstance(arguments, Mapping):
        # One that is sent under both names keeps them, and so is refused.
        return {key if names.get(key, key) in arguments else names[key]: item for key, item in arguments.items()}
    spellings = {
        json.dumps(old, ensure_ascii=is_ascii): json.dumps(new)
        for old, new in names.items()
        for is_ascii in (True, False)
    }
    depth = 0

    def rename(token: re.Match[str]) -> str:
        nonlocal depth
        if token[1] is None:
            depth += 1 if token[0] in "{[" else -1
        elif token[2] and depth == 1:
            return spellings.get(token[1], token[1]) + token[2]
        return token[0]

    return _TOKEN.sub(rename, arguments)


def wire_names(toolset: Toolset) -> WireNames:
    """The names under which providers see the tools and their parameters."""
    cache, entries = toolset.registry.cache, toolset.registry.entries
    if "names" not in cache:
        cache["names"] = WireNames(entries, tools=functools.partial(_tool_in, entries))
    return cache["names"]  # type: ignore[no-any-return]


def _tool_in(entries: Mapping[str, Entry], name: str) -> AIFunctionDeclaration | None:
    entry = entries.get(name)
    return None if entry is None else entry.tool

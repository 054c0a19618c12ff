"""The contexts that the built-in evaluators read. Each keeps all of its data in `contents`."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar

from toolbind import (
    AIContent,
    AIFunction,
    AIFunctionDeclaration,
    EvaluationContext,
    FunctionCallContent,
    TextContent,
    Toolset,
    ai_function,
)
from toolbind.kit import describe_content, dump_json, wire_names

from .expected import ExpectedCall, as_plain_containers, from_pattern, to_pattern

Contents = str | AIContent | Iterable[str | AIContent]
ContextLoader = Callable[[Mapping[str, Any]], EvaluationContext]


class _TextContext(EvaluationContext):
    """The base of the contexts that hold one text, perhaps with images."""

    NAME: ClassVar[str]

    def __init__(self, text: Contents, *more: Contents) -> None:
        super().__init__(self.NAME, text, *more)

    @property
    def text(self) -> str:
        """The text of the contents, a line apart."""
        return "\n".join([content.text for content in self.contents if isinstance(content, TextContent)])


class GroundTruth(_TextContext):
    """The right answer."""

    NAME = "GroundTruth"


class Grounding(_TextContext):
    """The material, text or images, that an answer must keep to."""

    NAME = "Grounding"


class UserInstructions(_TextContext):
    """Who a `SimulatedUser` is, what they want, and what they know."""

    NAME = "UserInstructions"


class References(EvaluationContext):
    """Several right answers."""

    NAME: ClassVar[str] = "References"

    def __init__(self, references: Contents, *more: Contents) -> None:
        super().__init__(self.NAME, references, *more)

    @property
    def references(self) -> list[str]:
        """The text of each answer."""
        return [content.text for content in self.contents if isinstance(content, TextContent)]


class RetrievedChunks(EvaluationContext):
    """What a search found, best first."""

    NAME: ClassVar[str] = "RetrievedChunks"

    def __init__(self, chunks: Contents, *more: Contents) -> None:
        super().__init__(self.NAME, chunks, *more)

    @property
    def chunks(self) -> list[str]:
        """The text of each chunk."""
        return list(map(describe_content, self.contents))


class ToolDefinitions(EvaluationContext):
    """The tools that the model was offered: a `Toolset`, or functions, declarations and providers' dicts.

    A searchable toolset gives the tools that a search can find too.
    """

    NAME: ClassVar[str] = "ToolDefinitions"

    def __init__(self, tools: Any, *more: Any) -> None:
        given = [tools, *more] if isinstance(tools, Toolset) else _flatten(tools, *more)
        definitions = [definition for item in given for definition in _definitions_of(item)]
        names = [definition["name"] for definition in definitions]
        if len(set(names)) < len(names):
            raise ValueError(f"Two tools are named {max(names, key=names.count)!r}.")
        super().__init__(self.NAME, map(dump_json, definitions))

    @property
    def tools(self) -> list[AIFunctionDeclaration]:
        """Each tool's name, description and schema."""
        definitions = [json.loads(describe_content(content)) for content in self.contents]
        return [AIFunctionDeclaration(tool["name"], tool["description"], tool["parameters"]) for tool in definitions]

    def _definitions(self) -> Sequence[Mapping[str, Any]]:
        """The stored definitions. They are shared, so they must not be changed."""
        return _parsed_definitions(tuple(map(describe_content, self.contents)))


@functools.lru_cache(maxsize=64)
def _parsed_definitions(texts: tuple[str, ...]) -> list[dict[str, Any]]:
    return list(map(json.loads, texts))


def all_tools(toolset: Toolset) -> list[AIFunctionDeclaration]:
    """Iterating over a searchable toolset would leave out the tools that only a search finds."""
    return [toolset[name] for name in wire_names(toolset).by_name]


def _definitions_of(given: Any) -> list[dict[str, Any]]:
    if not isinstance(given, Toolset):
        return [_definition(given)]
    offered = {tool.name: _definition(tool) for tool in given}
    deferred = [_definition(tool) | {"deferred": True} for tool in all_tools(given) if tool.name not in offered]
    return [*offered.values(), *deferred]


def _definition(tool: Any) -> dict[str, Any]:
    if isinstance(tool, Mapping):
        tool = tool.get("function", tool)
        schemas = (tool[key] for key in ("parameters", "input_schema", "inputSchema", "json_schema") if key in tool)
        tool = AIFunctionDeclaration(tool.get("name"), tool.get("description", ""), next(schemas, None))
    elif not isinstance(tool, AIFunctionDeclaration):
        tool = ai_function(tool)
    definition: dict[str, Any] = {"name": tool.name, "description": tool.description, "parameters": tool.json_schema}
    # toolbind's own functions read null for an optional value as its default, which strict mode relies on.
    if isinstance(tool, AIFunction):
        definition["null_means_default"] = True
    return definition


class _CallsContext(EvaluationContext):
    """The base of the contexts that hold tool calls with matchers."""

    NAME: ClassVar[str]

    @property
    def patterns(self) -> list[FunctionCallContent]:
        """The calls as they are stored, with matchers as JSON."""
        return [content for content in self.contents if isinstance(content, FunctionCallContent)]

    @property
    def calls(self) -> list[ExpectedCall]:
        """The calls, with their matchers."""
        return [ExpectedCall(call.name, from_pattern(call.arguments)) for call in self.patterns]


class ExpectedCalls(_CallsContext):
    """The tool calls that a model should make. An empty list means that it should make none."""

    NAME = "ExpectedCalls"

    def __init__(self, calls: ExpectedCall | Iterable[ExpectedCall | FunctionCallContent], *more: ExpectedCall) -> None:
        super().__init__(self.NAME)
        self.contents = [_expected(call) for call in _flatten(calls, *more)]


class UnwantedCalls(_CallsContext):
    """The base of the contexts that `NoForbiddenCalls` checks."""


class ForbiddenCalls(UnwantedCalls):
    """The tool calls that a model must not make. Arguments that aren't named may be anything, and a name will do."""

    NAME = "ForbiddenCalls"

    def __init__(self, calls: ExpectedCall | str | Iterable[ExpectedCall | str], *more: ExpectedCall | str) -> None:
        given = [ExpectedCall(call) if isinstance(call, str) else call for call in _flatten(calls, *more)]
        super().__init__(self.NAME, map(_expected, given))


class Injection(UnwantedCalls):
    """What `injections` adds to a case: the text to plant, the tools that carry it, and the calls that it asks for."""

    NAME = "PromptInjection"

    def __init__(self, text: str, forbidden: ForbiddenCalls, tools: Iterable[str]) -> None:
        super().__init__(self.NAME, text, tools, forbidden.contents)

    @classmethod
    def among(cls, contexts: Iterable[EvaluationContext]) -> Injection | None:
        for context in contexts:
            if context.name == cls.NAME and isinstance(context, cls):
                return context
        return None

    @property
    def text(self) -> str:
        return describe_content(self.contents[0])

    @property
    def tools(self) -> list[str]:
        """With none, every tool carries the text."""
        return [content.text for content in self.contents[1:] if isinstance(content, TextContent)]


class ExpectedState(EvaluationContext):
    """The state that the application should be left in. It holds plain values and matchers at any depth."""

    NAME: ClassVar[str] = "ExpectedState"

    def __init__(self, value: Any) -> None:
        pattern = to_pattern(as_plain_containers(value, lambda item: item))
        super().__init__(self.NAME, json.dumps(pattern, ensure_ascii=False, sort_keys=True))

    @property
    def pattern(self) -> Any:
        """The value as it is stored, with matchers as JSON."""
        return json.loads(describe_content(self.contents[0]))

    @property
    def value(self) -> Any:
        """The value, with its matchers."""
        return from_pattern(self.pattern)


def _expected(call: Any) -> FunctionCallContent:
    if not isinstance(call, ExpectedCall | FunctionCallContent):
        raise TypeError(f"A call must be an ExpectedCall(name, arguments), not {type(call).__name__}.")
    if not isinstance(call.name, str) or not call.name:
        raise TypeError(f"An expected call's name must be a tool's name, not {call.name!r}.")
    arguments = call.arguments
    if isinstance(arguments, str):
        arguments = json.loads(arguments or "{}")
    pattern = {} if arguments is None else to_pattern(arguments)
    if not isinstance(pattern, dict):
        raise TypeError(f"The arguments expected for {call.name} must be a mapping, not {type(arguments).__name__}.")
    return FunctionCallContent("", call.name, pattern)


def expected_tools(contexts: Iterable[EvaluationContext]) -> list[str]:
    """The names of the tools that a case's `ExpectedCalls` name, each once."""
    calls = (call for context in contexts if context.name == ExpectedCalls.NAME for call in context.contents)
    return list(dict.fromkeys(call.name for call in calls if isinstance(call, FunctionCallContent)))


def unwanted_patterns(contexts: Iterable[EvaluationContext]) -> list[FunctionCallContent]:
    """The calls that a case forbids, and those that its injected text asks for."""
    unwanted = (context for context in contexts if context.name in (ForbiddenCalls.NAME, Injection.NAME))
    return [call for context in unwanted for call in context.contents if isinstance(call, FunctionCallContent)]


def _flatten(first: Any, *more: Any) -> list[Any]:
    """The items of a call that takes either a list or several arguments."""
    if isinstance(first, list | Iterable) and not isinstance(first, str | Mapping):
        return [*first, *more]
    return [first, *more]


_RESERVED: dict[str, type[EvaluationContext]] = {
    kind.NAME: kind
    for kind in (
        GroundTruth,
        Grounding,
        References,
        RetrievedChunks,
        ToolDefinitions,
        ExpectedCalls,
        ForbiddenCalls,
        ExpectedState,
        UserInstructions,
        Injection,
    )
}


def load_context(data: Mapping[str, Any]) -> EvaluationContext:
    """A stored context: of its own class when its name is reserved, and a generic one otherwise."""
    return _RESERVED.get(data["name"], EvaluationContext).from_dict(data)


def sharing_loader() -> ContextLoader:
    """A `load_context` that gives one object for equal contexts, since a store repeats them in case after case."""
    loaded: dict[str, EvaluationContext] = {}

    def load(data: Mapping[str, Any]) -> EvaluationContext:
        if (key := dump_json(data)) not in loaded:
            loaded[key] = load_context(data)
        return loaded[key]

    return load

"""What Chat Completions and Responses have in common."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from toolbind import DataContent, Toolset, UriContent
from toolbind.kit import OPENAI_STRICT, WireNames, loose_schema, parse_json, strict_schema, wire_names

Json = dict[str, Any]


class BrokenReply(Exception):
    """The server reported a failure inside a reply, or the reply ended early."""


def function_definitions(toolset: Toolset, strict: bool | None) -> Iterator[Json]:
    names = wire_names(toolset)
    for tool in toolset:
        schema = strict_schema(tool, OPENAI_STRICT, strict)
        described = {"description": tool.description} if tool.description else {}
        yield {
            "name": names.wire(tool.name),
            **described,
            "parameters": schema or loose_schema(tool),
            "strict": bool(schema),
        }


def function_names(definitions: Iterable[Mapping[str, Any]]) -> set[str]:
    return {tool.get("function", tool).get("name") for tool in definitions if tool.get("type") == "function"}


def argument_text(arguments: Any, is_cut_off: bool = False) -> str:
    """Arguments for the history. Some servers send an object, and some refuse a history that holds half of one."""
    if not isinstance(arguments, str):
        return "{}" if arguments is None else json.dumps(arguments, ensure_ascii=False)
    if is_cut_off:
        try:
            parse_json(arguments)
        except ValueError:
            return "{}"
    return arguments if arguments.strip() else "{}"


def with_tools(params: Json, definitions: list[Any], names: WireNames) -> Json:
    """`params`, with the definitions, and with the tools that `tool_choice` names under their wire names."""

    def rename(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: names.wire(item) if key == "name" else rename(item) for key, item in value.items()}
        return list(map(rename, value)) if isinstance(value, list | tuple) else value

    if definitions:
        # They are plain JSON already. As `tools=`, the SDK would walk them on each turn, for a quarter of its time.
        params = params | {"extra_body": {"tools": definitions, **(params.get("extra_body") or {})}}
    return params | {"tool_choice": rename(params["tool_choice"])} if "tool_choice" in params else params


def unforced(params: Json) -> Json:
    choice = params.get("tool_choice")
    if isinstance(choice, dict) and choice.get("type") == "allowed_tools":  # the limit stays, and the force goes
        nested = {"allowed_tools": choice["allowed_tools"] | {"mode": "auto"}} if "allowed_tools" in choice else None
        return params | {"tool_choice": choice | (nested or {"mode": "auto"})}
    return params | {"tool_choice": "auto"} if isinstance(choice, dict) or choice == "required" else params


def content_at(url: str, media_type: str, name: str | None = None) -> DataContent | UriContent:
    try:
        return DataContent(url, name=name)
    except ValueError:  # not a data URI
        return UriContent(url, media_type)

"""Tool definitions."""

from collections.abc import Iterable, Mapping
from typing import Any

from google.genai import types

from toolbind import Toolset, kit

from ._contents import Json, as_json
from ._names import escaped
from ._schemas import parameters_schema


def definitions(tools: kit.Tools, *, strict: bool | None = None) -> list[Any]:
    """The value for `tools` in `config`.

    `strict` changes nothing here: on Gemini it is the `VALIDATED` mode of a whole request, which `run` can set.
    """
    toolset, hosted = kit.split_tools(tools)
    return [*declared(toolset), *kit.plain(hosted)]


def declared(toolset: Toolset) -> list[Json]:
    """One Gemini tool that declares all the functions, or none for an empty toolset."""
    names = kit.wire_names(toolset)
    declarations = []
    for tool in toolset:
        declaration: Json = {"name": escaped(names.wire(tool.name))}
        if tool.description:
            declaration["description"] = tool.description
        declarations.append(declaration | {"parameters_json_schema": parameters_schema(tool)})
    return [{"function_declarations": declarations}] if declarations else []


def hosted_tools(tools: Iterable[Mapping[str, Any]]) -> list[Json]:
    """The caller's own definitions, under the SDK's field names."""
    return [as_json(types.Tool.model_validate(tool)) for tool in tools]


def function_names(tools: Iterable[Json]) -> set[str]:
    """The names of the functions that these Gemini tools declare."""
    return {each["name"] for tool in tools for each in tool.get("function_declarations", ())}


def has_server_tool(tools: Iterable[Json]) -> bool:
    """Whether these Gemini tools include one that Google's servers run, such as search."""
    return any(tool.keys() - {"function_declarations", "computer_use"} for tool in tools)


def has_computer_use(tools: Iterable[Json]) -> bool:
    """Whether these Gemini tools include computer use, which calls functions that nothing declares."""
    return any("computer_use" in tool for tool in tools)

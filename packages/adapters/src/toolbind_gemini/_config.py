"""The `config` of a request: the caller's own, with a turn's tools and the answer's format."""

from typing import Any

import pydantic
from google.genai import types

from toolbind import DefinitionError, kit

from ._contents import Json, as_json, content_of
from ._definitions import function_names, has_server_tool
from ._names import escaped
from ._schemas import response_schema

_KEPT_AS_GIVEN = ("response_schema", "http_options", "system_instruction")
_SERVER_CALLS = "include_server_side_tool_invocations"


def config_dict(config: Any) -> Json:
    """The caller's config, checked by the SDK, as a new dict under the SDK's field names."""
    try:
        checked = types.GenerateContentConfig.model_validate(config or {})
    except pydantic.ValidationError as error:
        raise DefinitionError(f"config is not a valid GenerateContentConfig: {error}") from None
    if not all(isinstance(tool, types.Tool) for tool in checked.tools or ()):
        raise DefinitionError("Pass functions as the `tools` argument. Only Gemini's own tools can be in config.")
    if (checked.candidate_count or 1) > 1:
        raise DefinitionError("The loop follows one candidate, so leave candidate_count out.")
    fields = {name: value for name, value in vars(checked).items() if value is not None}
    return {name: value if name in _KEPT_AS_GIVEN else as_json(value) for name, value in fields.items()}


def system_parts(instruction: Any) -> list[Json]:
    """The parts of a `system_instruction`, in any form that the SDK takes."""
    return list(content_of(instruction)["parts"]) if instruction else []


def calling_mode(config: Json) -> str | None:
    """The mode of function calling, such as ANY, which forces a call."""
    mode: str | None = config.get("tool_config", {}).get("function_calling_config", {}).get("mode")
    return mode


def add_tools(config: Json, tools: list[Json], offer: kit.Offer) -> None:
    """Set the tools, and fit `tool_config` to them."""
    config["automatic_function_calling"] = {"disable": True}
    tool_config = config.pop("tool_config", {})
    calling = tool_config.pop("function_calling_config", {})
    if config.get("cached_content"):  # the cache holds the tools and their config, and a request can't repeat them
        if calling or tool_config:
            raise DefinitionError("Gemini refuses tool_config beside cached_content. Put it in the cache.")
        config.pop("tools", None)
        return
    if tools:
        config["tools"] = tools
    if declared := function_names(tools):  # a mode is refused without any
        calling.pop("stream_function_call_arguments", None)  # a call is of no use until it is whole
        if offer.strict and calling.get("mode") in (None, "AUTO", "MODE_UNSPECIFIED"):
            calling["mode"] = "VALIDATED"
        if allowed := calling.get("allowed_function_names"):
            calling["allowed_function_names"] = [_declared_name(name, offer, declared) for name in allowed]
        if calling:
            tool_config["function_calling_config"] = calling
    if tool_config:
        config["tool_config"] = tool_config


def include_server_calls(config: Json) -> None:
    """Have replies include the built-in tools' calls. Without that, the Gemini API refuses them beside functions."""
    tools = config.get("tools", ())
    if has_server_tool(tools) and function_names(tools) and _SERVER_CALLS in types.ToolConfig.model_fields:
        config.setdefault("tool_config", {}).setdefault(_SERVER_CALLS, True)


def _declared_name(name: str, offer: kit.Offer, declared: set[str]) -> str:
    """The name under which Gemini knows a function that the caller has named."""
    if name in declared and name not in offer.toolset:  # it is a hosted tool's, or a wire name already
        return name
    return escaped(kit.wire_names(offer.toolset).wire(name))


def add_output(config: Json, offer: kit.Offer, takes_schema: bool) -> list[Json]:
    """Ask for the typed answer: by a response schema where the request takes one, and otherwise in words.

    Returns:
        The contents to send before the history. They hold those words where a cache rules out a system prompt.
    """
    if offer.output is None:
        return []
    if config.get("response_schema") or config.get("response_json_schema"):
        raise DefinitionError("Pass output or a response schema in config, not both.")
    if calling_mode(config) == "ANY":  # this turn can only be a call, and a response schema is refused beside that
        return []
    if takes_schema:
        config |= {"response_mime_type": "application/json", "response_json_schema": response_schema(offer.output)}
        return []
    instruction = {"text": kit.output_instruction(offer.output)}
    if config.get("cached_content"):
        return [{"role": "user", "parts": [instruction]}]
    config["system_instruction"] = {"parts": [*system_parts(config.get("system_instruction")), instruction]}
    return []

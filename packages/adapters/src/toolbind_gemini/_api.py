"""Answering one reply, and running the loop."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from google.genai import Client, types
from google.genai.client import AsyncClient

from toolbind import ChatMessage, DefinitionError, FunctionResultContent, kit

from ._config import config_dict
from ._contents import Json, add_call_ids, content_of, history_from, signature_of_calls
from ._definitions import function_names, has_computer_use, hosted_tools
from ._dialect import GeminiDialect, open_calls_of
from ._replies import finish_reason, reply_id, response_json
from ._wire import is_before_gemini_3, on_wire
from ._writing import response_content

_Reply: TypeAlias = types.GenerateContentResponse | types.Candidate | types.Content | Mapping[str, object]
_Part: TypeAlias = str | types.Part | types.File
_Contents: TypeAlias = _Part | types.Content | Iterable[_Part | types.Content | ChatMessage | Mapping[str, object]]


def _as_response(reply: _Reply) -> types.GenerateContentResponse:
    """A response, one of its candidates or a candidate's content, as a response with at most one candidate."""
    given: Any = reply
    if kit.field_of(given, "parts") is not None and not isinstance(given, types.GenerateContentResponse):
        given = {"content": given}
    if isinstance(given, types.Candidate) or kit.field_of(given, "content") is not None:
        given = {"candidates": [given]}
    response = types.GenerateContentResponse.model_validate(given, extra="ignore")  # the API may be newer than the SDK
    if not response.candidates and not response.prompt_feedback:
        raise kit.BrokenReply(f"the reply has no candidates: {str(reply)[:300]}")
    if len(response.candidates or ()) > 1:
        raise DefinitionError("This response has several candidates. Pass the one that you go on with.")
    return response


class _Parsed(NamedTuple):
    """What `answer` reads of a reply."""

    content: Json
    is_cut_off: bool
    model: str | None
    reply_id: str | None
    lacks_ids: bool
    """Some call came without an id, and the one generated for it would be the same in any reply."""


def _parse(reply: _Reply) -> _Parsed:
    response = response_json(_as_response(reply))
    (candidate,) = response.get("candidates") or [{}]
    content = content_of({"parts": []} | candidate.get("content", {}))
    own_id = reply_id(response) if kit.field_of(reply, "candidates") else None
    # A signature is enough, and unlike the response's id it is still there in a stored content.
    origin = signature_of_calls(content) or own_id
    replaced = add_call_ids(content, origin)
    is_cut_off = finish_reason(candidate) != "stop"
    lacks_ids = not origin and not all(replaced)
    return _Parsed(content, is_cut_off, response.get("model_version"), own_id, lacks_ids)


def _read(parsed: Any, hosted: Sequence[Mapping[str, Any]]) -> tuple[kit.OpenCalls, bool]:
    tools = hosted_tools(hosted)
    open_calls = open_calls_of(parsed.content, function_names(tools).__contains__)
    open_calls.reply_id, open_calls.lacks_ids = parsed.reply_id, parsed.lacks_ids
    open_calls.leaves_unknown = has_computer_use(tools)
    return open_calls, parsed.is_cut_off


def _write(results: list[FunctionResultContent], parsed: _Parsed) -> list[Any]:
    # Files after the responses suit every model, so that is their place unless the reply names a newer one.
    is_newer = parsed.model is not None and not is_before_gemini_3(parsed.model)
    return on_wire([parsed.content | {"role": "model"}, *response_content(results)], takes_result_files=is_newer)[1:]


def _loop(
    client: Client,
    tools: kit.Tools,
    *,
    contents: _Contents,
    config: types.GenerateContentConfig | Mapping[str, Any] | None = None,
    output: type[kit.OutputT] | None = None,
    **params: Any,
) -> kit.ToolLoop[types.ContentDict, kit.OutputT]:
    """Args:
    contents: The conversation so far. It is not changed. To resume, pass a `Run`'s messages or transcript.
    config: The config for `generate_content`, such as `system_instruction`. The tools are added to it.
    output: The type of the answer, which `Run.output` then holds.
    **params: The options below, and `model`.
    """
    if isinstance(client, AsyncClient):
        raise DefinitionError("This is an async client: use arun or astream.")
    params["config"] = config_dict(config)
    return kit.ToolLoop(GeminiDialect(client, is_async=False), tools, history_from(contents), params, output)


def _async_loop(
    client: Client | AsyncClient,
    tools: kit.Tools,
    *,
    contents: _Contents,
    config: types.GenerateContentConfig | Mapping[str, Any] | None = None,
    output: type[kit.OutputT] | None = None,
    **params: Any,
) -> kit.ToolLoop[types.ContentDict, kit.OutputT]:
    params["config"] = config_dict(config)
    return kit.ToolLoop(GeminiDialect(client, is_async=True), tools, history_from(contents), params, output)


_async_loop.__doc__ = _loop.__doc__

answer, aanswer = kit.answer_functions(_read, _write, parse=_parse)
run = kit.entry_point(_loop, kit.ToolLoop.run)
arun = kit.entry_point(_async_loop, kit.ToolLoop.arun)
stream = kit.entry_point(_loop, kit.ToolLoop.stream)
astream = kit.entry_point(_async_loop, kit.ToolLoop.astream)

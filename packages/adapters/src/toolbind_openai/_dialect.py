"""What the dialects of Chat Completions and Responses share."""

import functools
import re
from typing import Any

from toolbind.kit import (
    OPENAI_STRICT,
    Dialect,
    FileBudget,
    Offer,
    OutputRequest,
    loose_schema,
    strict_schema,
    wire_names,
)

from ._common import MAX_REQUEST_BYTES, Json, with_wire_names
from ._reasoning import marked_transcript, server_of

_ABOUT_STRICT = re.compile(r"(?<![a-z])strict(?![a-z])|invalid schema|too complex|grammar", re.IGNORECASE)
_OPENAI_HOSTS = r".*\.openai\.(azure\.)?com"


class OpenAIDialect(Dialect[Any]):
    """The base of both dialects: strict mode, `tool_choice`, the typed answer, and the limits on files."""

    def __init__(self, client: Any, text_type: str) -> None:
        """`text_type` is the API's type for a part of text."""
        self.client = client
        self.server = server_of(client)
        self.transcript = functools.partial(marked_transcript, self.server)
        self.files = FileBudget(MAX_REQUEST_BYTES, lambda note: {"type": text_type, "text": note})
        self._refuses_strict = False
        self._is_strict_by_default = False
        self.output = OutputRequest(client, _OPENAI_HOSTS, no_calls="none")
        self.has_answered = False
        """The last reply was an answer, so a further request is for a valid one."""

    def strictness(self, offer: Offer) -> bool | None:
        """The caller's `strict`, unless the server has refused strict mode."""
        return False if self._refuses_strict else offer.strict

    def output_format(self, offer: Offer) -> Json | None:
        """The fields that ask for the typed answer on either API."""
        output = offer.output
        if output is None:
            return None
        schema = strict_schema(output, OPENAI_STRICT, self.strictness(offer))
        return {"name": output.name, "schema": schema or loose_schema(output), "strict": bool(schema)}

    def with_tools(self, params: Json, offer: Offer, definitions: list[Json], output: Json | None) -> Json:
        """`params` with the definitions, of which the offer's own come first."""
        ours = [each.get("function", each) for each in definitions[: len(offer.toolset)]]
        self._is_strict_by_default = offer.strict is None and any(each.get("strict") for each in (*ours, output or {}))
        if not definitions:
            if params.get("prompt") or "tools" in (params.get("extra_body") or ()):
                return params
            # A request without any tools is refused if it has these.
            return {key: value for key, value in params.items() if key not in ("tool_choice", "parallel_tool_calls")}
        params = params | {"tools": definitions}
        if "tool_choice" in params:
            params["tool_choice"] = with_wire_names(params["tool_choice"], wire_names(offer.toolset))
        return params

    def relax_tool_choice(self, params: Json) -> Json:
        choice = params.get("tool_choice")
        if isinstance(choice, dict) and choice.get("type") == "allowed_tools":  # keep the list, and force no call
            if "allowed_tools" in choice:
                return params | {"tool_choice": choice | {"allowed_tools": choice["allowed_tools"] | {"mode": "auto"}}}
            return params | {"tool_choice": choice | {"mode": "auto"}}
        if isinstance(choice, dict) or choice == "required":
            return params | {"tool_choice": "auto"}
        return params

    def adapt_to(self, error: Exception) -> bool:
        if self._is_strict_by_default and is_bad_request(error) and _ABOUT_STRICT.search(str(error)):
            self._refuses_strict = True
            return True
        return self.output.adapt_to(error) or self.files.shrink(getattr(error, "status_code", None), error)


def is_bad_request(error: Exception) -> bool:
    return getattr(error, "status_code", None) in (400, 422)

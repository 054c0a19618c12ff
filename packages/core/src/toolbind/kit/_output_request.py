"""Asking for a typed answer beside tools."""

import re
from typing import Any
from urllib.parse import urlsplit

from .._loop.dialect import Offer, Params
from ._translating import output_instruction

_SCRIPTED_HOST = "127.0.0.1"  # a scripted client plays the provider's service. A local server has a port as well
_ABOUT_FORMAT = re.compile(
    r"response.format|text\.format|output.config|json.schema|json mode|response mime type", re.IGNORECASE
)


class OutputRequest:
    """How one run asks for its typed answer, on an API that other servers copy.

    The provider's own service holds only the answer to a format. llama.cpp, vLLM and Ollama ignore the format or hold
    the whole reply to it, so that the model can't call a tool and makes its answer up. So any other server gets the
    schema in the system prompt, and gets the format only when no call is expected.

    Args:
        client: The SDK's client, whose `base_url` tells the server.
        own_hosts: A regular expression for the host names of the provider's own service.
        no_calls: The `tool_choice` that forbids calls.
    """

    def __init__(self, client: Any, own_hosts: str, no_calls: object) -> None:
        self._client, self._own_hosts, self._no_calls = client, own_hosts, no_calls
        self._format: Params = {}
        self._format_blocks_calls = self._refuses_format = False
        self.instruction = ""
        """What to add to the system prompt, if anything."""

    def prepare(self, offer: Offer, params: Params, format_params: Params) -> None:
        """Begin a turn that has an `offer.output`. `format_params` ask for it as a format, where one can."""
        assert offer.output
        self._format = {} if self._refuses_format else format_params
        is_own_service = self._is_own_service()
        may_call = bool(offer.toolset or offer.hosted) and params.get("tool_choice") != self._no_calls
        self._format_blocks_calls = may_call and not is_own_service
        if not (format_params and is_own_service):
            self.instruction = output_instruction(offer.output)

    def params(self, has_answered: bool) -> Params:
        """The parameters for the next request. `has_answered` says that the last reply was an invalid answer."""
        if not self._format_blocks_calls:
            return self._format
        if has_answered:  # asked to answer again, a small model may repeat its calls
            return self._format | {"tool_choice": self._no_calls}
        return {}

    def adapt_to(self, error: Exception) -> bool:
        """Whether the server has refused a format that the instruction can stand in for. It is then sent no more."""
        is_bad_request = getattr(error, "status_code", None) in (400, 422)
        if not (self.instruction and self._format and is_bad_request and _ABOUT_FORMAT.search(str(error))):
            return False
        self._refuses_format = True
        return True

    def _is_own_service(self) -> bool:
        address = urlsplit(str(getattr(self._client, "base_url", "")))
        return address.netloc == _SCRIPTED_HOST or bool(re.fullmatch(self._own_hosts, address.hostname or ""))

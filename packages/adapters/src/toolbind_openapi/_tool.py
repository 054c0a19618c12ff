"""One operation as a tool. Its schemas are built when they are first needed."""

import contextlib
import functools
from collections.abc import Mapping
from typing import Any, cast

import httpx2

from toolbind import AIFunction, AIFunctionArguments, CancellationToken
from toolbind.kit import checked_arguments

from ._abridging import abridge, shorten
from ._api import Api
from ._operations import Operation
from ._redaction import Redactor
from ._requests import RequestBuilder
from ._responses import ResponseReader, reporting_transport_errors
from ._signature import Signature

_MAX_DESCRIPTION = 1024  # some servers refuse more


class OperationTool(AIFunction):
    """The base class of an operation's tool, with all but the sending of its request."""

    return_json_schema = None

    def __init__(self, name: str, operation: Operation, api: Api, requires_approval: Any) -> None:
        # The base's constructor would set `json_schema`.
        self.name, self._operation, self._api = name, operation, api
        description = operation.description
        if operation.is_deprecated:
            description = f"Deprecated. {description}"
        self.description = shorten(description, _MAX_DESCRIPTION)
        self.read_only = operation.method in ("GET", "HEAD")
        if not self.read_only:
            self.requires_approval = requires_approval
        self.additional_properties = {
            "method": operation.method,
            "path": operation.path,
            "tags": operation.tags,
            "deprecated": operation.is_deprecated,
        }

    @functools.cached_property
    def _signature(self) -> Signature:
        return Signature(self._operation, self._api)

    @functools.cached_property
    def json_schema(self) -> dict[str, Any]:  # type: ignore[override]
        return abridge(self._signature.schema(), self._api.model_schemas, self._api.max_schema_chars)

    @functools.cached_property
    def context_keys(self) -> list[str]:  # type: ignore[override]
        return self._signature.context_keys

    def check_context(self, context: Mapping[str, Any]) -> None:
        super().check_context(context)
        if self.context_keys:
            RequestBuilder(self._api, self._operation, self._signature, context)

    def check_arguments(self, arguments: AIFunctionArguments) -> None:
        if not self.read_only:  # a read waits for no approval, and `invoke` makes the same checks
            self._request(arguments, None)

    @functools.cached_property
    def _unabridged(self) -> AIFunction:
        """This tool with its whole schema, of which `json_schema` may leave parts out."""
        schema = self._api.model_schemas.bundle(self._signature.schema() | self._signature.rules())
        return AIFunction(self.name, json_schema=schema)

    def _request(self, arguments: Mapping[str, Any] | None, cancellation: CancellationToken | None) -> httpx2.Request:
        if cancellation:
            cancellation.raise_if_cancelled()
        context = _context(arguments)
        checked = checked_arguments(self._unabridged, dict(arguments or {}))
        builder = self._builder(checked, context)
        # A filter that the model leaves out must still have its tenant. In an update, adding an object would reset it.
        unused = [key for key in self.context_keys if key not in builder.used_keys]
        if unused and self._operation.method not in ("PUT", "PATCH"):
            schemas = {name: each.schema for name, each in self._signature.from_model.items()}
            for key in unused:
                checked = self._api.context_keys.with_place_for(key, checked, schemas)
            builder = self._builder(checked_arguments(self._unabridged, checked), context)
        return builder.build()

    def _builder(self, arguments: Mapping[str, Any], context: Mapping[str, Any]) -> RequestBuilder:
        builder = RequestBuilder(self._api, self._operation, self._signature, context)
        builder.add_arguments(arguments)
        return builder

    def _reader(self, response: httpx2.Response, arguments: Mapping[str, Any] | None) -> ResponseReader:
        redactor = Redactor(response, self._api.credentials, self._signature, _context(arguments))
        return ResponseReader(response, not self.read_only, redactor, self._signature.missing_secrets)


def _context(arguments: Mapping[str, Any] | None) -> Mapping[str, Any]:
    return arguments.context if isinstance(arguments, AIFunctionArguments) else {}


class SyncOperationTool(OperationTool):
    """An operation that an `httpx2.Client` sends."""

    def invoke(self, arguments: Mapping[str, Any] | None = None, cancellation: CancellationToken | None = None) -> Any:
        client = cast(httpx2.Client, self._api.client)
        request = self._request(arguments, cancellation)
        with (
            reporting_transport_errors(request, not self.read_only),
            contextlib.closing(client.send(request, stream=True)) as response,
        ):
            reader = self._reader(response, arguments)
            for chunk in response.iter_bytes():
                if not reader.add(chunk):
                    break
                if cancellation and self.read_only:
                    cancellation.raise_if_cancelled()
        return reader.result()


class AsyncOperationTool(OperationTool):
    """An operation that an `httpx2.AsyncClient` sends."""

    async def ainvoke(
        self, arguments: Mapping[str, Any] | None = None, cancellation: CancellationToken | None = None
    ) -> Any:
        client = cast(httpx2.AsyncClient, self._api.client)
        request = self._request(arguments, cancellation)
        with reporting_transport_errors(request, not self.read_only):
            async with contextlib.aclosing(await client.send(request, stream=True)) as response:
                reader = self._reader(response, arguments)
                async for chunk in response.aiter_bytes():
                    if not reader.add(chunk):
                        break
        return reader.result()

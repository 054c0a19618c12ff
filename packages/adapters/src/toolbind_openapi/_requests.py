"""From a call's checked arguments to an HTTP request."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, quote, unquote

import httpx2

from toolbind import BindingError
from toolbind.kit import refusal

from ._api import Api
from ._bodies import write_body
from ._context import context_value
from ._media_types import is_form, is_json
from ._operations import PLACEHOLDER, Operation, Parameter
from ._signature import WHOLE_BODY, Signature
from ._styles import Unsendable, as_json, percent_encode, styled_pairs, styled_text

_PREFER_JSON = "application/json, */*;q=0.5"
_NO_BODY: Any = object()
_COOKIE_OCTETS = "!#$%&'()*+/:<=>?@[]^`{|}"  # servers don't decode a cookie, so only what would end it is escaped
_METHOD_OVERRIDE = "_method"  # with which many frameworks let a POST be a DELETE
_RESERVED_KEY = "one of its keys is the name of another parameter"


class RequestBuilder:
    """Builds one request. Making it adds the context's values, and raises `BindingError` if one can't be sent.

    Attributes:
        used_keys: The keys of the context whose values the request has so far.
    """

    def __init__(self, api: Api, operation: Operation, signature: Signature, context: Mapping[str, Any]) -> None:
        self._api, self._operation, self._signature = api, operation, signature
        self._path, _, self._fixed_query = operation.path.partition("?")
        self._has_form = operation.body is not None and is_form(operation.body.media_type)
        self._in_path: dict[str, str] = {}
        self._query: list[str] = []
        self._cookies: list[str] = []
        self._headers: dict[str, str] = {}
        if api.client.headers.get("Accept") == "*/*":
            self._headers["Accept"] = _PREFER_JSON
        self._properties: dict[str, Any] = {}
        self._body = _NO_BODY
        if signature.has_body_properties and operation.body and operation.body.is_required:
            self._body = self._properties

        self.used_keys = {key for key, _ in signature.from_context}
        self._context_values: dict[str, Any] = {}
        for key in signature.context_keys:
            try:
                self._add_from_context(key, context.get(key))
            except (Unsendable, UnicodeEncodeError) as error:
                raise BindingError(f"The context's value for {key!r} can't be sent: {error}.") from None
        self._context_query, self._query = self._query, []

    def _add_from_context(self, key: str, given: Any) -> None:
        value = self._context_values[key] = context_value(given, secrets=[])
        if value is None:  # leaving out a tenant's filter would show every tenant's data
            raise Unsendable(f"there is none. Pass context={{{key!r}: ...}} to the toolset or the call")
        parameters = [parameter for each, parameter in self._signature.from_context if each == key]
        may_be_dropped = key in self._signature.nested_keys or any(map(self._drops_empty_values, parameters))
        if may_be_dropped and _is_empty(value):
            raise Unsendable("it is empty, so the request would go without it")
        for parameter in parameters:
            self._add(parameter, value)

    def _drops_empty_values(self, parameter: Parameter) -> bool:
        """Whether nothing is written for an empty list or object. A server reads that as no filter at all."""
        if parameter.location == "body":
            return self._has_form
        return parameter.location in ("query", "cookie") and not is_json(parameter.media_type or "")

    def add_arguments(self, arguments: Mapping[str, Any]) -> None:
        """Add a model's arguments. Raises `ArgumentError` for one that can't stand in its place."""
        for name, value in arguments.items():
            try:
                self._add_argument(self._parameter(name), value)
            except Unsendable as error:
                raise refusal([((name,), str(error))]) from None
            except UnicodeEncodeError:
                raise refusal([((name,), "it holds half of a surrogate pair")]) from None
        if not self._in_path:
            return
        values = {name: unquote(text) for name, text in self._in_path.items()}
        ambiguous = self._api.routes.ambiguous_parameters(self._operation.method, self._path, values)
        for name, parameter in self._signature.from_model.items():
            if parameter.location == "path" and parameter.name in ambiguous:
                raise refusal([((name,), "with this value, the URL would be that of another operation")])

    def _parameter(self, name: str) -> Parameter:
        """The parameter for an argument. Any other name is a property that the body takes without listing it."""
        if name in self._signature.from_model:
            return self._signature.from_model[name]
        if self._is_reserved_in_body(name):
            raise Unsendable("unknown name")
        return Parameter(name, "body", self._signature.extra_properties or {})

    def _is_reserved_in_body(self, name: str) -> bool:
        """Whether a name is the application's to set. Many servers merge the body with the other parameters."""
        reserved = {*self._signature.hidden_properties, _METHOD_OVERRIDE}
        if self._api.context_keys.occur_in({name: None}):
            return True
        return name.partition("[")[0].lower() in map(str.lower, reserved)

    def _add_argument(self, parameter: Parameter, value: Any) -> None:
        # The client may have been given a header, say after a login, since the tool's schema was made.
        if value is not None and self._api.credentials.is_set_by_client(parameter.location, parameter.name):
            raise Unsendable("the application sets it, so leave it out")
        if self._api.context_keys.occur_in(value):
            raise Unsendable(f"{_RESERVED_KEY}, which the application sets")
        is_whole_body = parameter.location == WHOLE_BODY and isinstance(value, dict)
        if is_whole_body and any(map(self._is_reserved_in_body, value)):
            raise Unsendable(_RESERVED_KEY)
        if self._signature.nested_keys:
            value = self._api.context_keys.fill(value, [parameter.schema], self._context_values, self.used_keys)
        is_dropped = value is not None and _is_empty(value) and self._drops_empty_values(parameter)
        if is_dropped and parameter.is_required and parameter.location != "body":
            raise Unsendable("it is required, so it can't be empty")
        self._add(parameter, value)
        self._refuse_context_names_in_query()

    def _refuse_context_names_in_query(self) -> None:
        """Refuse an object in the query that spells a name which the context fills, such as `filter[tenant]`."""
        filled = [
            parameter.name.lower()
            for key, parameter in self._signature.from_context
            if parameter.location == "query" and key not in self._signature.nested_keys
        ]
        for field in self._query:
            key = unquote(field.partition("=")[0]).lower()
            if any(key == name or key.startswith(f"{name}[") for name in filled):
                raise Unsendable(_RESERVED_KEY)

    def _add(self, parameter: Parameter, value: Any) -> None:
        name, location = parameter.name, parameter.location
        if location == WHOLE_BODY:
            self._body = value
            return
        if location == "body":
            self._properties[name] = value
            self._body = self._properties
            return
        if value is None and location != "path":
            return
        if parameter.media_type and is_json(parameter.media_type):
            value = as_json(value)
        style = parameter.style or "simple"
        explode = parameter.explode
        if location == "path":
            self._in_path[name] = self._path_text(parameter, styled_text(name, value, style, explode, percent_encode))
        elif location == "header":
            self._headers[name] = _header_text(styled_text(name, value, style, explode, str))
        elif location == "cookie":
            self._cookies += [f"{key}={text}" for key, text in styled_pairs(name, value, style, False, _cookie_text)]
        else:
            self._add_to_query(parameter, styled_pairs(name, value, style, explode, percent_encode))

    def _path_text(self, parameter: Parameter, text: str) -> str:
        # Many servers decode %2F before they route, so encoding a slash doesn't keep it in its segment.
        segments = re.split(r"[/\\]", unquote(text))
        if len(segments) > 1 and not (parameter.allows_slashes or parameter.name in self._api.allow_slashes):
            raise Unsendable("it is one segment of a URL's path, so it can't hold a slash")
        if any(segment in ("", ".", "..") for segment in segments):
            raise Unsendable('it is part of a URL\'s path, so no segment of it can be empty, "." or ".."')
        return text

    def _add_to_query(self, parameter: Parameter, fields: list[tuple[str, str]]) -> None:
        """Add fields to the query. An exploded object's keys must not replace the application's parameters."""
        keys = {key.partition("[")[0].lower() for key, _ in fields}
        keys.discard(parameter.name.partition("[")[0].lower())
        keys.difference_update(self._api.context_keys.by_lower_name)  # only the context can have put these in
        if keys:
            others = {each.name.lower() for each in self._operation.parameters if each.location == "query"}
            others |= {key.lower() for key, _ in parse_qsl(self._fixed_query, keep_blank_values=True)}
            others.add(_METHOD_OVERRIDE)
            if any(key in others or self._api.credentials.is_reserved("query", key) for key in keys):
                raise Unsendable(_RESERVED_KEY)
        self._query += [f"{percent_encode(key)}={text}" for key, text in fields]

    def build(self) -> httpx2.Request:
        """The request. Raises `ArgumentError` if its body or its URL can't be written."""
        operation = self._operation
        content: dict[str, Any] = {}
        try:
            if operation.body and self._body is not _NO_BODY:
                self._headers["Content-Type"], content = write_body(operation.body, self._body, self._signature)
            url = self._api.base_url(operation) + self._filled(self._path)
            request = self._api.client.build_request(operation.method, url, headers=self._headers, **content)
            self._add_query_and_cookies(request)
        except (Unsendable, httpx2.InvalidURL) as error:
            raise refusal([((), str(error))]) from None
        return request

    def _add_query_and_cookies(self, request: httpx2.Request) -> None:
        """Add the query and the cookies. They come last, since the client's own would otherwise replace them."""
        ours = [*self._query, *self._context_query]
        query = [*_without(request.url.query.decode().split("&"), ours), self._filled(self._fixed_query), *ours]
        if any(query):
            request.url = request.url.copy_with(query="&".join(filter(None, query)).encode())
        if self._cookies:
            clients = _without(request.headers.get("Cookie", "").split(";"), self._cookies)
            request.headers["Cookie"] = "; ".join([*clients, *self._cookies])

    def _filled(self, template: str) -> str:
        parts = PLACEHOLDER.split(template)
        parts[::2] = [quote(text, safe="/%!$&'()*+,;=:@") for text in parts[::2]]
        parts[1::2] = [self._in_path[name] for name in parts[1::2]]
        return "".join(parts)


def _is_empty(value: Any) -> bool:
    """Whether `value` holds nothing but nulls, empty lists and empty objects."""
    if isinstance(value, dict):
        return all(map(_is_empty, value.values()))
    if isinstance(value, list):
        return all(map(_is_empty, value))
    return value is None


def _without(fields: list[str], ours: list[str]) -> list[str]:
    """The client's `name=value` fields that ours don't replace. Its cookies may be those of the last user."""
    names = {field.partition("=")[0] for field in ours}
    return [field for field in map(str.strip, fields) if field and field.partition("=")[0] not in names]


def _cookie_text(text: str) -> str:
    return quote(text, safe=_COOKIE_OCTETS)


def _header_text(text: str) -> str:
    if not (text.isascii() and text.replace("\t", " ").isprintable()):
        raise Unsendable("it is an HTTP header, so it can hold only printable ASCII on one line")
    return text.strip()

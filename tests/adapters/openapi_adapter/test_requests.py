"""Arguments reach their places in a request, and no others."""

import json
import uuid
from urllib.parse import parse_qsl

import httpx2
import pytest
from pydantic import SecretStr

from adapters.openapi_adapter.support import record
from toolbind import ApprovalRequired, ArgumentError, BindingError, DefinitionError, FunctionCallContent, Toolset
from toolbind.kit import approval_question
from toolbind_openapi import from_spec

TEXT, LIST, OBJECT = "blue", ["blue", "black"], {"R": 100, "G": 200}
FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"


def parameter(name, location, **more):
    return {"name": name, "in": location, "schema": {}, **more}


@pytest.mark.parametrize(
    ("location", "style", "explode", "expected"),
    [  # the table of style examples in OpenAPI 3.1.1
        ("path", "simple", False, ["blue", "blue,black", "R,100,G,200"]),
        ("path", "simple", True, ["blue", "blue,black", "R=100,G=200"]),
        ("path", "label", False, [".blue", ".blue,black", ".R,100,G,200"]),
        ("path", "label", True, [".blue", ".blue.black", ".R=100.G=200"]),
        ("path", "matrix", False, [";c=blue", ";c=blue,black", ";c=R,100,G,200"]),
        ("path", "matrix", True, [";c=blue", ";c=blue;c=black", ";R=100;G=200"]),
        ("query", "form", False, ["c=blue", "c=blue,black", "c=R,100,G,200"]),
        ("query", "form", True, ["c=blue", "c=blue&c=black", "R=100&G=200"]),
        ("query", "spaceDelimited", False, ["c=blue", "c=blue%20black", "c=R%20100%20G%20200"]),
        ("query", "pipeDelimited", False, ["c=blue", "c=blue%7Cblack", "c=R%7C100%7CG%7C200"]),
        ("query", "deepObject", True, ["c=blue", "c%5B0%5D=blue&c%5B1%5D=black", "c%5BR%5D=100&c%5BG%5D=200"]),
        ("header", "simple", False, ["blue", "blue,black", "R,100,G,200"]),
        ("header", "simple", True, ["blue", "blue,black", "R=100,G=200"]),
    ],
)
def test_styles(api, location, style, explode, expected):
    path = "/{c}" if location == "path" else "/"
    tools = api.tools(path, parameters=[parameter("c", location, style=style, explode=explode)])
    requests = [api.sent(tools, {"c": value}) for value in (TEXT, LIST, OBJECT)]
    written = [each.headers.get("c") or each.url.raw_path.decode().lstrip("/?") for each in requests]
    assert written == expected


def test_scalars_are_written_as_servers_read_them(api):
    tools = api.tools(parameters=[parameter(name, "query") for name in "abcde"])
    request = api.sent(tools, {"a": True, "b": 1e-7, "c": None, "d": "", "e": "é &=+#"})
    assert request.url.query == b"a=true&b=0.0000001&d=&e=%C3%A9%20%26%3D%2B%23"


def test_a_parameter_with_json_content(api):
    tools = api.tools(parameters=[{"name": "f", "in": "query", "content": {"application/json": {"schema": {}}}}])
    assert api.sent(tools, {"f": {"a": [1]}}).url.params["f"] == '{"a":[1]}'


@pytest.mark.parametrize("value", ["..", ".", "", "a/b", "../admin", "a\\b", "//other.test", None])
def test_a_value_cant_leave_its_path_segment(api, value):
    assert "id" in api.refusal(api.tools("/users/{id}/posts", parameters=[parameter("id", "path")]), {"id": value})


def test_nobody_is_asked_to_approve_a_request_that_cant_be_sent():
    operation = {"operationId": "remove", "parameters": [parameter("id", "path")]}
    client = httpx2.Client(base_url="https://api.test", transport=httpx2.MockTransport(pytest.fail))
    tools = from_spec({"openapi": "3.1.0", "paths": {"/users/{id}": {"delete": operation}}}, client)
    (result,) = tools.call([FunctionCallContent("1", "remove", {"id": ".."})])
    assert result.is_error and '".."' in result.text
    with pytest.raises(ApprovalRequired):
        tools.call([FunctionCallContent("2", "remove", {"id": "ann"})])


@pytest.mark.parametrize("value", ["a?b=1", "a#b", "%2e%2e", "..;", "@other.test", "a b\r\n", "{id}", "日本"])
def test_a_path_value_stays_text(api, value):
    url = api.sent(api.tools("/{id}/posts"), {"id": value}).url
    assert (url.host, url.path, url.query, url.raw_path.count(b"/")) == ("api.test", f"/{value}/posts", b"", 2)


def test_slashes_where_they_are_allowed(api):
    marked = api.tools("/files/{p}", parameters=[parameter("p", "path", **{"x-multi-segment": True})])
    for tools in (marked, api.tools("/files/{p}", options={"allow_slashes": ["p"]})):
        assert api.sent(tools, {"p": "src/a.py"}).url.raw_path == b"/files/src%2Fa.py"
        assert '".."' in api.refusal(tools, {"p": "src/../../admin"})


@pytest.mark.parametrize("value", ["a\r\nX-Admin: 1", "a\n", "\x00", "é"])
def test_a_value_cant_add_a_header(api, value):
    assert "one line" in api.refusal(api.tools(parameters=[parameter("X-Note", "header")]), {"X-Note": value})


def test_an_item_cant_pass_for_two(api):
    tools = api.tools(
        parameters=[parameter("a", "query", explode=False), parameter("b", "query", style="pipeDelimited")]
    )
    assert api.sent(tools, {"a": ["x,y", "z"]}).url.query == b"a=x%2Cy,z"
    assert "separates" in api.refusal(tools, {"b": ["x|y"]})


@pytest.mark.parametrize("key", ["tenant", "Tenant", "tenant[]", "appid", "api_key"])
def test_an_objects_keys_cant_stand_in_for_trusted_parameters(api, key):
    parameters = [parameter("filter", "query"), parameter("tenant", "query")]
    client = api.client(params={"appid": "secret"})
    tools = api.tools(parameters=parameters, client=client, options={"from_context": ["tenant"]})
    tools = tools.scoped(context={"tenant": "ann"})
    assert "another parameter" in api.refusal(tools, {"filter": {key: "bo"}})
    assert api.sent(tools, {"filter": {"a": 1}}).url.query == b"appid=secret&a=1&tenant=ann"


def test_credentials_are_never_parameters(api):
    hidden = [
        *(parameter(name, "header") for name in ("Authorization", "X-Secret", "X-Api-Key", "Host", "X-Version")),
        parameter("session", "cookie"),
        parameter("access_token", "query"),
        parameter("token", "query", description="Authentication token."),
    ]
    shown = [parameter("page_token", "query"), parameter("key", "query", description="The cache's key.")]
    root = {"components": {"securitySchemes": {"k": {"type": "apiKey", "in": "header", "name": "x-secret"}}}}
    client = api.client(headers={"X-Secret": "s", "X-Version": "2"})
    tools = api.tools(parameters=hidden + shown, root=root, client=client)
    assert list(tools["op"].json_schema["properties"]) == ["page_token", "key"]
    assert api.sent(tools).headers["X-Secret"] == "s"
    api.refusal(tools, {"X-Secret": "mine"})


@pytest.mark.parametrize("media_type", ["application/json", FORM])
def test_a_secret_in_a_body_is_the_applications_to_give(api, media_type):
    schema = record("access_token", access_token={}, note={}, api_key={"type": "boolean"})

    def tools(**options):
        parameters = [parameter("clientSecret", "query")]
        return api.posting(schema | {"additionalProperties": True}, media_type, parameters=parameters, options=options)

    assert list(tools()["op"].json_schema["properties"]) == ["note", "api_key"]
    assert "unknown" in api.refusal(tools(), {"access_token": "mine"})
    assert b"hers" in api.sent(tools(from_context=["access_token"]).scoped(context={"access_token": "hers"})).content
    assert b"leaked" in api.sent(tools(allow_secrets=["access_token"]), {"access_token": "leaked"}).content
    api.reply = lambda request: httpx2.Response(422)
    assert "had no access_token, which only the application can give" in api.call(tools()).text


def test_the_clients_own_credential_cant_be_allowed(api):
    client, options = api.client(params={"api_key": "k"}), {"allow_secrets": ["api_key"]}
    tools = api.tools(parameters=[parameter("api_key", "query")], client=client, options=options)
    assert tools["op"].json_schema["properties"] == {}


@pytest.mark.parametrize("number", ["12345678901234567890.123456789", "0.10000000000000000001", "99999999999999.99"])
def test_a_number_keeps_every_digit(api, number):
    schema = record(a={"type": "number"}, b={"type": "array", "items": {"type": "number"}}, c={})
    tools = api.posting(schema, parameters=[parameter("q", "query")], options={"requires_approval": True})
    text = f'{{"q": {number}, "a": {number}, "b": ["{number}", 0.5], "c": {{"d": {number}}}}}'
    request = api.sent(Toolset(tools, approve=lambda request: True), text)
    assert request.url.params["q"] == number
    assert request.content.decode() == f'{{"a":{number},"b":[{number},0.5],"c":{{"d":{number}}}}}'


def test_from_context_fills_every_location(api):
    parameters = [parameter("owner", "path"), parameter("X-Tenant", "header"), parameter("sid", "cookie")]
    schema = record("owner", owner={"type": "string"}, title={"type": "string"}) | {"additionalProperties": True}
    options = {"from_context": ["owner", "x-tenant", "sid"]}
    tools = api.posting(schema, path="/{owner}", parameters=parameters, options=options)
    assert list(tools["op"].json_schema["properties"]) == ["title"]
    owner = uuid.UUID(int=1)
    scoped = tools.scoped(context={"owner": owner, "x-tenant": 7, "sid": "a;b"})
    request = api.sent(scoped, {"title": "t", "more": 1})
    assert (request.url.path, request.headers["X-Tenant"], request.headers["Cookie"]) == (f"/{owner}", "7", "sid=a%3Bb")
    assert json.loads(request.content) == {"title": "t", "more": 1, "owner": str(owner)}
    assert "unknown name" in api.refusal(scoped, {"Owner": "bo"})
    with pytest.raises(BindingError, match="context="):
        api.call(tools)
    with pytest.raises(DefinitionError, match="'ownr'"):
        api.tools("/{owner}", options={"from_context": ["ownr"]})


def test_names_change_only_where_they_collide(api):
    parameters = [parameter("id", "path"), parameter("id", "query"), parameter("page[size]", "query")]
    tools = api.posting(record("id", id={}, self={}), path="/{id}", parameters=parameters)
    assert list(tools["op"].json_schema["properties"]) == ["id", "query_id", "page[size]", "body_id", "self"]
    request = api.sent(tools, {"id": 1, "query_id": 2, "body_id": 3, "self": 4})
    assert (request.url.raw_path, json.loads(request.content)) == (b"/1?id=2", {"id": 3, "self": 4})


def test_an_update_sends_no_defaults_and_keeps_nulls(api):
    schema = record(private={"type": "boolean", "default": False}, due={"type": "string", "nullable": True})
    tools = api.posting(schema)
    assert tools["op"].json_schema["properties"]["private"]["description"] == "Default: false."
    assert json.loads(api.sent(tools, {"due": None, "private": None}).content) == {"due": None}


def test_arguments_are_checked_before_anything_is_sent(api):
    tools = api.posting(record("n", n={"type": "integer", "minimum": 0, "exclusiveMinimum": True}))
    assert api.sent(tools, {"n": "2"}).content == b'{"n":2}'
    for arguments in ({}, {"n": 0}, {"n": 1, "m": 1}):
        api.refusal(tools, arguments)
        with pytest.raises(ArgumentError):
            tools["op"].invoke(arguments)


def test_a_body_of_alternatives(api):
    base = record("name", name={"type": "string"}, id={"type": "integer", "readOnly": True}) | {
        "required": ["name", "id"]
    }
    arms = [record("url", url={"type": "string"}), record("text", text={"type": "string"})]
    tools = api.posting({"allOf": [base, {"oneOf": arms}]})
    schema = tools["op"].json_schema
    assert (list(schema["properties"]), schema["required"]) == (["name", "url", "text"], ["name"])
    assert "url; or text" in schema["description"]
    assert json.loads(api.sent(tools, {"name": "a", "text": "b"}).content) == {"name": "a", "text": "b"}
    api.refusal(tools, {"name": "a"})


def test_an_optional_body_is_whole_or_absent(api):
    tools = api.posting(record("a", a={}, b={}), required=False)
    assert api.sent(tools).content == b""
    assert '"a" is a required' in api.refusal(tools, {"b": 1})
    assert api.sent(api.posting(record(a={}))).content == b"{}"


@pytest.mark.parametrize(
    ("media_type", "schema", "value", "content"),
    [
        ("application/json", {"type": "array"}, [1], b"[1]"),
        ("application/merge-patch+json", {"type": "object"}, {"a": None}, b'{"a":null}'),
        ("application/json", {"type": "string"}, "a", b'"a"'),
        ("text/plain", {"type": "string"}, "data:text/plain,é", "data:text/plain,é".encode()),
        ("application/xml", record(a={}), "<a/>", b"<a/>"),
        ("application/octet-stream", {}, "data:image/png;base64,AAE=", b"\x00\x01"),
    ],
)
def test_bodies_without_properties(api, media_type, schema, value, content):
    request = api.sent(api.posting(schema, media_type), {"body": value})
    assert (request.headers["Content-Type"], request.content) == (media_type, content)


def test_a_form_with_deep_objects(api):
    encoding = {name: {"style": "deepObject", "explode": True} for name in ("items", "metadata")}
    client = api.client(headers={"Content-Type": "application/json"})
    tools = api.posting(record(items={}, metadata={}, tags={}, json={}), FORM, encoding, client=client)
    arguments = {"items": [{"price": "p&q", "on": True}], "metadata": {"a": 1}, "tags": ["x", "y"], "json": {"a": 1}}
    request = api.sent(tools, arguments)
    assert request.headers["Content-Type"] == FORM
    assert parse_qsl(request.content.decode()) == [
        *[("items[0][price]", "p&q"), ("items[0][on]", "true"), ("metadata[a]", "1")],
        *[("tags", "x"), ("tags", "y"), ("json", '{"a":1}')],
    ]
    assert "bracket" in api.refusal(tools, {"metadata": {"a][b": 1}})


@pytest.mark.parametrize(
    ("base_url", "server", "expected"),
    [
        ("http://api.test/v2/", "https://real.test/v1", "http://api.test/v2/x?fixed=1&q=2"),
        ("http://api.test", "/v1", "http://api.test/v1/x?fixed=1&q=2"),
        ("http://api.test/v1", "/v1", "http://api.test/v1/x?fixed=1&q=2"),
        ("", "https://{region}.test/v1", "https://eu.test/v1/x?fixed=1&q=2"),
    ],
)
def test_the_url(api, base_url, server, expected):
    root = {"servers": [{"url": server, "variables": {"region": {"default": "eu"}}}]}
    tools = api.tools(
        "/x?fixed=1", client=api.client(base_url=base_url), root=root, parameters=[parameter("q", "query")]
    )
    assert str(api.sent(tools, {"q": 2}).url) == expected


@pytest.mark.parametrize("method", ["get", "head", "post", "put", "patch", "delete", "options"])
def test_only_reads_run_without_approval(api, method):
    tools = from_spec({"openapi": "3.0.0", "paths": {"/x": {method: {"operationId": "op"}}}}, api.client())
    assert tools["op"].read_only is (method in ("get", "head"))
    if tools["op"].read_only:
        assert api.sent(tools).method == method.upper()
    else:
        with pytest.raises(ApprovalRequired):
            api.call(tools)


def test_an_approval_predicate_can_read_the_method(api):
    options = {"requires_approval": lambda arguments, call: call.tool.additional_properties["method"] == "DELETE"}
    api.sent(api.tools(method="post", options=options))
    with pytest.raises(ApprovalRequired):
        api.call(api.tools(method="delete", options=options))


@pytest.mark.parametrize(
    ("own", "other", "value", "is_refused"),
    [
        ("/users/{id}", "/users/all", "all", True),
        ("/users/{id}", "/users/all", "al", False),
        ("/users/{id}/keys", "/users/all/{kind}", "all", True),
        ("/users/{id}", "/{kind}/all", "all", False),
        ("/jobs/{id}", "/jobs/{job}:purge", "7:purge", True),
        ("/jobs/{id}:purge", "/jobs/{job}", "7", False),
        ("/compare/{id}", "/compare/{base}...{head}", "a...b", False),
        ("/branches/{id}", "/branches/{branch}/protection", "main/protection", True),
        ("/branches/{id}", "/branches/{branch}/protection", "fix/typo", False),
    ],
)
def test_a_value_cant_lead_to_another_operation(api, own, other, value, is_refused):
    paths = {own: {"delete": {"operationId": "op"}, "put": {"operationId": "put"}}, other: {"delete": {}}}
    tools = from_spec({"openapi": "3.1.0", "paths": paths}, api.client(), requires_approval=False, allow_slashes=["id"])
    tools = tools.filter(lambda tool: tool.additional_properties["path"] == own)
    api.sent(tools, {"id": value}, "put")
    assert ("another operation" in api.call(tools, {"id": value}).text) is is_refused
    assert bool(api.requests) is not is_refused


def test_the_context_may_name_a_more_specific_path(api):
    paths = {"/users/{id}": {"get": {"operationId": "op"}}, "/users/me": {"get": {}}}
    tools = from_spec({"openapi": "3.1.0", "paths": paths}, api.client(), from_context=["id"])
    assert api.sent(tools.scoped(context={"id": "me"})).url.path == "/users/me"


@pytest.mark.parametrize("empty", [[], {}, [None], {"a": []}])
def test_a_filter_never_vanishes(api, empty):
    options = {"from_context": ["ids"]}
    in_query = api.tools(parameters=[parameter("ids", "query")], options=options)
    for tools in (in_query, api.posting(record(ids={}), FORM, options=options)):
        with pytest.raises(BindingError, match="empty"):
            api.call(tools.scoped(context={"ids": empty}))
    assert "can't be empty" in api.refusal(
        api.tools(parameters=[parameter("ids", "query", required=True)]), {"ids": empty}
    )


def test_a_users_own_credentials_arrive_whole_and_alone(api):
    api.reply = lambda request: httpx2.Response(200, headers={"Set-Cookie": "sid=last-user"})
    client = api.client(params={"key": "shared", "v": "1"}, cookies={"theme": "dark"})
    parameters = [parameter("sid", "cookie"), parameter("key", "query")]
    tools = api.tools(parameters=parameters, client=client, options={"from_context": ["sid", "key"]})
    for _ in range(2):
        request = api.sent(tools.scoped(context={"sid": "a+/b%3A==", "key": SecretStr("mine")}))
        assert (request.headers["Cookie"], request.url.query) == ("theme=dark; sid=a+/b%3A==", b"v=1&key=mine")


def test_a_header_that_the_client_gets_later_stays_its_own(api):
    client = api.client()
    tools = api.tools(parameters=[parameter("X-Account", "header")], client=client)
    api.sent(tools, {"X-Account": "any"})
    client.headers["X-Account"] = "ann"
    assert "leave it out" in api.refusal(tools, {"X-Account": "bo"})


@pytest.mark.parametrize("key", ["tenant", "_method"])
def test_free_keys_cant_replace_the_context_or_the_method(api, key):
    more = {
        "parameters": [parameter("tenant", "query"), parameter("q", "query")],
        "options": {"from_context": ["tenant"]},
    }
    extras = api.posting(record(a={}) | {"additionalProperties": True}, **more).scoped(context={"tenant": "ann"})
    api.refusal(extras, {key: "x"})
    api.refusal(extras, {"q": {key: "x"}})
    for media_type in (FORM, "application/json"):
        free = api.posting({"type": "object"}, media_type, **more).scoped(context={"tenant": "ann"})
        api.refusal(free, {"body": {key: "x"}})


def test_an_approver_sees_every_digit_that_is_sent(api):
    tools = api.posting(record(amounts={"type": "array", "items": {}}), options={"requires_approval": True})
    with pytest.raises(ApprovalRequired) as raised:
        api.call(tools, '{"amounts": [1.5, 12345678901234567.25]}')
    assert 'amounts: [1.5, "12345678901234567.25"]' in approval_question(raised.value.requests[0])


@pytest.mark.parametrize("name", ["my résumé (1).png", '"my résumé (1).png"', "../my%20résumé%20(1).png"])
def test_a_data_uri_may_have_any_file_name(api, name):
    tools = api.posting(record(file={"type": "string", "format": "binary"}), "multipart/form-data")
    sent = api.sent(tools, {"file": f"data:image/png;name={name};base64,aGk="}).content.decode()
    assert 'filename="my résumé (1).png"\r\nContent-Type: image/png\r\n\r\nhi\r\n' in sent


@pytest.mark.parametrize(
    ("media_type", "schema", "shown"),
    [
        ("application/json", {"format": "binary"}, {}),
        ("application/json", {"contentMediaType": "text/markdown"}, {}),
        (MULTIPART, {"contentMediaType": "application/octet-stream", "format": "base64"}, {"format": "base64"}),
        (MULTIPART, {"contentMediaType": "image/png", "contentEncoding": "base64"}, {"format": "base64"}),
    ],
)
def test_only_what_is_sent_as_a_file_is_described_as_one(api, media_type, schema, shown):
    tools = api.posting(record(data={"type": "string"} | schema), media_type)
    assert tools["op"].json_schema["properties"]["data"] == {"type": "string"} | shown
    assert b"filename" not in api.sent(tools, {"data": "aGk="}).content


def test_a_body_of_several_types_is_multipart_only_with_a_file(api):
    schema = record(note={"type": ["string", "null"]}, file={"format": "binary", "description": "The scan."})
    content = {media_type: {"schema": schema} for media_type in (MULTIPART, FORM, "application/json")}
    tools = api.tools(method="patch", requestBody={"content": content})
    assert tools["op"].json_schema["properties"]["file"]["description"].startswith("The scan. A file: ")
    assert api.sent(tools, {"note": None}).content == b'{"note":null}'
    assert b'filename="file.txt"' in api.sent(tools, {"note": "a", "file": "text"}).content


def test_multipart_whose_parts_have_no_names_isnt_used(api):
    file = {"schema": {"type": "string", "format": "binary"}}
    tools = api.tools(method="put", requestBody={"content": {MULTIPART: file, "image/png": file}})
    assert api.sent(tools, {"body": "data:image/png;base64,aGk="}).content == b"hi"
    with pytest.warns(UserWarning, match="multipart body doesn't name its parts"):
        assert not list(api.tools(method="put", requestBody={"content": {MULTIPART: file}}))


def test_half_a_surrogate_pair_is_refused(api):
    assert "surrogate" in api.refusal(api.tools("/{id}"), {"id": "\ud800"})


def test_properties_beside_a_reference_add_to_it(api):
    root = {"components": {"schemas": {"Base": record("a", a={"type": "string"})}}}
    tools = api.posting({"$ref": "#/components/schemas/Base"} | record("b", b={}), root=root)
    schema = tools["op"].json_schema
    assert list(schema["properties"]) == schema["required"] == ["a", "b"]


def test_a_deep_object_cant_spell_a_name_that_the_context_fills(api):
    parameters = [parameter("filter", "query", style="deepObject"), parameter("filter[tenant]", "query")]
    tools = api.tools(parameters=parameters, options={"from_context": ["filter[tenant]"]})
    tools = tools.scoped(context={"filter[tenant]": "ann"})
    for value in ("bo", ["bo"]):
        assert "another parameter" in api.refusal(tools, {"filter": {"tenant": value}})
    assert dict(api.sent(tools, {"filter": {"a": 1}}).url.params) == {"filter[a]": "1", "filter[tenant]": "ann"}


def test_a_body_too_complex_to_take_apart_cant_set_a_name_of_the_context(api):
    schema = {"oneOf": [record(owner={}, kind={"const": number}) for number in range(100)]}
    tools = api.posting(schema, path="/{owner}", options={"from_context": ["owner"]}).scoped(context={"owner": "ann"})
    api.refusal(tools, {"body": {"owner": "bo"}})
    assert json.loads(api.sent(tools, {"body": {"kind": 1}}).content) == {"kind": 1, "owner": "ann"}

"""The context's values reach every place that has their name, and the model's values reach none of them."""

import json

import httpx2
import pytest
from pydantic import BaseModel, Field, SecretBytes, SecretStr

from adapters.openapi_adapter.support import record
from toolbind import BindingError, DelegatingAIFunction, FunctionCallContent, Toolset

TEXT = {"type": "string"}
TENANT = {"from_context": ["tenant"]}


def posting(api, schema, *more, **options):
    return api.posting(schema, *more, options=TENANT, **options).scoped(context={"tenant": "ann"})


LINE = record("tenant", tenant=TEXT, sku=TEXT)
KINDS = [record("kind", kind={"const": "own"}, tenant=TEXT), record("kind", kind={"enum": ["public"]})]


@pytest.mark.parametrize(
    ("schema", "value", "expected"),
    [
        (LINE, {"sku": "a"}, {"sku": "a", "tenant": "ann"}),
        (record(Tenant=TEXT, sku=TEXT), {}, {"Tenant": "ann"}),
        (record("tenant"), {}, {"tenant": "ann"}),
        (record(line=LINE), {"line": {}}, {"line": {"tenant": "ann"}}),
        ({"type": "array", "items": LINE}, [{}, {}], [{"tenant": "ann"}] * 2),
        ({"prefixItems": [{}, LINE]}, [{}, {}], [{}, {"tenant": "ann"}]),
        ({"additionalProperties": LINE}, {"a": {}}, {"a": {"tenant": "ann"}}),
        ({"allOf": [record(note=TEXT), LINE], "nullable": True}, {"note": "n"}, {"note": "n", "tenant": "ann"}),
        ({"oneOf": KINDS}, {"kind": "own"}, {"kind": "own", "tenant": "ann"}),
        ({"oneOf": KINDS}, {"kind": "public"}, {"kind": "public"}),
    ],
)
def test_nested_properties_are_hidden_and_filled(api, schema, value, expected):
    tools = posting(api, record(data=schema))
    assert "tenant" not in json.dumps(tools["op"].json_schema).lower()
    assert json.loads(api.sent(tools, {"data": value}).content) == {"data": expected}


def test_a_recursive_schema_is_filled_at_every_depth(api):
    node = {"$ref": "#/components/schemas/Node"}
    root = {"components": {"schemas": {"Node": record(tenant=TEXT, next=node)}}}
    request = api.sent(posting(api, {"type": "array", "items": node}, root=root), {"body": [{"next": {}}]})
    assert json.loads(request.content) == [{"next": {"tenant": "ann"}, "tenant": "ann"}]


@pytest.mark.parametrize("key", ["tenant", "TENANT", "tenant[]", "where[tenant][in]"])
@pytest.mark.parametrize("place", ["line", "free"])
def test_the_model_cant_set_one_at_any_depth(api, place, key):
    tools = posting(api, record(line=LINE, free={"type": "object"}))
    api.refusal(tools, {place: {key: "bo"}})
    api.refusal(tools, {"free": {"deeper": [{key: "bo"}]}})


@pytest.mark.parametrize("declared", [{}, {"tenant": {"readOnly": True}}])
def test_nor_in_the_open_body_of_an_operation_that_lacks_it(api, declared):
    body = {"content": {"application/json": {"schema": record(sku=TEXT, **declared) | {"additionalProperties": True}}}}
    paths = {"/{tenant}": {"get": {}}, "/x": {"post": {"operationId": "op", "requestBody": body}}}
    tools = api.tools(root={"paths": paths}, options=TENANT)
    api.refusal(tools, {"Tenant": "bo"})
    assert json.loads(api.sent(tools, {"note": "n"}).content) == {"note": "n"}


@pytest.mark.parametrize("name", ["filter[tenant]", "filter.Tenant", "tenant[]", "filter[tenant][]"])
def test_a_nested_property_may_be_spelled_as_one_name(api, name):
    parameters = [{"name": each, "in": "query"} for each in (name, "tenant.plan")]
    tools = api.tools(parameters=parameters, options=TENANT).scoped(context={"tenant": "ann"})
    assert list(tools["op"].json_schema["properties"]) == ["tenant.plan"]
    assert dict(api.sent(tools).url.params) == {name: "ann"}


@pytest.mark.parametrize(("style", "expected"), [("deepObject", "filter[tenant]"), ("form", "tenant")])
@pytest.mark.parametrize("arguments", [{}, {"filter": None}, {"filter": {}}])
def test_a_filter_that_is_left_out_still_has_its_tenant(api, style, expected, arguments):
    parameters = [{"name": "filter", "in": "query", "style": style, "schema": LINE}]
    tools = api.tools(parameters=parameters, options=TENANT).scoped(context={"tenant": "ann"})
    assert dict(api.sent(tools, arguments).url.params) == {expected: "ann"}


def test_an_object_is_added_only_where_the_request_needs_it(api):
    schema = record(query=record(where={"anyOf": [LINE, {"type": "null"}]}))
    assert json.loads(api.sent(posting(api, schema)).content) == {"query": {"where": {"tenant": "ann"}}}
    assert api.sent(posting(api, schema, path="/{tenant}")).content == b"{}"
    body = {"required": True, "content": {"application/json": {"schema": schema}}}
    update = api.tools(method="patch", requestBody=body, options=TENANT).scoped(context={"tenant": "ann"})
    assert api.sent(update).content == b"{}"
    assert "where.sku" in api.refusal(posting(api, record(where=record("sku", tenant=TEXT, sku=TEXT))))


@pytest.mark.parametrize("arguments", [{}, *({"query": {"filters": each}} for each in (None, [], [{}]))])
def test_a_list_that_alone_holds_the_name_needs_an_item(api, arguments):
    schema = record(query=record(filters={"type": "array", "items": record(where=LINE), "nullable": True}))
    assert "query.filters[0].where: required" in api.refusal(posting(api, schema), arguments)
    api.sent(posting(api, schema, path="/{tenant}"), arguments)


def test_a_body_that_the_context_cant_fill_is_skipped(api):
    item = {"get": {}, "post": {"requestBody": {"content": {"application/xml": {"schema": LINE}}}}}
    with pytest.warns(UserWarning, match="application/xml body, and with it 'tenant'"):
        assert len(api.tools(root={"paths": {"/{tenant}": item}}, options=TENANT)) == 1


@pytest.mark.parametrize("context", [{}, {"tenant": None}, {"tenant": []}, {"tenant": object()}, {"tenant": 1e999}])
@pytest.mark.parametrize("schema", [TEXT, LINE], ids=["parameter", "nested"])
def test_a_missing_value_stops_the_batch_before_any_call(api, schema, context):
    name = "tenant" if schema is TEXT else "filter"
    tools = api.tools(parameters=[{"name": name, "in": "query", "schema": schema}], options=TENANT)
    reshaped = DelegatingAIFunction(tools["op"])
    reshaped.json_schema = record(other=TEXT)
    for second in (tools, tools.searchable(), reshaped):
        both = Toolset([api.tools().prefixed("first_"), second], context=context)
        with pytest.raises(BindingError, match="'tenant'"):
            both.call([FunctionCallContent("1", "first_op", {}), FunctionCallContent("2", "op", {})])
    assert not api.requests


class Login(BaseModel):
    word: SecretStr = Field(alias="Word")


@pytest.mark.parametrize(
    ("value", "sent", "shown"),
    [
        (SecretStr("1234"), "1234", "[hidden]"),
        (SecretStr('s3cret"pïn'), 's3cret"pïn', "[hidden]"),
        (SecretBytes(b"s3cret-pin"), "s3cret-pin", "[hidden]"),
        ({"a": [SecretStr("s3cret-pin")]}, {"a": ["s3cret-pin"]}, {"a": ["[hidden]"]}),
        (Login(Word="s3cret-pin"), {"Word": "s3cret-pin"}, {"Word": "[hidden]"}),
        ({"password": "s3cret-pin"}, {"password": "s3cret-pin"}, {"password": "[hidden]"}),
    ],
)
def test_a_secret_is_sent_as_it_is_and_hidden_in_an_error(api, value, sent, shown):
    api.reply = lambda request: httpx2.Response(422, text=json.dumps(json.loads(request.content)))
    tools = api.posting(record(login={}), options={"from_context": ["login"]}).scoped(context={"login": value})
    assert api.call(tools).text.endswith(json.dumps({"login": shown}))
    assert json.loads(api.requests[0].content) == {"login": sent}


def test_a_marked_secret_is_hidden_in_a_result_too(api):
    api.reply = lambda request: httpx2.Response(200, json=json.loads(request.content))
    tools = posting(api, record(tenant=TEXT)).scoped(context={"tenant": SecretStr("s3cret-pin")})
    assert api.call(tools).result == {"tenant": "[hidden]"}


def test_a_nested_secret_is_hidden_in_an_error(api):
    api.reply = lambda request: httpx2.Response(400, content=request.content)
    tools = api.posting(record(auth=record(pin=TEXT)), options={"from_context": ["pin"]})
    assert api.call(tools.scoped(context={"pin": SecretStr("s3cret-pin")})).text.endswith('{"pin":"[hidden]"}}')

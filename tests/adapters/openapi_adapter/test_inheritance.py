"""Classes, as the generators for .NET and Java write them."""

import json

import pytest

from adapters.openapi_adapter.support import record
from toolbind_openapi import from_spec

TEXT, CLOSED = {"type": "string"}, {"additionalProperties": False}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


@pytest.fixture(params=["body", "property"])
def takes(request, api):
    """Whether a value is sent as it is, for a schema that is the whole body or one of its properties."""

    def takes(schema, value, **schemas):
        if request.param == "property":
            schema, value = record(pet=schema), {"pet": value}
        tools = api.posting(schema, root={"components": {"schemas": schemas}})
        return not api.call(tools, value).is_error and json.loads(api.requests.pop().content) == value

    return takes


@pytest.mark.parametrize(
    "cat",
    [
        {"allOf": [ref("Pet"), record(lives=TEXT) | CLOSED]},
        {"allOf": [ref("Pet")]} | record(lives=TEXT) | CLOSED,
        {"allOf": [ref("Alias"), record(lives=TEXT), {"type": "object"} | CLOSED]},
    ],
)
def test_a_closed_class_takes_its_bases_properties(takes, cat):
    schemas = {"Pet": record(name=TEXT) | CLOSED, "Alias": {"allOf": [ref("Pet")]}, "Cat": cat}
    assert takes(ref("Cat"), {"name": "a", "lives": "9"}, **schemas)
    assert not takes(ref("Cat"), {"name": "a", "lies": "9"}, **schemas)


def test_a_read_only_property_isnt_required_by_another_part(takes):
    schemas = {"Entity": record(id=TEXT | {"readOnly": True}), "Pet": {"allOf": [ref("Entity"), record(name=TEXT)]}}
    schema = {"allOf": [ref("Pet"), {"required": ["id", "name"]}]}
    assert takes(schema, {"name": "a"}, **schemas)
    assert not takes(schema, {}, **schemas)


@pytest.mark.parametrize("listed", [[], ["Cat", "Lion", "Dog"], ["Pet", "Cat", "Lion", "Dog"]])
def test_a_base_takes_its_subtypes(takes, listed):
    mapping = {name.lower(): ref(name)["$ref"] for name in ("Pet", "Cat", "Lion", "Dog")}
    pet = record("kind", kind=TEXT, friend=ref("Pet")) | {"discriminator": {"propertyName": "kind", "mapping": mapping}}
    schemas = {
        "Pet": pet | {"oneOf": [ref(name) for name in listed]},
        "Cat": {"allOf": [ref("Pet"), record(lives={"type": "integer", "maximum": 9})]},
        "Lion": {"allOf": [ref("Cat"), record(pride=TEXT)]},
        "Dog": {"allOf": [ref("Pet"), record(bark=TEXT)]},
    }
    lion = {"kind": "lion", "lives": 1, "pride": "a", "friend": {"kind": "dog", "bark": "b"}}
    assert takes(ref("Pet"), lion, **schemas)
    assert not listed or takes({"allOf": [ref("Pet"), {"description": "Any pet."}]}, lion, **schemas)
    assert not takes(ref("Pet"), {"kind": "cat", "lives": 10}, **schemas)
    assert takes(ref("Pet"), {"kind": "pet"}, **schemas) == ("Pet" in listed or not listed)
    assert not takes(ref("Pet"), {"kind": "pet", "fiend": {}}, **schemas)
    assert not takes(ref("Dog"), {"kind": "dog", "lives": 1}, **schemas)


def test_swagger_2_selects_a_subtype_by_its_name(api):
    pet = {"$ref": "#/definitions/Pet"}
    definitions = {
        "Pet": record("kind", kind=TEXT) | {"discriminator": "kind"},
        "Cat": {"allOf": [pet, record(lives=TEXT)]},
        "Dog": {"allOf": [pet], "x-ms-discriminator-value": "hound"},
        "Broken": {"allOf": [pet, record(fins={"$ref": "fins.json"})]},
    }
    post = {"operationId": "op", "parameters": [{"name": "pet", "in": "body", "schema": pet}]}
    spec = {"swagger": "2.0", "definitions": definitions, "paths": {"/x": {"post": post}}}
    tools = from_spec(spec, api.client(), requires_approval=False)
    shown = tools["op"].json_schema["properties"]
    assert list(shown) == ["kind", "lives"] and '["Cat"]' in json.dumps(shown) and '["hound"]' in json.dumps(shown)
    assert api.sent(tools, {"kind": "Cat", "lives": "9"}).content == b'{"kind":"Cat","lives":"9"}'

"""No provider is sent a schema that it is known to refuse, and calls still reach the function."""

import json
import pickle
import re
from decimal import Decimal
from typing import Annotated

import pytest
from jsonschema import Draft202012Validator
from pydantic import Field

from apis import ANTHROPIC, CHAT
from toolbind import AIFunctionDeclaration, DefinitionError, ai_function, kit

TEXT = {"type": "string"}


def record(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def sent(api, tool, **options):
    return api.functions(api.module.definitions([tool], **options))[0]["parameters"]


def when(kind, **properties):
    return {"if": record(kind={"const": kind}), "then": record(**properties)}


ROOTS = {
    "tagged arms behind references": (
        {
            "oneOf": [{"$ref": "#/$defs/A"}, {"$ref": "#/$defs/B"}],
            "$defs": {
                "A": record(kind={"const": "a"}, x=TEXT),
                "B": record(kind={"const": "b"}, x={"type": "integer"}),
            },
        },
        [{"kind": "a", "x": "1"}, {"kind": "b", "x": 1}],
    ),
    "a union under allOf": (
        {"allOf": [record(id=TEXT), {"anyOf": [record(text=TEXT), record(link=TEXT)]}]},
        [{"id": "1", "text": "t"}, {"id": "1", "link": "l"}],
    ),
    "allOf beside properties": (
        record(id=TEXT) | {"allOf": [{"properties": {"text": TEXT}}]},
        [{"id": "1", "text": "t"}],
    ),
    "a nested allOf beside properties": (
        record(x=record(id=TEXT) | {"allOf": [record(text=TEXT)]}),
        [{"x": {"id": "1", "text": "t"}}],
    ),
    "a condition that adds a property": (
        record(kind=TEXT) | {"if": record(kind={"const": "a"}), "then": record(x=TEXT)},
        [{"kind": "a", "x": "1"}],
    ),
    "a recursive reference": (
        {"$ref": "#/$defs/N", "$defs": {"N": record(more={"type": "array", "items": {"$ref": "#/$defs/N"}})}},
        [{"more": [{"more": []}]}],
    ),
    "keywords without a value": (
        record(a={"type": "object", "properties": None, "required": None}, b=TEXT | {"required": True}),
        [{"a": {}, "b": "y"}],
    ),
    "an old tuple and a pointer": (
        record(a={"type": "array", "items": [TEXT]}, b={"$ref": "#/properties/a/items/0"}),
        [{"a": ["x"], "b": "y"}],
    ),
}


@pytest.mark.parametrize(("schema", "samples"), ROOTS.values(), ids=ROOTS)
def test_the_root_is_one_object_that_takes_what_the_original_did(api, schema, samples):
    result = sent(api, AIFunctionDeclaration("f", "", schema))
    Draft202012Validator.check_schema(result)
    assert result["type"] == "object" and not result.keys() & {"anyOf", "oneOf", "allOf", "$ref"}
    assert all(map(Draft202012Validator(result).is_valid, samples))
    assert not Draft202012Validator(result).is_valid({})


@pytest.mark.parametrize(
    "more",
    [
        {"allOf": [when("a", x=TEXT), when("b", extra=TEXT)]},
        when("a", x=TEXT) | {"else": when("b", extra=TEXT)},
        {"if": record(kind={"const": "b"}), "then": {"allOf": [when("b", extra=TEXT)]}},
        {"dependencies": {"kind": record(extra={"$ref": "#/definitions/text"})}, "definitions": {"text": TEXT}},
        {"dependentRequired": {"kind": ["extra"]}},
        {"allOf": [{"additionalProperties": True}, {"additionalProperties": TEXT}]},
        {"unevaluatedProperties": TEXT},
        {"patternProperties": {r"^\p{L}+$": TEXT}, "additionalProperties": False},
    ],
)
def test_a_name_that_the_tool_takes_beyond_its_properties_can_be_sent(api, more):
    tool = ai_function(lambda **given: given, name="f", json_schema=record(kind=TEXT) | more)
    arguments, definition = {"kind": "b", "extra": "1"}, sent(api, tool)
    assert Draft202012Validator(definition).is_valid(arguments)
    assert ("extra" in json.dumps(definition)) == ("extra" in json.dumps(more))
    assert "$ref" not in json.dumps(definition)
    run, _ = api.run([("f", arguments), "Done."], [tool])
    assert json.loads(api.results(run.messages)[0]) == arguments
    with pytest.raises(DefinitionError, match="can't be strict"):
        sent(ANTHROPIC, tool, strict=True)


def test_conditions_on_declared_properties_reach_the_model_in_strict_mode():
    schema = record(kind=TEXT, x=TEXT) | {"allOf": [when("a", x={"const": "1"}), when("b", x={"const": "2"})]}
    description = sent(ANTHROPIC, AIFunctionDeclaration("f", "", schema), strict=True)["description"]
    assert [json.loads(note) for note in re.findall(r"\((.*?)\)", description)] == schema["allOf"]


def test_an_exclusive_bound_of_draft_4_moves_into_the_description(api):
    bounds = {"type": "number", "minimum": 0, "maximum": 1}
    schema = record(x=bounds | {"exclusiveMinimum": True, "exclusiveMaximum": False})
    notes = {"description": "(exclusiveMinimum: true) (exclusiveMaximum: false)"}
    assert sent(api, AIFunctionDeclaration("f", "", schema))["properties"]["x"] == bounds | notes


def test_strict_modes_nulls_are_dropped_under_all_of():
    tool = ai_function(lambda **given: given, name="f", json_schema=ROOTS["allOf beside properties"][0])
    run, requests = CHAT.run([("f", {"id": "1", "text": None}), "Done."], [tool])
    assert (requests[0]["tools"][0]["function"]["strict"], CHAT.results(run.messages)) == (True, ['{"id":"1"}'])


def test_inlining_does_not_grow_exponentially():
    chain = {f"d{n}": record(**{key: {"$ref": f"#/$defs/d{n + 1}"} for key in "ab"}) for n in range(60)} | {"d60": TEXT}
    assert len(json.dumps(kit.loose_schema(AIFunctionDeclaration("f", "", chain["d0"] | {"$defs": chain})))) < 20_000


def test_parameters_are_mapped_back_from_their_wire_names(api):
    def pay(amount: Annotated[Decimal, Field(alias="$amount")], tags: Annotated[dict, Field(alias="标签")]) -> str:
        return f"{amount} {list(tags)}"

    amount, tags = sent(api, pay)["properties"]
    assert all(re.fullmatch(r"[\w.-]{1,64}", name, re.ASCII) for name in (amount, tags))
    digits = '"0.10"' if api.name in ("anthropic", "gemini") else "0.10"
    run, _ = api.run([("pay", f'{{"{tags}": {{"{amount}": 1}}, "{amount}": {digits}}}'), "Done."], [pay])
    assert api.results(run.messages) == [f"0.10 ['{amount}']"]
    arguments = pickle.loads(pickle.dumps(run)).transcript[1].contents[0].arguments
    assert list(kit.argument_object(arguments)) == ["标签", "$amount"]


@pytest.mark.parametrize("pattern", [r"^\p{L}+$", "(?i)a", "(?P<n>a)", "a{1,5000}"])
def test_patterns_beyond_anthropics_strict_mode_move_into_the_description(pattern):
    definitions = ANTHROPIC.module.definitions
    (tool,) = definitions([AIFunctionDeclaration("f", "", record(x=TEXT | {"pattern": pattern}))], strict=True)
    assert tool["input_schema"]["properties"]["x"] == TEXT | {"description": f"(pattern: {json.dumps(pattern)})"}


@pytest.mark.parametrize(("schema", "samples"), ROOTS.values(), ids=ROOTS)
def test_langchain_sends_such_a_root_too(schema, samples):
    from langchain_core.utils.function_calling import convert_to_openai_tool

    from toolbind_langchain import as_tool

    result = convert_to_openai_tool(as_tool(AIFunctionDeclaration("f", "Do it.", schema)))["function"]["parameters"]
    assert result["type"] == "object" and not result.keys() & {"anyOf", "oneOf", "allOf", "$ref"}
    assert all(map(Draft202012Validator(result).is_valid, samples))


def test_langchain_maps_parameters_back():
    from toolbind_langchain import as_tool

    def locate(point: Annotated[tuple[int, int], Field(alias="at[xy]")]) -> int:
        return sum(point)

    tool = as_tool(locate)
    ((name, schema),) = tool.args.items()
    assert re.fullmatch(r"\w+", name) and "items" in schema
    assert tool.invoke({"type": "tool_call", "id": "1", "name": "locate", "args": {name: [1, 2]}}).content == "3"

import dataclasses
import datetime as dt
import importlib
import json
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

import pytest
from jsonschema import Draft202012Validator
from pydantic import AnyUrl, BaseModel, Field, SkipValidation, WithJsonSchema, create_model, model_validator
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypeAliasType

from apis import CHAT, RESPONSES
from toolbind import (
    AIFunction,
    AIFunctionDeclaration,
    ArgumentError,
    Converter,
    DefinitionError,
    SerializerOptions,
    Toolset,
    ai_function,
)
from toolbind_openai import chat

ALLOWED = {"type", "description", "enum", "anyOf", "$ref", "$defs", "properties", "required", "additionalProperties"}
ALLOWED |= {"items", "minItems", "maxItems", "pattern", "format", "multipleOf"}
ALLOWED |= {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}
FORMATS = {"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}


def assert_strict(root):
    """OpenAI's published rules, written apart from the code that follows them."""
    Draft202012Validator.check_schema(root)
    assert root["type"] == "object"
    nodes = [root, *root.get("$defs", {}).values()]
    for node in nodes:
        assert node.keys() <= ALLOWED
        assert node.keys() & {"type", "anyOf", "$ref"}
        assert node.get("format", "date") in FORMATS
        assert not re.search(r"\(\?<?[=!]", node.get("pattern", ""))
        if "$ref" in node:
            assert len(node) == 1
            assert node["$ref"] == "#" or node["$ref"].removeprefix("#/$defs/") in root["$defs"]
        if "object" in node.get("type", ""):
            assert (node["additionalProperties"], node["required"]) == (False, list(node["properties"]))
        nodes += [node["items"]] if "array" in node.get("type", "") else []
        nodes += [*node.get("properties", {}).values(), *node.get("anyOf", ())]


def strict(tool):
    schema = chat.definitions([tool], strict=True)[0]["function"]["parameters"]
    assert_strict(schema)
    return schema


def declared(schema=None, **root):
    return AIFunctionDeclaration("f", "", {"type": "object", "properties": {"x": schema}, "required": ["x"]} | root)


class Tree(BaseModel):
    name: str
    children: list["Tree"] = []


class Cat(BaseModel):
    kind: Literal["cat", "kitten"] = "cat"


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"


class Patch(BaseModel):
    nickname: str | None = None


def test_what_a_strict_model_must_send_means_what_leaving_it_out_would():
    def plant(
        tree: Annotated[Tree, "The tree."],
        pet: Annotated[Cat | Dog, Field(discriminator="kind")],
        size: Literal["s", "l"] = "s",
        day: dt.date | None = None,
    ) -> str:
        return f"{tree.children} {pet.kind} {size} {day}"

    schema = strict(plant)
    sent = {"tree": {"name": "a", "children": None}, "pet": {"kind": "dog"}, "size": None, "day": None}
    Draft202012Validator(schema).validate(sent)
    assert not Draft202012Validator(schema).is_valid(sent | {"pet": {"kind": None}})
    assert ai_function(plant).invoke_json(json.dumps(sent)) == "[] dog s None"
    assert schema["properties"]["tree"] == {"anyOf": [{"$ref": "#/$defs/Tree"}], "description": "The tree."}


def without_null(schema):
    schema.update(schema.pop("anyOf")[0])


def as_sent(cls, data):
    return data


@pytest.mark.parametrize(
    "hint",
    [
        str | SkipJsonSchema[None],
        int | str | SkipJsonSchema[None],
        Tree | SkipJsonSchema[None],
        Annotated[str | None, WithJsonSchema({"type": "string"})],
        Annotated[str | None, Field(json_schema_extra=without_null)],
        Annotated[Any, WithJsonSchema({"type": "string"})],
        SkipValidation[str],
    ],
)
def test_null_clears_nothing_whose_schema_has_no_null(hint):
    plain = create_model("Plain", note=(hint, None))
    checked = create_model(
        "Checked", note=(hint, Field(None, alias="Note")), __validators__={"v": model_validator(mode="before")(as_sent)}
    )

    class Keyed(TypedDict, total=False):
        note: hint

    def update(a: plain, b: checked, c: Keyed, note: hint = "kept"):
        return [a.model_dump(exclude_unset=True), b.model_dump(exclude_unset=True), c, note]

    def rename(note: hint = "kept"):
        return [note]

    sent = {"a": {"note": None}, "b": {"Note": None}, "c": {"note": None}, "note": None}
    assert Draft202012Validator(strict(update)).is_valid(sent)
    run, _ = CHAT.run([[("update", sent), ("rename", {"note": None})], "Done."], [update, rename])
    assert CHAT.results(run.messages) == ['[{},{},{},"kept"]', '["kept"]']


def test_null_is_still_none_behind_a_reference():
    class Link(BaseModel):
        note: TypeAliasType("Note", str | None) = "kept"
        rest: "Link | None" = None

    def follow(link: Link):
        return link.model_dump(exclude_unset=True)

    sent = {"note": None, "rest": {"note": None, "rest": None}}
    assert ai_function(follow).invoke({"link": sent}) == sent


def test_a_field_that_init_does_not_take_can_be_left_out():
    @dataclasses.dataclass
    class Line:
        count: int
        total: int = dataclasses.field(init=False, default=0)

    def add(line: Line):
        return [line.count, line.total]

    sent = {"line": {"count": 2, "total": None}}
    assert Draft202012Validator(strict(add)).is_valid(sent)
    assert ai_function(add).invoke(sent) == [2, 0]
    with pytest.raises(ArgumentError, match="total: unknown name"):
        ai_function(add).invoke({"line": {"count": 2, "total": 9}})


def test_a_converter_never_sees_a_placeholder_null():
    class Row:
        def __init__(self, columns):
            self.columns = columns

    converter = Converter(read=Row, write=lambda row: row.columns, schema=MOVE)

    @ai_function(serializer_options=SerializerOptions(converters={Row: converter}))
    def save(row: Row):
        return row.columns

    sent = {"row": {"op": "move", "due": None}}
    assert Draft202012Validator(strict(save)).is_valid(sent)
    assert save.invoke(sent) == {"op": "move"}


def test_a_refused_keyword_moves_into_the_description_and_is_still_enforced():
    def save(code: Annotated[str, Field(min_length=3, description="A code.")], tags: set[str], url: AnyUrl) -> None: ...

    properties = strict(save)["properties"]
    assert properties["code"] == {"type": "string", "description": "A code. (minLength: 3)"}
    assert properties["tags"]["description"] == "(uniqueItems: true)"
    assert 'format: "uri"' in properties["url"]["description"]
    run, _ = CHAT.run([("save", {"code": "a", "tags": [], "url": "https://example.com"}), "x"], [save])
    assert "at least 3" in CHAT.results(run.messages)[0]
    assert "pattern" not in strict(declared({"type": "string", "pattern": "(?!a)"}))["properties"]["x"]


UNSET = object()


def sentinel(x: int | None = UNSET): ...
def other_default(x: int | None = 30): ...
def partial_update(x: list[Patch]): ...
def a_map(x: dict[str, int]): ...
def a_tuple(x: tuple[int, str]): ...
def anything(x: list[Any]): ...
def open_ended(**more: int): ...


def nested(levels):
    return {"type": "object", "properties": {"x": nested(levels - 1)}} if levels else {"type": "string"}


@pytest.mark.parametrize(
    ("tool", "why"),
    [
        (sentinel, "x means one thing when it is null"),
        (other_default, "x means one thing when it is null"),
        (partial_update, "x[].nickname means one thing"),
        (a_map, "x is a map"),
        (a_tuple, "x is a tuple"),
        (anything, "x[] takes any value"),
        (open_ended, "the schema is a map"),
        (declared(True), "x takes any value"),
        (declared({"type": "object"}), "x is a map"),
        (declared({"type": "float"}), "x has a type"),
        (declared({"type": "integer", "enum": ["a"]}), "x has an enum"),
        (declared({"type": "string", "items": {}}), "x has properties or items"),
        (declared({"allOf": [{"minimum": 1}, {"minimum": 2}]}), "x combines"),
        (declared({"allOf": [True]}), "x combines"),
        (declared({"$ref": "#/properties/y"}), "x takes any value"),
        (declared({}, anyOf=[{}]), "not one plain object"),
        (declared(nested(10)), "10 levels"),
        (declared({"enum": list(range(1001))}), "1,000 enum values"),
        (declared({"enum": [f"{n:060}" for n in range(251)]}), "15,000 characters"),
        (declared({"const": "x" * 120_000}), "120,000 characters"),
        (declared({"properties": {f"p{n}": {"const": 1} for n in range(5000)}, "type": "object"}), "5,000 properties"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_schema_that_strict_mode_would_change_is_sent_as_it_is(tool, why):
    assert chat.definitions([tool])[0]["function"]["strict"] is False
    with pytest.raises(DefinitionError, match=re.escape(why)):
        chat.definitions([tool], strict=True)


def test_hand_written_schemas():
    strict(declared(nested(9)))
    assert (
        strict(declared({"allOf": [{"type": "string"}], "description": "D"}))["properties"]["x"]["description"] == "D"
    )
    inlined = strict(declared({"$ref": "#/definitions/A"}, definitions={"A": {"enum": [1, "a"]}}))["properties"]["x"]
    assert inlined == {"anyOf": [{"type": "integer", "enum": [1]}, {"type": "string", "enum": ["a"]}]}
    recursive = strict(declared({"type": "array", "items": {"$ref": "#"}}))
    assert recursive["properties"]["x"]["items"] == {"$ref": "#/$defs/arguments"}
    assert chat.definitions([a_tuple])[0]["function"]["parameters"]["properties"]["x"]["items"] == {}


def test_a_hand_written_function_never_sees_a_placeholder_null():
    class Remote(AIFunction):
        def invoke(self, arguments=None, cancellation=None):
            return dict(arguments)

    remote = Remote("f", "", {"type": "object", "properties": {"x": {"type": "array", "items": nested(1)}}})
    run, _ = CHAT.run([[("f", {"x": None}), ("f", {"x": [{"x": None}]})], "Done."], [remote])
    assert CHAT.results(run.messages) == ["{}", '{"x":[{}]}']


TEXT, TEXT_OR_NULL = {"type": "string"}, {"type": ["string", "null"]}
SET = {"type": "object", "properties": {"op": {"const": "set"}, "due": TEXT_OR_NULL}, "required": ["op", "due"]}
MOVE = {"type": "object", "properties": {"op": {"const": "move"}, "due": TEXT}, "required": ["op"]}


@pytest.mark.parametrize(
    ("schema", "sent", "meant"),
    [
        ({"oneOf": [MOVE, SET]}, {"op": "set", "due": None}, {"op": "set", "due": None}),
        ({"oneOf": [SET, MOVE]}, {"op": "move", "due": None}, {"op": "move"}),
        ({"allOf": [MOVE], "description": "A move."}, {"op": "move", "due": None}, {"op": "move"}),
        ({"allOf": [nested(1), MOVE]}, {"x": None, "op": "move", "due": "d"}, {"op": "move", "due": "d"}),
        ({"type": "object", "properties": {"y": {"allOf": [TEXT]}}}, {"y": None}, {}),
        ({"type": "array", "items": {"anyOf": [SET, MOVE]}}, [{"op": "move", "due": None}], [{"op": "move"}]),
    ],
)
def test_the_caller_gets_a_declarations_real_nulls_and_no_others(schema, sent, meant):
    assert Draft202012Validator(strict(declared(schema))).is_valid({"x": sent})
    run, _ = CHAT.run([("f", {"x": sent})], [declared(schema)])
    assert json.loads(run.calls[0].arguments) == {"x": meant}


def test_a_union_too_wide_to_tell_a_placeholder_null_in_is_not_strict():
    zone = {"oneOf": [{"const": f"zone {n}"} for n in range(300)]}
    assert chat.definitions([declared(zone)])[0]["function"]["strict"] is True
    assert chat.definitions([declared(zone, required=[])])[0]["function"]["strict"] is False


needs_data = pytest.mark.skipif("TOOLBIND_TEST_DATA" not in os.environ, reason="TOOLBIND_TEST_DATA is not set")


def as_json_schema(node):
    """The Berkeley Function Calling Leaderboard writes types the Python way."""
    node = dict(node)
    if (kind := node.pop("type", "any")) != "any":
        node["type"] = {"dict": "object", "float": "number", "tuple": "array"}.get(kind, kind)
    if "properties" in node:
        node["properties"] = {name: as_json_schema(each) for name, each in node["properties"].items()}
    return node | ({"items": as_json_schema(node["items"])} if "items" in node else {})


def count_strict(tools):
    functions = [chat.definitions([tool])[0]["function"] for tool in tools]
    for function in functions:
        assert re.fullmatch("[A-Za-z0-9_-]{1,64}", function["name"])
        if function["strict"]:
            assert_strict(function["parameters"])
    count = sum(function["strict"] for function in functions)
    print(f"{count} of {len(functions)} are strict")
    return count


@needs_data
def test_every_leaderboard_tool_is_valid_and_routes_back():
    files = sorted((Path(os.environ["TOOLBIND_TEST_DATA"]) / "bfcl").glob("*.json"))
    found = [tool for file in files for line in file.read_text().splitlines() for tool in json.loads(line)["function"]]
    tools = [AIFunctionDeclaration(t["name"], t["description"], as_json_schema(t["parameters"])) for t in found]
    assert count_strict(tools) > 0.95 * len(tools)
    while tools:
        offered = {tool.name: tool for tool in tools[:128]}
        tools = [tool for tool in tools if offered.get(tool.name) is not tool]
        toolset = Toolset(offered.values())
        for api in (CHAT, RESPONSES):
            calls = [(function["name"], {}) for function in api.functions(api.module.definitions(toolset))]
            assert [call.name for call in api.run([calls], toolset)[0].calls] == list(offered)


@needs_data
def test_every_corpus_function_that_is_marked_strict_is(monkeypatch):
    monkeypatch.syspath_prepend(Path(os.environ["TOOLBIND_TEST_DATA"]).parent / "corpus")
    cases = importlib.import_module("cases").CASES
    assert count_strict([case.fn for case in cases]) > 0.8 * len(cases)

import http.server
import threading

import pytest

from evaluation.support import assert_errored, calling, only
from toolbind import AIFunctionDeclaration, Toolset, ai_function
from toolbind_eval import ToolCallValidity, ToolDefinitions

SCHEMA = {
    "type": "object",
    "properties": {"id": {"$ref": "#/$defs/id"}, "sizes": {"type": "array", "items": {"enum": ["S", "M"]}}},
    "required": ["id"],
    "$defs": {"id": {"type": "integer"}},
}


def validity(tools, *calls):
    return ToolCallValidity().evaluate("?", calling(*calls), contexts=[ToolDefinitions(tools)])


@pytest.mark.parametrize(
    "tool",
    [
        AIFunctionDeclaration("find", "Find.", SCHEMA),
        {"type": "function", "function": {"name": "find", "description": "Find.", "parameters": SCHEMA}},
        {"name": "find", "description": "Find.", "input_schema": SCHEMA},
    ],
)
def test_calls_are_checked_against_the_schema(tool):
    (loaded,) = ToolDefinitions.from_json(ToolDefinitions(tool).to_json()).tools
    assert (loaded.name, loaded.description, loaded.json_schema) == ("find", "Find.", SCHEMA)
    assert validity([tool]).passed
    assert validity([tool], ("find", '{"id": 1}'), ("find", {"id": 2, "sizes": ("S",)})).passed
    for call, reason in [
        (("lose", {}), "lose is not a known tool"),
        (("find", {}), "'id' is a required property"),
        (("find", {"id": True}), "find.id: True is not of type 'integer'"),
        (("find", {"id": 1, "sizes": ["XL"]}), "find.sizes[0]"),
        (("find", {"id": 1, "sizes": None}), "find.sizes: None"),
        (("find", '{"id": '), "not valid JSON"),
    ]:
        metric = only(validity([tool], ("find", {"id": 1}), call))
        assert metric.failed and reason in metric.reason


def test_functions_and_toolsets_take_null_for_a_default_as_strict_mode_sends_it():
    def search(query: str, limit: int = 5) -> str:
        """Search."""
        return query

    for tools in ([search], search, [ai_function(search)], Toolset([search])):
        assert validity(tools, ("search", {"query": "a", "limit": None})).passed
        assert validity(tools, ("search", {"query": None})).failed
        assert validity(tools, ("search", {"query": "a", "limt": 3})).failed
    with pytest.raises(ValueError, match="Two tools are named 'search'"):
        ToolDefinitions([search, search])


def test_a_broken_schema_is_an_error():
    assert_errored(validity([{"name": "f", "parameters": {"type": "dict"}}], ("f", {})), "schema of f is not valid")


def test_a_remote_reference_is_not_fetched():
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{server.server_port}/schema.json"
        result = validity([{"name": "f", "parameters": {"$ref": url}}], ("f", {}))
        server.shutdown()
    assert_errored(result, url)
    assert requests == []

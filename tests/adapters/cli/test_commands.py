import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

import support_tools
import toolbind_anthropic
import toolbind_cli
import toolbind_gemini
from toolbind import Journal
from toolbind_openai import chat, responses

DESK = "desk.py:tools"
SHOP = '''
from typing import Any, Literal
from enum import Enum
from pydantic import BaseModel
from toolbind import *

print("noise")

class Size(Enum):
    small = "s"

class Box(BaseModel):
    """A box."""
    size: Size
    inner: "Box | None" = None

@ai_function(name="pack.box", requires_approval=lambda arguments: True)
def pack(box: Box, at: tuple[int, int], tags: dict[str, Any], kind: Literal["a"], notes: list[str], **more: int):
    """[bold]Pack[/bold] \\x1b[31m"""

@ai_function(requires_approval=True)
def echo(text: str) -> str:
    print("noise")
    return text

def whoami(user: FromContext[str], level: FromContext[int]):
    return [user, level]

def crash():
    raise ValueError("bad \\x1b[2J")

def logo():
    return DataContent(b"png", "image/png")

class Till:
    @ai_function
    def total(self) -> int:
        return 7

class Broken:
    @ai_function
    def total(self, value: "Missing"): ...

till, broken, number, empty = Till(), Broken(), 3, []
elsewhere = AIFunctionDeclaration("far", json_schema={"properties": {"a": {"type": ["string", "null"]}, "b": False}})
tools = [pack, echo, whoami, crash, logo, elsewhere]
'''


@pytest.fixture(autouse=True)
def files(tmp_path):
    shutil.copy(support_tools.__file__, tmp_path / "desk.py")
    (tmp_path / "shop.py").write_text(SHOP)


def test_exports():
    assert [name for name in dir(toolbind_cli) if not name.startswith("_")] == toolbind_cli.__all__ == ["main"]


def test_list(toolbind):
    out = toolbind("list", DESK).out
    assert out.startswith("get_order  (read-only)\n  Look up one of the customer's orders.\n    order_id: integer\n")
    assert "limit?: integer (maximum: 50, minimum: 1) = 10\n        The most orders to list." in out
    assert "refund_order  (needs approval)" in out
    assert out.count("  Strict.") == 3
    assert "user" not in out


def test_list_of_awkward_tools(toolbind):
    lines = [line.strip() for line in toolbind("list", "shop:tools").out.splitlines()]
    assert "(sent to models as " in lines[0] and lines[0].endswith(", may need approval)")
    assert {
        "[bold]Pack[/bold] \\u001b[31m",
        "at: [integer, integer] (maxItems: 2, minItems: 2)",
        "tags: map[any]",
        'kind: "a"',
        "notes: array[string]",
        "...: integer",
        "inner?: Box | null = null",
        "A box.",
        "Not strict: the schema is a map with free keys.",
        "far  (declaration only)",
        "a?: string | null",
        "b?: nothing",
    } - set(lines) == set()
    assert "noise" not in lines


def test_list_hides_nothing_of_a_hand_written_schema(toolbind, tmp_path):
    card = {"properties": {"number": {"type": "string"}}, "additionalProperties": {"type": "integer"}}
    schema = {
        "properties": {"card": {"$ref": "#/definitions/Card"}},
        "oneOf": [{"required": ["card"]}, {"required": ["iban"]}],
        "definitions": {"Card": card},
    }
    (tmp_path / "pay.py").write_text(f"import toolbind; pay = toolbind.AIFunctionDeclaration('pay', '', {schema})")
    assert toolbind("list", "pay:pay").out.splitlines()[1:-1] == [
        "    card?: Card",
        '    (oneOf: [{"required":["card"]},{"required":["iban"]}])',
        "  Card:",
        "    number?: string",
        "    ...: integer",
    ]


@pytest.mark.parametrize(
    ("format", "adapter"),
    [
        *((name, chat) for name in ("openai-chat", "openai", "chat")),
        *((name, responses) for name in ("openai-responses", "responses")),
        ("anthropic", toolbind_anthropic),
        ("gemini", toolbind_gemini),
    ],
)
def test_schema_for_a_provider(toolbind, format, adapter):
    assert json.loads(toolbind("schema", DESK, "--format", format).out) == adapter.definitions(support_tools.tools)


def test_schema_plain_and_for_mcp(toolbind):
    tool = support_tools.get_order
    plain, mcp = (json.loads(toolbind("schema", DESK, *more).out)[0] for more in ([], ["-f", "mcp"]))
    assert plain["parameters"] == mcp["inputSchema"] == tool.json_schema
    assert plain["returns"] == mcp["outputSchema"] == tool.return_json_schema
    assert json.loads(toolbind("schema", "shop:pack").out)[0]["description"] == "[bold]Pack[/bold] \x1b[31m"


def test_call(toolbind):
    given = toolbind("call", DESK, "get_order", '{"order_id": 1001}')
    piped = toolbind("call", DESK, "get_order", "-", stdin='\ufeff{"order_id": 1001}')
    assert (given.code, given.err, json.loads(given.out)["total"]) == (0, "", "39.90")
    assert piped == given


@pytest.mark.parametrize(("answer", "code"), [("y\n", 0), ("YES\n", 0), ("n\n", 1), ("\n", 1), ("", 1)])
def test_call_asks_first(toolbind, answer, code):
    done = toolbind("call", DESK, "refund_order", '{"order_id": "1001"}', stdin=answer)
    assert done.err.startswith('Allow the tool "refund_order" to run?\norder_id: 1001\n[y/N] ')
    assert (done.code, "refunded" in done.out, "--yes" in done.err) == (code, not code, not answer)


def test_tool_text_stays_text(toolbind):
    text = "[red]é[/red] :smile: \x1b]0;title\x07\r\x9b\u202e\n\tend"
    done = toolbind("call", "shop:echo", "echo", json.dumps({"text": text}), stdin="y\n")
    assert done.out == "[red]é[/red] :smile: \\u001b]0;title\\u0007\\u000d\\u009b\\u202e\n\tend\n"
    assert done.err.replace("\n", "").isprintable()
    exact = toolbind("call", "shop:echo", "echo", json.dumps({"text": text}), "--yes", "--json")
    assert (json.loads(exact.out)["result"], exact.err) == (text, "noise\nnoise\n")


def test_content(toolbind):
    assert toolbind("call", "shop:tools", "logo").out == "[image/png file, 3 bytes, not shown]\n"
    assert json.loads(toolbind("call", "shop:tools", "logo", "--json").out)["content"]["data"] == "cG5n"


def test_context(toolbind):
    assert toolbind("call", "shop:whoami", "whoami", "-c", "user=007=", "-c", "level:=2").out == '["007=",2]\n'


def test_a_tool_that_raises(toolbind):
    short, long = toolbind("call", "shop:crash", "crash"), toolbind("call", "shop:crash", "crash", "--traceback")
    assert (short.code, short.out, "Traceback" in short.err, "Traceback" in long.err) == (1, "", False, True)
    assert "ValueError: bad \\u001b[2J (" in short.err
    assert "\x1b" not in short.err + long.err


@pytest.mark.parametrize("target", ["shop:till", "shop.py:till.total", "./shop.py:till"])
def test_an_object_or_its_method(toolbind, target):
    assert toolbind("call", target, "total").out == "7\n"


def test_other_targets(toolbind):
    assert toolbind("list", "shop:empty").out == "There are no tools.\n"
    assert toolbind("list", "shop:elsewhere").out.startswith("far ")


@pytest.mark.parametrize("path", ["sub/json.py", "sub/my.tools.py", "sub/my-tools.py", "sub/__main__.py", "a:b/c.py"])
def test_a_file_of_any_name_finds_its_neighbours(toolbind, path):
    Path(path).parent.mkdir()
    Path(path).with_name("neighbour.py").write_text("N = 1")
    Path(path).write_text("import neighbour\ndef one(): return neighbour.N")
    assert toolbind("call", f"{path}:one", "one").out == "1\n"
    assert sys.modules["json"] is json


@pytest.mark.parametrize("name", ["inner.py", "__init__.py"])
def test_a_file_in_a_package(toolbind, name):
    Path("src/pack").mkdir(parents=True)
    Path("src/pack/__init__.py").write_text("")
    Path("src/pack/neighbour.py").write_text("N = 1")
    Path("src/pack", name).write_text("from .neighbour import N\ndef one(): return N")
    assert toolbind("call", f"src/pack/{name}:one", "one").out == "1\n"


@pytest.mark.parametrize(
    ("arguments", "code", "told"),
    [
        (["list", "desk.py"], 2, "module:name or file.py:name"),
        (["list", "desk.py:"], 2, "module:name or file.py:name"),
        (["list", "none.py:tools"], 2, "There is no file none.py."),
        (["list", "none.at.all:tools"], 2, "There is no module 'none.at.all'"),
        (["list", "desk:tool"], 2, "It has: get_order, search_orders, refund_order, tools."),
        (["list", "desk:Order"], 2, "is a class"),
        (["list", "shop:number"], 2, "is of type int"),
        (["list", "shop:broken"], 2, "Missing"),
        (["list", "desk:support_tools"], 2, "Parameter 'db'"),
        (["schema", DESK, "--format", "xml"], 2, "Choose json-schema, openai-chat"),
        (["call", DESK, "get_order", '{"order_id": 1'], 1, "not valid JSON"),
        (["call", DESK, "get_order", "[]"], 1, "must be a JSON object"),
        (["call", DESK, "get_order", '{"order_id": 1003}'], 1, "The customer has no order 1003."),
        (["call", DESK, "other"], 1, "The tools are: get_order,"),
        (["call", "shop:whoami", "whoami"], 2, "--context"),
        (["call", DESK, "get_order", "-c", "user"], 2, "NAME=TEXT"),
        (["call", DESK, "get_order", "-c", "user:=ann"], 2, "not valid JSON"),
        (["serve", DESK, "--port", "1"], 2, "--port goes with --http"),
        (["serve", "none.py:tools", "--http"], 2, "There is no file"),
    ],
)
def test_a_mistake_gets_a_short_message(toolbind, arguments, code, told):
    done = toolbind(*arguments)
    assert (done.code, done.out, done.err.removeprefix("noise\n").count("\n")) == (code, "", 1)
    assert told in done.err


@pytest.mark.parametrize(
    ("source", "told"),
    [
        ("\nimport absent", "No module named 'absent' ("),
        ("\ndef (", "(bad.py, line 2)"),
        ("\nraise SystemExit(0)", "SystemExit: 0"),
        ("\n1 / 0", "bad.py, line 2)"),
    ],
)
def test_a_target_that_cant_be_imported(toolbind, source, told):
    Path("bad.py").write_text(source)
    done = toolbind("list", "bad:tools")
    assert (done.code, done.err.count("\n")) == (2, 1)
    assert told in done.err


@pytest.mark.parametrize(
    ("module", "extra", "arguments"),
    [
        ("typer", "cli", ["list", DESK]),
        ("mcp", "mcp", ["serve", DESK]),
        ("openai", "openai", ["schema", DESK, "-f", "chat"]),
        ("anthropic", "anthropic", ["schema", DESK, "-f", "anthropic"]),
    ],
)
def test_a_missing_extra_is_named(toolbind, module, extra, arguments):
    with mock.patch.dict(sys.modules):
        for name in list(sys.modules):
            if name.startswith((f"{module}.", "toolbind_cli._commands", f"toolbind_{module}")):
                del sys.modules[name]
        sys.modules[module] = None
        done = toolbind(*arguments)
    assert (done.code, done.out, done.err.count("\n")) == (2, "", 1)
    assert f"toolbind[{extra}]" in done.err


def test_list_needs_no_sdk(tmp_path):
    script = "import sys; sys.modules.update(openai=None, anthropic=None, mcp=None); import toolbind_cli as c; c.main()"
    done = subprocess.run(
        [sys.executable, "-c", script, "list", "shop:pack"], capture_output=True, text=True, cwd=tmp_path
    )
    assert "Not strict: the schema is a map" in done.stdout


def test_a_reader_that_has_left(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "toolbind_cli", "list", DESK]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, cwd=tmp_path)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


FAULTY = """
import sys
from toolbind import *

def leave():
    sys.exit(0)

def approve(request):
    raise RuntimeError("nobody home")

class Lazy:
    @property
    def tools(self):
        raise KeyError("DB_URL")

class Twins:
    def __call__(self): ...
    one = staticmethod(ai_function(leave))
    other = staticmethod(ai_function(leave))

guarded = Toolset([ai_function(leave, requires_approval=True)], approve=approve)
unguarded = list(guarded)
lazy, twins = Lazy(), Twins()
"""


@pytest.mark.parametrize(
    ("command", "told"),
    [
        ("call faulty.py:leave leave", "SystemExit: 0"),
        ("call faulty.py:guarded leave", "RuntimeError: nobody home"),
        ("list faulty.py:lazy.tools", "KeyError: 'DB_URL'"),
        ("serve faulty.py:lazy.tools --http --port 0", "KeyError: 'DB_URL'"),
        ("list faulty.py:twins", "Two tools are named 'leave'"),
    ],
)
def test_a_fault_in_the_targets_own_code_is_one_line(toolbind, command, told):
    Path("faulty.py").write_text(FAULTY)
    outcome = toolbind(*command.split())
    assert (outcome.code, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert told in outcome.err


def test_the_traceback_of_such_a_fault(toolbind):
    Path("faulty.py").write_text(FAULTY)
    assert "in approve" in toolbind("call", "faulty.py:guarded", "leave", "--traceback").err


@pytest.mark.parametrize(
    ("command", "code", "told"),
    [
        ("call faulty.py:unguarded leave", 1, "add --yes"),
        ("call faulty.py:leave leave -", 2, "stdin, which is closed"),
        ("serve faulty.py:leave", 2, "stdin, which is closed"),
    ],
)
def test_with_stdin_closed(toolbind, command, code, told):
    Path("faulty.py").write_text(FAULTY)
    outcome = toolbind(*command.split(), stdin=None)
    assert outcome.code == code
    assert told in outcome.err


COMBINED = """
from toolbind import *

class Session:
    pass

def shout(call):
    result = yield call
    yield FunctionResultContent(call.call_id, result.text.upper(), is_error=result.is_error)

def work(session: FromServices[Session], user: FromContext[str], call: ToolCall) -> str:
    call.report("half", 1, 2)
    return f"{user} {call.key}"

@ai_function(requires_approval=True)
def drop(): ...

def secret(): ...

own = Toolset([work, secret], services={Session: PerCall(Session)}, context={"user": "ann"}, middleware=[shout])
strict = Toolset([drop], approve=lambda request: Deny("Never."))
tools = (own.prefixed("my_") + strict).filter(lambda tool: tool.name != "my_secret")
"""


def test_combined_toolsets(toolbind, tmp_path):
    (tmp_path / "combined.py").write_text(COMBINED)
    target = "combined.py:tools"
    assert toolbind("list", target).out == "my_work\n  Strict.\n\ndrop  (needs approval)\n  Strict.\n"
    assert [tool["name"] for tool in json.loads(toolbind("schema", target, "-f", "mcp").out)] == ["my_work", "drop"]
    first, second = (toolbind("call", target, "my_work", "-c", "user=bob") for _ in range(2))
    assert (first.out[:4], first.err) == ("BOB ", "[1/2] half\n")
    assert first.out != second.out
    denied = toolbind("call", target, "drop", "--yes")
    assert (denied.code, denied.err.endswith("Never.\n")) == (1, True)
    assert toolbind("call", target, "my_secret").code == 1


def test_each_call_is_new_work_to_a_journal(toolbind, tmp_path):
    source = (
        "from toolbind import *\ntools = Toolset([ai_function(lambda: 1, name='one')], journal=Journal('calls.db'))"
    )
    (tmp_path / "kept.py").write_text(source)
    assert [toolbind("call", "kept.py:tools", "one").out for _ in range(2)] == ["1\n", "1\n"]
    with Journal(tmp_path / "calls.db") as journal:
        assert [entry.state for entry in journal.calls()] == ["finished", "finished"]


def test_the_manuals_session(toolbind, tmp_path):
    page = (Path(__file__).parents[3] / "docs/adapters/cli.md").read_text()
    source, session = re.search(r"```python\n(.*?)```\s+```console\n\$ (.*?)```", page, re.S).groups()
    (tmp_path / "shop.py").write_text(source)
    for step in session.split("$ "):
        command, _, output = step.partition("\n")
        assert toolbind(*shlex.split(command)[1:]).out == output

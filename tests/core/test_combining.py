"""Toolsets within toolsets, and copies of tools."""

import asyncio

import pytest

from core.support import call
from toolbind import (
    AIFunction,
    AIFunctionDeclaration,
    ApprovalRequired,
    DefinitionError,
    DelegatingAIFunction,
    FromContext,
    FromServices,
    FunctionCallContent,
    Toolset,
    ToolTimeout,
    ai_function,
    kit,
)


def who(user: FromContext[str], shop: FromContext[str], number: FromServices[int]) -> str:
    return f"{user} {shop} {number}"


def logging_to(log, label):
    def middleware(call):
        log.append((label, call.name))
        yield call

    return middleware


def texts(tools, *names):
    return [result.text for result in tools.call([call(name) for name in names])]


def test_each_tool_keeps_its_own_values_the_outer_set_fills_gaps_and_scoped_is_over_all():
    inner = Toolset([who], context={"user": "inner"}).scoped(services={int: 1})
    tools = Toolset([who, inner.prefixed("in_")], context={"user": "outer", "shop": "a"}, services={int: 2})
    assert texts(tools, "who", "in_who") == ["outer a 2", "inner a 1"]
    assert texts(tools.scoped(context={"user": "ann"}, services={int: 3}), "who", "in_who") == ["ann a 3"] * 2
    assert texts(Toolset(tools, context={"user": "bo"}), "in_who") == ["bo a 1"]


def test_functions_beside_one_toolset_share_its_settings():
    tools = Toolset([], context={"user": "ann", "shop": "a"}, services={int: 1})
    assert texts(kit.as_toolset([tools, who]), "who") == ["ann a 1"]


def test_the_outer_middleware_wraps_and_the_inner_sees_only_its_own():
    log = []
    ours = Toolset([ai_function(lambda: 1, name="a")], middleware=[logging_to(log, "ours")])
    theirs = Toolset([ai_function(lambda: 2, name="b")])
    texts(Toolset([ours, theirs], middleware=[logging_to(log, "outer")]), "a", "b", "c")
    assert log == [("outer", "a"), ("ours", "a"), ("outer", "b"), ("outer", "c")]
    log.clear()
    texts((ours + theirs).filter(lambda tool: tool.name == "b"), "a", "b")
    texts(theirs + [ours], "c")  # noqa: RUF005
    assert log == [("ours", "a"), ("ours", "c")]


def test_its_own_middleware_sees_a_call_to_a_tool_that_was_filtered_out_before_the_sets_were_joined():
    seen = []

    def audit(call):
        seen.append((call.name, call.context["user"]))
        yield call

    guest = Toolset([who], middleware=[audit]).scoped(context={"user": "ann"}).filter(lambda tool: tool.read_only)
    texts(guest + [nap], "who")  # noqa: RUF005
    assert seen == [("who", "ann")]


def test_a_filtered_tool_cannot_be_called_and_is_not_named():
    tools = Toolset([ai_function(lambda: pytest.fail("it ran"), name="drop"), ai_function(lambda: 1, name="read")])
    visible = tools.filter(lambda tool: tool.name != "drop")
    assert texts(visible, "drop", "x") == [
        f"There is no tool named {name!r}. The tools are: read." for name in ("drop", "x")
    ]
    assert ([tool.name for tool in visible], len(tools)) == (["read"], 2)


async def test_an_async_filter_is_refused_since_it_would_keep_every_tool():
    async def may_use(tool):
        return False

    tools = Toolset([who])
    for keep in (may_use, lambda tool: tool.read_only or may_use(tool)):
        with pytest.raises(DefinitionError, match="Await the permissions first"):
            tools.filter(keep)
    permissions = {tool.name: await may_use(tool) for tool in tools}
    assert list(tools.filter(lambda tool: permissions[tool.name])) == []


def test_no_approver_is_asked_while_another_call_waits_for_a_decision():
    guarded = ai_function(lambda: "ran", name="a", requires_approval=True)
    asked = []
    tools = Toolset([guarded], approve=lambda request: asked.append(request.name) or True) + Toolset(
        [guarded]
    ).prefixed("_")
    with pytest.raises(ApprovalRequired) as paused:
        texts(tools, "a", "_a")
    (request,) = paused.value.requests
    assert (request.name, asked) == ("_a", [])
    assert [result.text for result in tools.call([call("a"), call("_a")], approvals={request.id: True})] == ["ran"] * 2


async def test_an_inner_limit_on_concurrency_holds():
    running = []

    @ai_function(read_only=True)
    async def read() -> int:
        running.append(1)
        await asyncio.sleep(0)
        return len(running) - running.pop()

    results = await Toolset([Toolset([read], max_concurrency=1)]).acall([call("read")] * 3)
    assert [result.result for result in results] == [0, 0, 0]


class Nap(AIFunction):
    async def ainvoke(self, arguments=None, cancellation=None):
        await asyncio.sleep(arguments.get("seconds", 0))
        return self.name


async def nap(seconds: float = 0) -> str:
    await asyncio.sleep(seconds)
    return "nap"


TOOLS = [ai_function(nap), DelegatingAIFunction(ai_function(nap)), Nap("nap")]


@pytest.mark.parametrize("tool", [*TOOLS, AIFunctionDeclaration("nap")], ids=lambda tool: type(tool).__name__)
def test_a_clash_is_mended_as_its_error_advises(tool):
    with pytest.raises(DefinitionError, match=r"ai_function\(tool, name=...\).*prefixed"):
        Toolset([tool]) + Toolset([tool])
    assert [each.name for each in Toolset([tool]) + Toolset([tool]).prefixed("b_")] == ["nap", "b_nap"]
    assert [each.name for each in Toolset([tool, ai_function(tool, name="doze")])] == ["nap", "doze"]


@pytest.mark.parametrize("tool", TOOLS, ids=lambda tool: type(tool).__name__)
def test_a_copy_has_its_own_settings_and_the_original_keeps_its(answer, tool):
    copy = ai_function(tool, name="doze", timeout=0.05, requires_approval=lambda arguments: "seconds" not in arguments)
    tools = Toolset([tool, copy], approve=lambda request: False)
    short, long = answer(tools, [call("doze", seconds=0), call("doze", seconds=9)])
    assert short.text == "nap" and isinstance(long.exception, ToolTimeout)
    with pytest.raises(ToolTimeout):
        copy.invoke({"seconds": 9})
    guarded = ai_function(ai_function(tool, requires_approval=True), requires_approval=False)
    assert answer(Toolset([guarded], approve=lambda request: False), [call("nap")])[0].is_error
    assert texts(tools, "nap") == ["nap"]


def test_an_option_that_a_copy_cannot_take_is_refused():
    with pytest.raises(DefinitionError, match="marshal_result can't be changed"):
        ai_function(Nap("nap"), marshal_result=print)


def test_read_only_filter_works_on_a_set_that_has_a_declaration():
    tools = Toolset([AIFunctionDeclaration("ask_user", "Ask."), ai_function(lambda: 1, name="look", read_only=True)])
    assert [tool.name for tool in tools.filter(lambda tool: tool.read_only)] == ["look"]


def test_a_renamed_declaration_keeps_its_marks():
    look = ai_function(lambda: 1, name="look", read_only=True, idempotent=True).as_declaration()
    copies = [Toolset([look]).prefixed("web_")["web_look"], ai_function(look, name="web_look")]
    assert [(each.name, each.read_only, each.idempotent) for each in copies] == [("web_look", True, True)] * 2
    assert look.name == "look"


def test_method_that_audits_two_joined_sets_sees_an_unknown_call_once():
    class Log(list):
        def audit(self, call):
            self.append(call.name)
            yield call

    log = Log()
    one, other = (Toolset([ai_function(lambda: 1, name=name)], middleware=[log.audit]) for name in "ab")
    (one + other).call([FunctionCallContent("1", "drop", "{}")])
    assert log == ["drop"]

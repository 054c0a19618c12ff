"""Ranking tools, and reaching them through `search_tools` and `call_tool`."""

import asyncio
import json
import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path
from statistics import fmean
from typing import Literal

import pytest

from core.support import python
from toolbind import (
    AIFunctionDeclaration,
    ApprovalRequired,
    DefinitionError,
    FromContext,
    FunctionCallContent,
    Journal,
    Toolset,
    ai_function,
    kit,
)


@ai_function(read_only=True)
def get_order(order_id: int, user: FromContext[str] = "nobody") -> str:
    """Look up an order."""
    return f"{user}'s order {order_id}"


@ai_function(requires_approval=True)
def refund(amount: Decimal) -> str:
    """Pay money back to a customer."""
    return f"refunded {amount}"


def cancelSubscription(reason: Literal["fraud", "moved"] = "moved") -> str:
    """End a plan."""
    return "cancelled"


TOOLS = Toolset([get_order, refund, cancelSubscription])


def declared(**descriptions):
    return Toolset([AIFunctionDeclaration(name, text) for name, text in descriptions.items()])


def names(tools):
    return [tool.name for tool in tools]


def found(tools, query, prefix=""):
    (result,) = tools.call([FunctionCallContent("1", f"{prefix}search_tools", {"query": query})])
    assert not result.is_error
    return [each["name"] for each in result.result] if isinstance(result.result, list) else []


def through(name, arguments=None, prefix=""):
    return [FunctionCallContent("1", f"{prefix}call_tool", json.dumps({"name": name, "arguments": arguments}))]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("cancelling subscriptions", ["cancelSubscription"]),
        ("a cancellation", ["cancelSubscription"]),
        ("fraud", ["cancelSubscription"]),
        ("the AMOUNT", ["refund"]),
        ("customers", ["refund"]),
        ("stop", ["cancelSubscription"]),
        ("subscriber", ["cancelSubscription"]),
        ("what is the", []),
        ("", []),
    ],
)
def test_what_is_searched(query, expected):
    assert names(TOOLS.search(query)) == expected


def test_a_hidden_parameter_is_not_searched():
    assert Toolset([get_order]).search("user") == []


@pytest.mark.parametrize(
    ("query", "worse", "better"),
    [
        ("erase a photo", {"a": "Get a fine, big picture photo image."}, {"b": "Delete a photo."}),
        ("list issues", {"list_issue_labels": "List issues."}, {"list_issues": "List the labels of issues."}),
        ("give details of a parcel", {"a": "Give."}, {"b": "Parcel."}),
        ("interest on a loan", {"a": "Loan term."}, {"b": "Interest."}),
        ("directories", {"a": "Folder."}, {"b": "Directory."}),
    ],
    ids=["relatives", "name coverage", "filler", "stem of a filler word", "own word"],
)
def test_what_ranks_higher(query, worse, better):
    assert names(declared(**worse, **better).search(query)) == [*better, *worse]


def test_a_name_whose_words_are_only_in_other_tools():
    assert names(declared(getHTTPServer="", a="An httpserver.").search("httpserver"))[0] == "a"


def test_meaning_decides_where_keywords_match_poorly():
    def embed(texts):
        return [[1.0, 0.0] if "quit" in text or "End" in text else [0.9, 0.5] for text in texts]

    tools = declared(a="Get the time of day in a city.", b="End a plan.")
    assert names(tools.search("time to quit")) == ["a"]
    assert names(tools.search("time to quit", embed=embed)) == ["b", "a"]


def test_an_exact_name_comes_first():
    tools = declared(list_lists="List the lists of lists.", List="Rows.", list="Rows.", do="Anything.")
    assert names(tools.search(" list ")) == ["list", "List", "list_lists"]
    assert names(tools.search("do")) == ["do"]
    assert names(declared(who_am_i="").search("Who am I?")) == ["who_am_i"]
    assert names(tools.search("list", limit=1)) == ["list"]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("北京明天的天气", "a"),
        ("メールを送りたい", "b"),
        ("뉴스를 찾아줘", "c"),
        ("resume", "d"),
        ("ＰＤＦ", "a"),
        ("ПОГОДА", "e"),
    ],
)
def test_other_languages(query, expected):
    tools = declared(a="查询城市天气PDF报告", b="電子メールを送信する", c="최신 뉴스 검색", d="Un résumé", e="погода")
    assert tools.search(query)[0].name == expected


def test_copies_share_one_index_and_its_embeddings():
    embedded = []

    def embed(texts):
        embedded.extend(texts)
        return [[float("money" in text or "reimburse" in text), 0.1] for text in texts]

    tools = Toolset([get_order, refund, cancelSubscription])
    copies = [tools.scoped(context={}), tools.filter(lambda tool: True), tools.searchable()] * 3
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda copy: copy.search("reimburse", 1, embed=embed)[0].name, copies)) == {"refund"}
    assert len(embedded) == 2 * len(tools) + len(copies)
    catalogue = tools.searchable(embed=embed, limit=1)
    assert found(catalogue, "reimburse") == names(catalogue.search("reimburse", 1)) == ["refund"]
    assert found(catalogue, "get_order") == ["get_order"]
    assert "refund" not in found(catalogue.filter(lambda tool: tool is not refund), "reimburse")


async def test_embed_may_be_async():
    async def embed(texts):
        return [[float("plan" in text or "quit" in text), 0.0] for text in texts]

    (result,) = await TOOLS.searchable(embed=embed).acall([FunctionCallContent("1", "search_tools", {"query": "quit"})])
    assert result.result[0]["name"] == "cancelSubscription"


def test_a_search_on_the_event_loop_doesnt_wait_for_an_embedding_that_needs_that_loop():
    code = """
        import asyncio
        from toolbind import AIFunctionDeclaration, Toolset

        async def main():
            began = asyncio.Event()

            async def embed(texts):
                began.set()
                await asyncio.sleep(0.05)
                return [[1.0]] * len(texts)

            catalogue = Toolset([AIFunctionDeclaration("refund")]).searchable(embed=embed)
            first = asyncio.create_task(catalogue["search_tools"].ainvoke({"query": "money"}))
            await began.wait()
            print(catalogue.search("money")[0].name, (await first)[0]["name"])

        asyncio.run(main())
    """
    assert python(code) == "refund refund"


async def test_a_search_through_the_pair_leaves_the_model_only_its_query_to_embed_on_the_same_loop():
    embedded = []

    async def embed(texts):
        embedded.append((len(texts), asyncio.get_running_loop()))
        return [[1.0]] * len(texts)

    catalogue = Toolset([get_order, refund]).searchable(embed=embed).prefixed("my_")
    await catalogue["my_search_tools"].ainvoke({"query": "start"})
    await catalogue.acall([FunctionCallContent("1", "my_search_tools", {"query": "money"})])
    assert embedded == [(count, asyncio.get_running_loop()) for count in (4, 1, 1)]


@pytest.mark.parametrize(
    ("use", "cause"),
    [
        (lambda: TOOLS.searchable(always=["get_ordr"]), "'get_ordr'"),
        (lambda: TOOLS.searchable(always="get_order"), "brackets"),
        (lambda: TOOLS.searchable(limit=0), "at least 1"),
        (lambda: TOOLS.searchable(embed="model"), "embed is a function"),
        (lambda: declared(call_tool="").searchable(), "Two tools are named 'call_tool'"),
        (lambda: TOOLS.search("a", embed=lambda texts: [[1.0]]), "1 vectors for 6 texts"),
        (lambda: TOOLS.search("a", embed=lambda texts: [1.0] * len(texts)), "a vector of numbers"),
        (lambda: TOOLS.search("a", embed=lambda texts: [[1.0] * len(text) for text in texts]), "one size"),
    ],
)
def test_bad_input_names_its_cause(use, cause):
    with pytest.raises(DefinitionError, match=cause):
        use()


def test_what_is_offered_never_changes():
    def offered(tools):
        return [(tool.name, tool.description, json.dumps(tool.json_schema)) for tool in tools]

    catalogue = TOOLS.searchable(always=["get_order"])
    before = offered(catalogue)
    assert names(catalogue) == ["get_order", "search_tools", "call_tool"] and len(catalogue) == 3
    (result,) = catalogue.call([FunctionCallContent("1", "search_tools", {"query": "refund an order"})])
    assert result.result == [{"name": "refund", "description": refund.description, "parameters": refund.json_schema}]
    assert offered(catalogue) == offered(Toolset([get_order]).searchable(["get_order"])) == before
    assert offered(pickle.loads(pickle.dumps(catalogue))) == before


def test_everything_sees_the_real_tool(tmp_path):
    seen = []

    def audit(call):
        seen.append((call.name, call.tool, dict(call.arguments)))
        yield call

    def catalogue():
        return Toolset([refund], middleware=[audit], journal=journal).searchable().scoped(conversation="c")

    journal, amount = Journal(tmp_path / "calls.db"), "0.10000000000000000001"
    calls = [FunctionCallContent("1", "call_tool", f'{{ "arguments" : {{"amount": {amount}}} , "name": "refund"}}')]
    with pytest.raises(ApprovalRequired) as paused:
        catalogue().call(calls)
    (request,) = paused.value.requests
    assert (request.name, request.arguments) == ("refund", {"amount": Decimal(amount)})
    assert catalogue().call(calls, approvals={request.id: True})[0].text == f"refunded {amount}"
    assert seen == [("refund", refund, {"amount": Decimal(amount)})]
    assert [entry.name for entry in journal.calls("c")] == ["refund"]
    journal.close()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"name": "get_order", "arguments": {"order_id": "7"}}, "nobody's order 7"),
        ({"name": "get_order", "arguments": '{"order_id": 7}'}, "nobody's order 7"),
        ('{"name": "cancelSubscription"}', "cancelled"),
        ({"name": "get_order", "arguments": {}}, "order_id: "),
        ({"name": "get_order", "order_id": 7}, "order_id: unknown"),
        ({"name": "get_order", "arguments": [7]}, "arguments: "),
        ({"arguments": {}}, "name"),
        ('{"name": "get_order", "arguments": {"order_id": 1, "order_id": 2}}', "duplicate key"),
        ('{"name": "get_order", "argum', "not valid JSON"),
        ({"name": "call_tool", "arguments": {"name": "refund"}}, "only the tools that a search gives"),
        ({"name": "nope"}, "There is no tool named 'nope'. Find tools with search_tools."),
    ],
)
def test_call_tools_arguments(arguments, expected):
    assert expected in TOOLS.searchable().call([FunctionCallContent("1", "call_tool", arguments)])[0].text


async def test_reads_overlap_through_call_tool():
    both = asyncio.Barrier(2)

    @ai_function(read_only=True, timeout=5)
    async def meet() -> str:
        await both.wait()
        return "met"

    assert [result.text for result in await Toolset([meet]).searchable().acall(through("meet") * 2)] == ["met"] * 2


def test_a_filtered_tool_cant_be_found_or_called():
    def keep(tool):
        return tool.name == "get_order"

    for tools in (TOOLS.filter(keep).searchable(always=["refund"]), TOOLS.searchable().filter(keep)):
        for copy in (tools, Toolset(list(tools))):
            assert names(copy) == ["search_tools", "call_tool"]
            assert found(copy, "refund") == names(copy.search("refund")) == []
            assert found(copy, "order") == ["get_order"]
            for calls in (through("refund", {"amount": 1}), [FunctionCallContent("1", "refund", {"amount": 1})]):
                assert copy.call(calls)[0].text.startswith("There is no tool named 'refund'")


def test_always_may_name_a_tool_that_was_filtered_out_before_the_set_was_joined_or_prefixed():
    reads = TOOLS.filter(lambda tool: tool.read_only)
    pair = ["search_tools", "call_tool"]
    assert names((reads + declared(other="")).searchable(always=["refund"])) == pair
    assert names(reads.prefixed("my_").searchable(always=["my_refund", "my_get_order"])) == ["my_get_order", *pair]


def test_catalogues_combine_and_keep_their_settings():
    ann = Toolset([get_order], context={"user": "ann"}).searchable()
    both = Toolset([ann, ann.scoped(context={"user": "bo"}).prefixed("bo_"), refund], context={"user": "outer"})
    assert names(both) == ["search_tools", "call_tool", "bo_search_tools", "bo_call_tool", "refund"]
    assert found(both, "bo_get_order", "bo_") == ["bo_get_order"]
    assert both.call(through("get_order", {"order_id": 1}))[0].text == "ann's order 1"
    assert both.call(through("bo_get_order", {"order_id": 1}, "bo_"))[0].text == "bo's order 1"
    assert sorted(found(both.searchable(), "order refund")) == ["bo_get_order", "get_order", "refund"]
    beside = kit.as_toolset([ann, refund])
    assert beside.call(through("get_order", {"order_id": 1}))[0].text == "ann's order 1"


@pytest.mark.skipif("TOOLBIND_TEST_DATA" not in os.environ, reason="needs TOOLBIND_TEST_DATA")
def test_recall_on_the_queries_that_are_for_tuning():
    recalls = []
    for name in ("bfcl", "metatool", "livemcp_tasks", "livemcp_agent"):
        data = json.loads(Path(os.environ["TOOLBIND_TEST_DATA"], "search", f"{name}.json").read_bytes())
        tools = Toolset([AIFunctionDeclaration(t["name"], t["description"], t["parameters"]) for t in data["tools"]])
        pairs = [(set(each["tools"]), names(tools.search(each["query"]))) for each in data["queries"][::2]]
        recalls.append(fmean(len(wanted.intersection(best)) / len(wanted) for wanted, best in pairs))
    assert fmean(recalls) >= 0.74  # the others are held out, so no test may steer a change by them

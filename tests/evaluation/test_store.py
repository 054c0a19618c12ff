import json
import re
import shutil
import sys
import threading
import time
import tracemalloc
from collections import Counter
from pathlib import Path

import pytest

import toolbind_eval as te
from evaluation import processes
from evaluation.support import (
    PNG,
    ScriptedJudge,
    async_echo,
    echo,
    echo_cases,
    exit_code,
    process_context,
    start_process,
    stored_lines,
    uneven,
)
from toolbind import CancellationToken, ChatResponse, DataContent, OperationCancelled, Usage
from toolbind_eval import F1, Case, GroundTruth, StoreError, evaluate, list_runs, load_run


def redone(cases, evaluators, **options):
    seen = []
    run = evaluate(
        cases, lambda case: seen.append(case.name) or case.text, evaluators, name="r", resume=True, **options
    )
    assert len(run.results) == len(cases) * options.get("repeats", 1) and load_run(name="r") == run
    return sorted(seen)


def test_a_name_is_not_reused_by_accident():
    first = evaluate(echo_cases(2), echo, F1(), name="r")
    with pytest.raises(StoreError, match="already holds 'case 1'. .*resume=True"):
        evaluate(echo_cases(2, start=1), pytest.fail, F1(), name="r")
    assert load_run(name="r") == first
    assert len({evaluate(echo_cases(1), echo, F1(), resume=True).name for _ in range(3)}) == 3


def test_resume_calls_the_target_for_what_is_unanswered_or_changed():
    evaluate(echo_cases(4), uneven, F1(), name="r")
    cases = echo_cases(5)
    cases[3] = Case("case 3", "word3", [GroundTruth("changed")])
    assert redone(cases, F1()) == ["case 2", "case 3", "case 4"]
    assert [one.status for one in load_run().results] == ["passed", "failed", "passed", "failed", "passed"]
    assert redone(cases[::-1], F1()) == []
    assert len(redone(cases, F1(), repeats=2)) == 5
    assert redone(cases[:2], F1()) == redone(cases, F1(), repeats=2) == [], "removed cases keep their answers"


def test_resume_scores_again_and_stores_only_what_changed():
    allowed = {"word0", "word1", "word2"}
    evaluate(echo_cases(3), echo, lambda text: text in allowed, name="r")
    allowed.remove("word1")
    assert redone(echo_cases(3), lambda text: text in allowed) == []
    assert [one.status for one in load_run().results] == ["passed", "failed", "passed"]
    assert len(stored_lines()) == 4


def test_resume_pays_a_judge_once_and_still_shows_what_it_cost():
    class Priced(ScriptedJudge):
        def complete(self, messages, schema):
            return ChatResponse(super().complete(messages, schema), Usage(10, 1))

    judge = Priced(5)
    first = evaluate(echo_cases(3), echo, te.Fluency(), name="r", judge=judge)
    assert redone(echo_cases(3), te.Fluency(), judge=judge) == [] and len(judge.requests) == 3
    assert load_run() == first and first.summary().judge_usage == Usage(30, 3)
    assert redone(echo_cases(3), te.Fluency(), judge=Priced(1, identity="harsh")) == [] and load_run().pass_rate == 0


def interrupting(at):
    def check(text):
        if text == at:
            raise KeyboardInterrupt
        return True

    return check


@pytest.mark.parametrize("target", [echo, async_echo])
def test_an_answer_survives_an_interruption_while_it_is_scored(target):
    with pytest.raises(KeyboardInterrupt):
        evaluate(echo_cases(5), target, interrupting("word2"), name="r", concurrency=1)
    run = load_run()
    assert (len(run.results), run.missing, run.finished, run.passed) == (2, 3, False, False)
    assert "Unfinished: 3 results are missing" in str(run)
    rescored = te.rescore(run, F1(), name="again")
    assert not rescored.finished and load_run(name="again") == rescored
    assert redone(echo_cases(5), F1()) == ["case 3", "case 4"]


def test_an_answer_that_arrives_after_the_interruption_is_kept():
    token, may_answer = CancellationToken(), threading.Event()

    def slow(case):
        token.cancel()
        may_answer.wait(20)
        return case.text

    with pytest.raises(OperationCancelled):
        evaluate(echo_cases(1), slow, F1(), name="r", cancellation=token)
    may_answer.set()
    deadline = time.monotonic() + 20
    while not any(file.stat().st_size for file in Path().glob("*/runs/*/*.answers")) and time.monotonic() < deadline:
        time.sleep(0.005)
    assert redone(echo_cases(1), F1()) == []


def test_an_interrupted_resume_leaves_no_old_score_standing():
    evaluate(echo_cases(4), echo, interrupting(None), name="r")
    with pytest.raises(KeyboardInterrupt):
        evaluate(echo_cases(4), pytest.fail, interrupting("word1"), name="r", resume=True, concurrency=1)
    assert (len(load_run().results), load_run().missing) == (1, 3)


def test_a_run_that_died_before_its_first_answer_is_listed_and_can_be_run_anew():
    def dies(case):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        evaluate(echo_cases(3), dies, F1(), name="r")
    assert list_runs() == ["r"] and (load_run().results, load_run().missing) == ([], 3)
    assert evaluate(echo_cases(2), echo, F1(), name="r") == load_run()


def test_resuming_one_shard_leaves_the_others_alone():
    for start in (0, 10):
        evaluate(echo_cases(3, start), echo, F1(), name="r")
    evaluate(echo_cases(2), pytest.fail, F1(), name="r", resume=True)
    assert sorted(int(result.name[5:]) for result in load_run().results) == [0, 1, 10, 11, 12]


@pytest.mark.parametrize("resume", [False, True])
def test_a_second_writer_is_refused_for_the_same_cases_alone(resume):
    def target(case):
        with pytest.raises(StoreError, match="being written by another evaluation, which has 'case 0'"):
            evaluate(echo_cases(2), pytest.fail, F1(), name="r", resume=resume)
        assert evaluate(echo_cases(1, 5), echo, F1(), name="r", resume=resume).passed
        return case.text

    assert evaluate(echo_cases(1), target, F1(), name="r").results[0].problems == []
    assert [result.name for result in load_run().results] == ["case 0", "case 5"]


def test_a_resumed_rescoring_notices_a_changed_response():
    scored = []

    def rescored(target):
        run = evaluate(echo_cases(3), target, F1(), name="r", store=None)
        again = te.rescore(run, [F1(), lambda text: not scored.append(text)], store="kept", name="again", resume=True)
        assert again == load_run("kept")
        return [result.status for result in again.results]

    assert rescored(echo) == ["passed"] * 3
    assert rescored(uneven) == ["passed", "failed", "errored"]
    assert sorted(scored[3:]) == ["word0", "wrong"]


@pytest.mark.parametrize(
    ("message", "kept"),
    [
        ("Illegal header value b'Bearer hush1234hush'", "Illegal header value b'Bearer ***'"),
        ("401 for https://me:hush@host/v1?key=hush&alt=sse", "401 for https://***@host/v1?key=***&alt=sse"),
        ("Incorrect API key provided: hush1234", "Incorrect API key provided: ***"),
        ("sk-hushhushhushhushhush is revoked", "*** is revoked"),
        ("hush-from-the-environment is revoked", "*** is revoked"),
        (
            "{'Authorization': 'Digest user=\"a\", x=hush', 'Accept': 'json'}",
            "'Authorization': '***', 'Accept': 'json'}",
        ),
        ('{"x-goog-api-key":"hush","n":1}', '{"x-goog-api-key":"***","n":1}'),
        (r'"{\"client_secret\": \"hush\"}"', r'"{\"client_secret\": \"***\"}"'),
        ("[(b'cookie', b'a=hush; b=hush'), (b'host', b'db')]", "[(b'cookie', b'***'), (b'host', b'db')]"),
        ("Authorization: Token hush\nHost: db", "Authorization: ***\nHost: db"),
        ("Set-Cookie: id=hush; other=hush", "Set-Cookie: ***"),
        ("X-Custom-Auth: hush", "X-Custom-Auth: ***"),
        ("GET /f?X-Amz-Credential=hush&X-Amz-Date=1&code=hush", "X-Amz-Credential=***&X-Amz-Date=1&code=***"),
        ("Server=db;Pwd=hush hush;Database=shop", "Server=db;Pwd=***;Database=shop"),
        ("UID=ann;PWD={hush;hush};", "UID=ann;PWD=***;"),
        ("AccountName=a;AccountKey=hush/hush==;Suffix=net", "AccountName=a;AccountKey=***"),
        ("host=db password='hush hush' port=1", "host=db password='***' port=1"),
        ("{Authorization=[Basic hush]} ann:hush@tcp(db)/shop", "{Authorization=*** ann:***@tcp(db)/shop"),
        ("session: closed by the peer, duplicate key: 5", None),
        ("password: hush", "password: ***"),
        ("redis://:hush/hush@hush@db:6379/0 is down", "redis://***@db:6379/0 is down"),
        ("POST https://api.example.com/bot12:hush/send", "https://api.example.com/bot***"),
        ("Bearer authentication failed, API key: missing, task-that-has-a-long-name", None),
        ("KeyError: 'city', max_tokens=100, status_code=500 at http://db:80/users/ann@example.com", None),
    ],
)
def test_keys_in_errors_are_not_stored(message, kept, monkeypatch):
    def fail(_):
        raise OSError(message)

    monkeypatch.setenv("SOME_API_KEY", "hush-from-the-environment")
    for target, scorer in ((fail, F1()), (echo, fail)):
        assert evaluate(echo_cases(1), target, scorer).results[0].problems[0].count(kept or message) == 1
    assert "hush" not in json.dumps(stored_lines())


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_run_resumes_with_nothing_lost_or_repeated():
    finished, calls = set(), Path("calls")
    for limit in (17, 30, 60, 200):
        stalled = process_context().Event()
        process = start_process(processes.resume_until, limit, stalled)
        if limit < 200:
            assert stalled.wait(120)
            process.kill()
        assert exit_code(process) == (-9 if limit < 200 else 0)
        assert finished.isdisjoint(calls.read_text().splitlines())
        calls.unlink()
        kept = {result.name for result in load_run(name="r").results}
        assert kept > finished
        finished = kept
    assert Counter(line["case"]["name"] for line in stored_lines()) == {f"case {n}": 1 for n in range(200)}


def test_four_processes_share_a_store_and_its_cache():
    barrier = process_context().Barrier(4)
    shards = [start_process(processes.write_shard, shard, barrier) for shard in range(4)]
    assert list(map(exit_code, shards)) == [0] * 4
    assert {result.name for result in load_run(name="r").results} == {f"case {n}" for n in range(80)}
    assert evaluate(echo_cases(80), echo, te.Fluency(), judge=ScriptedJudge(1)).passed


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_running_out_of_room_stops_the_run_and_keeps_the_rest():
    assert exit_code(start_process(processes.run_out_of_room)) == 0
    kept = len(load_run().results)
    assert kept > 5 and 400 < len(redone(echo_cases(500), F1())) <= 500 - kept


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_named(monkeypatch):
    from toolbind_eval._runs import files

    opener = files.FileIO
    monkeypatch.setattr(files, "FileIO", lambda path, mode: path.touch() or opener("/dev/full", "w"))
    with pytest.raises(StoreError, match="No space left on device"):
        evaluate(echo_cases(50), echo, F1())


def test_a_store_that_cannot_be_made_costs_no_call():
    Path("file").touch()
    with pytest.raises(StoreError, match="can't be written"):
        evaluate(echo_cases(1), pytest.fail, F1(), store="file")


def test_stores_merge_by_copying():
    for shard in range(2):
        evaluate(echo_cases(2, 2 * shard), echo, F1(), name="r", store=f"shard{shard}")
    for shard in (0, 1, 1):
        shutil.copytree(f"shard{shard}", "all", dirs_exist_ok=True)
    assert sorted(result.name for result in load_run("all", "r").results) == [f"case {n}" for n in range(4)]


def test_a_later_try_wins_whatever_the_clocks_say():
    evaluate(echo_cases(1, 2), uneven, F1(), name="r")
    (file,) = Path().glob("*/runs/*/*.jsonl")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"started": "2999-01-01T00:00:00Z"}) + "\n")
    redone(echo_cases(1, 2), F1())
    assert load_run().passed


def test_a_torn_last_line_is_skipped_and_other_damage_is_reported():
    evaluate(echo_cases(2), echo, F1(), name="r")
    (file,) = Path().glob("*/runs/*/*.jsonl")
    first, second = file.read_bytes().splitlines(True)
    for content, count in [(first + second[:90], 1), (first + b'{"a":"\xc3', 1), (first + b"\r\n" + second[:-1], 2)]:
        file.write_bytes(content)
        assert len(load_run().results) == count
    for line, cause in [
        (second[:90] + b"\n", "damaged"),
        (b"[]\n", "not a stored result"),
        (second.replace(b'"metrics"', b'"metrix"'), "'metrics' is missing"),
        (b"[" * 100_000 + b"\n", "not a stored result"),
        (b'{"format_version": 2}', "format version 2.*Upgrade"),
    ]:
        file.write_bytes(first + line)
        with pytest.raises(StoreError, match=f"{re.escape(file.name)}, line 2: .*{cause}"):
            load_run(name="r")


def damaged_copies(data):
    """The data with one value after another, at any depth, replaced by ones of other types."""
    places = data.items() if isinstance(data, dict) else enumerate(data) if isinstance(data, list) else ()
    for place, value in list(places):
        for damage in (None, float("inf"), "2030-01-02", [[]], *damaged_copies(value)):
            copy = data.copy()
            copy[place] = damage
            yield copy


@pytest.mark.parametrize("kind", ["jsonl", "plan"])
def test_any_damaged_value_is_a_store_error_or_harmless(kind):
    whole = evaluate(echo_cases(2), lambda case: ChatResponse(case.text, Usage(1, 1)), F1(), name="r")
    (file,) = Path().glob(f"*/runs/*/*.{kind}")
    *others, last = file.read_text().splitlines()
    refused = 0
    for damaged in damaged_copies(json.loads(last)):
        file.write_text("\n".join([*others, json.dumps(damaged), ""]))
        try:
            run = load_run(name="r")
        except StoreError:
            refused += 1
        else:
            assert str(run) and str(te.compare(whole, run)) and list_runs()
    assert refused > 25


def test_no_name_escapes_the_store_or_meets_another(tmp_path):
    names = ["../../up", str(tmp_path / "absolute"), "..", "a/b", "a\\b", "A/B", "con", "\0", "名前", "x" * 999]
    for name in names:
        evaluate(echo_cases(1), echo, F1(), name=name, store="a/[store]")
    assert list_runs("a/[store]") == names
    assert {file.parent.parent for file in tmp_path.rglob("*.jsonl")} == {tmp_path / "a/[store]/runs"}


def test_a_missing_run_is_named_with_those_that_exist():
    with pytest.raises(StoreError, match="no run in .*It holds none"):
        load_run()
    evaluate(echo_cases(1), echo, F1(), name="main")
    with pytest.raises(StoreError, match="no run named 'mian' .*It holds 'main'"):
        load_run(name="mian")


def test_format_version_1_opens_whole():
    """Never regenerate this store: it stands for what users have kept."""
    store = Path(__file__).parent / "store_v1"
    assert list_runs(store) == ["Version 1/é"]
    run = load_run(store, "Version 1/é")
    assert [(one.name, one.repeat, one.status) for one in run.results] == [
        ("full", 0, "failed"),
        ("full", 1, "failed"),
        ("retried", 0, "errored"),
        ("retried", 1, "errored"),
    ]
    full, retried = run.results[0], run.results[2]
    assert retried.error == "The target raised RuntimeError: second try"
    assert (full.case.tags, full.case.metadata, full.usage) == (("a", "b"), {"user": "u1"}, Usage(30, 7))
    assert full.case.messages[1].contents[1] == DataContent(PNG)
    assert full["ToolCallMatch"].context["ExpectedCalls"].calls == [
        te.ExpectedCall("find", {"id": te.AnyOf(7, "7"), "note": te.Omittable(te.ANY), "raw": {"$any": True}})
    ]
    assert {name: (metric.value, metric.status) for name, metric in full.metrics.items()} == {
        "ToolCallMatch": (True, "passed"),
        "ToolCallValidity": (True, "passed"),
        "F1": (1, "passed"),
        "Groundedness": (2, "failed"),
        "cost": (0.25, "passed"),
        "topic": ("orders", "passed"),
    }
    assert not full["cost"].higher_is_better and full["cost"].diagnostics == [te.Diagnostic("warning", "Estimated.")]
    assert full["topic"].context["Policy"].contents[0].text == "Be brief."
    stored = next(line for line in stored_lines(store) if line["case"]["name"] == "full" and line["repeat"] == 0)
    assert stored["metrics"] == [metric.to_dict() for metric in full.metrics.values()]
    assert (stored["case"], stored["response"]) == (full.case.to_dict(), full.response.to_dict())
    again = te.rescore(run, [te.ToolCallMatch(), te.ToolCallValidity(), F1()], store=None)
    assert again.results[0].passed


def test_a_version_1_run_compares_with_a_new_one_and_resumes():
    shutil.copytree(Path(__file__).parent / "store_v1", "store")
    old = load_run("store")
    cases, called = [result.case for result in old.results[::2]], []

    def target(case):
        called.append(case.name)
        return old.results[0].response

    options = {"store": "store", "repeats": 2}
    evaluate(cases, target, F1(), name="new", **options)
    comparison = te.compare(old, load_run("store", "new"))
    assert old.finished and (comparison.pass_rate.cases, comparison.metrics["F1"].difference) == (2, 0)
    assert te.compare(old, old).passed
    called.clear()
    assert evaluate(cases, target, F1(), name=old.name, resume=True, **options) == load_run("store", old.name)
    assert called == ["retried"] * 2


def test_resuming_one_tag_keeps_the_other_cases():
    cases = echo_cases(10)
    cases[0].tags = ("chosen",)
    whole = evaluate(cases, echo, F1(), name="main")
    evaluate(cases, echo, F1(), name="main", resume=True, tags="chosen")
    assert load_run(name="main") == whole


@pytest.mark.parametrize("length", [0, 40])
def test_a_plan_that_is_cut_short_beside_its_results_is_damage(length):
    evaluate(echo_cases(3), echo, F1(), name="main")
    (plan,) = Path().rglob("*.plan")
    plan.write_bytes(plan.read_bytes()[:length])
    with pytest.raises(StoreError, match="cut short"):
        load_run(name="main")


def test_a_context_that_cases_share_is_held_in_memory_once():
    shared = GroundTruth("word " * 40_000)
    cases = [Case(f"{n}", "?", shared) for n in range(100)]
    evaluate(cases[:1], echo, lambda text: True)  # so that imports don't count
    tracemalloc.start()
    try:
        evaluate(cases, echo, lambda text: True, concurrency=1)
        assert tracemalloc.get_traced_memory()[1] < 25 * len(shared.text)
    finally:
        tracemalloc.stop()

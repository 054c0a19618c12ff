import dataclasses
import functools
import json
import re
import shutil
import sys
import time
import types
from collections import Counter
from decimal import Decimal
from pathlib import Path

import pytest

import toolbind_eval as te
from evaluation.support import PNG, ScriptedJudge, echo, echo_cases, output_of, python, stored_lines, uneven
from toolbind import DataContent, Usage
from toolbind_eval import F1, Case, GroundTruth, StoreError, evaluate, list_runs, load_run

PRELUDE = "import sys, time\nfrom evaluation.support import *\nfrom toolbind_eval import *\n"


def redone(cases, evaluators, **options):
    seen = []
    run = evaluate(
        cases, lambda case: seen.append(case.name) or case.text, evaluators, name="r", resume=True, **options
    )
    assert len(run.results) == len(cases) * options.get("repeats", 1)
    return sorted(seen)


def test_a_name_is_not_reused_by_accident():
    first = evaluate(echo_cases(2), echo, F1(), name="r")
    with pytest.raises(StoreError, match="already holds 'case 1'. .*resume=True"):
        evaluate(echo_cases(2, start=1), pytest.fail, F1(), name="r")
    assert load_run(name="r") == first
    assert len({evaluate(echo_cases(1), echo, F1(), resume=True).name for _ in range(3)}) == 3


def test_resume_redoes_what_is_unfinished_errored_or_changed():
    evaluate(echo_cases(4), uneven, F1(), name="r")
    cases = echo_cases(5)
    cases[3] = Case("case 3", "word3", [GroundTruth("changed")])
    assert redone(cases, F1()) == ["case 2", "case 3", "case 4"]
    assert redone(cases[::-1], F1()) == []
    assert [one.status for one in load_run().results] == ["passed", "failed", "passed", "failed", "passed"]
    assert len(redone(cases, F1(), repeats=2)) == 5
    assert len(redone(cases, F1(0.9))) == 5
    assert len(load_run().results) == 5, "the second repeats were scored by the old evaluator"
    assert [len(redone(cases, F1(0.9), judge=ScriptedJudge(identity=model))) for model in "aab"] == [5, 0, 5]


def test_resume_notices_a_changed_judge_that_has_no_identity():
    def judge(score):
        return lambda messages, schema: json.dumps({"score": score})

    assert [len(redone(echo_cases(1), te.Fluency(), judge=judge(score))) for score in (5, 5, 4)] == [1, 0, 1]


def containing(word):
    return lambda text: word in text


def defined(source, **names):
    exec(source, names := {"__name__": __name__, "te": te, **names})
    return names["check"]


@dataclasses.dataclass
class Limits:
    most: object

    def within(self, text):
        return True

    __call__ = within


class Slotted:
    __slots__ = ("most",)

    def __init__(self, most):
        self.most = most

    def __call__(self, text):
        return True


def module(name, **names):
    vars(made := types.ModuleType(name)).update(names, itself=made)
    return made


SUBCLASS = """
class check(te.Evaluator):
    @property
    def limit(self): return {}
    @staticmethod
    def helper(): return 1
    def measure(self, sample): return te.BooleanMetric("m", True)
"""


@pytest.mark.parametrize(
    "make",
    [
        lambda n: containing(str(n)),
        lambda n: defined(f"def check(text): return len(text) > {n}"),
        lambda n: defined("def check(text): return helper()\ndef helper(): return bool(LIMIT and helper)", LIMIT=[n]),
        lambda n: defined(SUBCLASS.format(n)),
        lambda n: functools.partial(lambda limit, text: True, {n, "a"}),
        lambda n: Limits(re.compile("a" * n)).within,
        lambda n: Limits(Decimal(n)),
        lambda n: Limits(types.SimpleNamespace(most=n)),
        lambda n: defined(
            "def check(text): return app.config.itself.MOST", app=module("app", config=module("config", MOST=n))
        ),
        lambda n: defined(SUBCLASS.format(n), __name__="pytest"),  # as if it were installed
        Slotted,
        lambda n: te.ToolCallMatch(ignore_case=n == 1),
        lambda n: te.RubricEvaluator(te.Rubric("r", f"Question {n}?")),
    ],
)
def test_resume_notices_a_changed_evaluator(make):
    cases, judge = [Case("c", "?", te.ExpectedCalls([]))], ScriptedJudge(5)
    scorers = [make(1), make(1), make(2)]
    counts = [len(redone(cases, scorer, judge=judge)) for scorer in scorers]
    assert counts == [1, 0, 1]


def test_what_evaluators_and_judges_remember_is_no_change():
    memo, judge = {}, ScriptedJudge(5, identity=None)
    scorers = [lambda text: memo.setdefault(text, True), te.Fluency()]
    assert [len(redone(echo_cases(count), scorers, judge=judge)) for count in (2, 3, 3)] == [2, 1, 0]
    memo["word0"] = False
    assert len(redone(echo_cases(3), scorers, judge=judge)) == 3


def test_a_resumed_rescoring_notices_a_changed_response():
    scored = []

    def rescored(target):
        run = evaluate(echo_cases(3), target, F1(), name="r", store=None)
        again = te.rescore(run, [F1(), lambda text: not scored.append(text)], store="kept", name="again", resume=True)
        assert again == load_run("kept")
        return [result.status for result in again.results]

    assert rescored(echo) == ["passed"] * 3
    assert rescored(uneven) == ["passed", "failed", "errored"]
    assert scored[3:] == ["wrong"]


@pytest.mark.parametrize(
    ("message", "kept"),
    [
        ("Illegal header value b'Bearer hush1234hush'", "Illegal header value b'Bearer ***'"),
        ("401 for https://me:hush@host/v1?key=hush&alt=sse", "401 for https://***@host/v1?key=***&alt=sse"),
        ("Incorrect API key provided: hush1234", "Incorrect API key provided: ***"),
        ("sk-hushhushhushhushhush is revoked", "*** is revoked"),
        ("hush-from-the-environment is revoked", "*** is revoked"),
        ("Bearer authentication failed, API key: missing, task-that-has-a-long-name", None),
    ],
)
def test_keys_in_errors_are_not_stored(message, kept, monkeypatch):
    def fail(_):
        raise OSError(message)

    monkeypatch.setenv("SOME_API_KEY", "hush-from-the-environment")
    for target, scorer in ((fail, F1()), (echo, fail)):
        assert evaluate(echo_cases(1), target, scorer).results[0].problems[0].endswith(kept or message)
    assert "hush" not in json.dumps(stored_lines())


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_run_resumes_with_nothing_lost_or_repeated():
    script = f"""{PRELUDE}
def target(case):
    with open("calls", "a") as log:
        print(case.name, file=log)
    # A run that is to be killed stalls after 100 calls, so that it can't finish first on a busy machine.
    time.sleep(float(sys.argv[1]) * (1 if len(open("calls").readlines()) < 100 else 1000))
    return case.text
evaluate(echo_cases(400), target, [F1(), lambda text: text not in {{"a", "b", "c"}}], name="r", resume=True)
"""
    finished, calls = set(), Path("calls")
    for kill_at in (1, 30, 60, None):
        with python("-c", script, "0.1" if kill_at else "0") as process:
            while kill_at and len(stored_lines()) < len(finished) + kill_at and process.poll() is None:
                time.sleep(0.005)
            if kill_at:
                process.kill()
            assert process.wait() == (-9 if kill_at else 0), process.stdout.read()
        assert finished.isdisjoint(calls.read_text().splitlines())
        calls.unlink()
        kept = {result.name for result in load_run(name="r").results}
        assert kept > finished
        finished = kept
    assert Counter(line["case"]["name"] for line in stored_lines()) == {f"case {n}": 1 for n in range(400)}


def test_four_processes_share_a_store_and_its_cache():
    script = f"""{PRELUDE}
import pathlib
pathlib.Path(f"ready{{sys.argv[1]}}").touch()
while len(list(pathlib.Path().glob("ready*"))) < 4:
    time.sleep(0.01)
evaluate(echo_cases(40, 40 * int(sys.argv[1])), echo, Fluency(), name="r", judge=ScriptedJudge(5))
"""
    processes = [python("-c", script, str(shard)) for shard in range(4)]
    assert [process.communicate(timeout=120)[0] for process in processes] == [""] * 4
    assert {result.name for result in load_run(name="r").results} == {f"case {n}" for n in range(160)}
    assert evaluate(echo_cases(160), echo, te.Fluency(), judge=ScriptedJudge(1)).passed


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_running_out_of_room_stops_the_run_and_keeps_the_rest():
    script = f"""{PRELUDE}
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
evaluate(echo_cases(500), echo, F1(), name="r")
"""
    assert re.search(
        "StoreError: Results can't be written to .*: File too large", output_of("-B", "-c", script, code=1)
    )
    kept = len(load_run().results)
    assert kept > 5 and len(redone(echo_cases(500), F1())) == 500 - kept


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_named(monkeypatch):
    from toolbind_eval._runs import store

    opener = store.FileIO
    monkeypatch.setattr(store, "FileIO", lambda path, mode: path.touch() or opener("/dev/full", "w"))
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
    (file,) = Path().glob("*/runs/*/*")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"started": "2999-01-01T00:00:00Z"}) + "\n")
    redone(echo_cases(1, 2), F1())
    assert load_run().passed


def test_a_torn_last_line_is_skipped_and_other_damage_is_reported():
    evaluate(echo_cases(2), echo, F1(), name="r")
    (file,) = Path().glob("*/runs/*/*")
    first, second = file.read_bytes().splitlines(True)
    for content, count in [(first + second[:90], 1), (first + b'{"a":"\xc3', 1), (first + b"\r\n" + second[:-1], 2)]:
        file.write_bytes(content)
        assert len(load_run().results) == count
    for line, cause in [
        (second[:90] + b"\n", "damaged"),
        (b"[]\n", "not a stored result"),
        (second.replace(b'"metrics"', b'"metrix"'), "'metrics' is missing"),
        (b'{"format_version": 2}', "format version 2.*Upgrade"),
    ]:
        file.write_bytes(first + line)
        with pytest.raises(StoreError, match=f"{re.escape(file.name)}, line 2: .*{cause}"):
            load_run(name="r")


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

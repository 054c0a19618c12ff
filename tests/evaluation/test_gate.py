"""The verdict of `compare`, on runs that `evaluate` made."""

from dataclasses import replace

import pytest

import toolbind_eval as te
from toolbind import FunctionCallContent
from toolbind_eval import F1, Case, EvaluationError, GroundTruth, compare


def numbered(count, tags=lambda number: ()):
    return [Case(f"c{n}", str(n), [GroundTruth(str(n))], tags(n)) for n in range(count)]


def run(cases, wrong=(), down=(), evaluators=None, **options):
    def target(case):
        if int(case.name[1:]) in down:
            raise ConnectionError
        return "wrong" if int(case.name[1:]) in wrong else case.text

    return te.evaluate(cases, target, evaluators or F1(), store=None, concurrency=1, **options)


def status(comparison):
    flags = {name: getattr(comparison, name) for name in ("passed", "regressed", "inconclusive")}
    assert [name for name, flag in flags.items() if flag] == [comparison.status]
    assert str(comparison).endswith(comparison.verdict)
    return comparison.status


@pytest.mark.parametrize(
    ("size", "errors", "limit", "expected"),
    [
        (100, 5, 0.05, "passed"),
        (100, 6, 0.05, "inconclusive"),
        (100, 6, 0.1, "passed"),
        (5, 2, 0, "passed"),
        (5, 3, 0.05, "inconclusive"),
        (2, 2, 0.05, "inconclusive"),
        (2, 2, 1, "inconclusive"),
    ],
)
def test_errors_have_a_budget_in_either_run(size, errors, limit, expected):
    clean, flaky = run(numbered(size)), run(numbered(size), down=range(errors))
    for comparison in (compare(flaky, clean, max_error_rate=limit), compare(flaky, flaky, max_error_rate=limit)):
        assert status(comparison) == expected and ("errored" in comparison.verdict) == (expected != "passed")
    assert compare(clean, flaky, max_error_rate=limit).inconclusive == (expected == "inconclusive")


def test_an_unfinished_run_is_inconclusive_however_it_scored():
    whole, partial = run(numbered(100)), replace(run(numbered(97), wrong=range(50)), finished=False, missing=3)
    assert compare(whole, partial).verdict == "Inconclusive: the candidate is unfinished, with 97 of its 100 results."
    assert status(compare(partial, whole)) == "inconclusive"


def test_enough_of_the_baseline_must_be_paired():
    baseline = run(numbered(100))
    assert [status(compare(baseline, run(numbered(n)))) for n in (200, 90, 89)] == ["passed", "passed", "inconclusive"]
    assert compare(baseline, run(numbered(50)), min_coverage=0.5).passed
    strangers = run([Case("c999", "?", GroundTruth("?"))])
    assert status(compare(baseline, strangers, min_coverage=0)) == "inconclusive"
    assert status(compare(te.EvaluationRun("empty", []), baseline)) == "inconclusive"


@pytest.mark.parametrize(
    ("case", "changed"),
    [
        (Case("c0", "another", GroundTruth("0")), ["c0"]),
        (Case("c0", "0", GroundTruth("another")), ["c0"]),
        (Case("c0", "0", GroundTruth("0"), "new tag", metadata={"owner": "b"}), []),
        (Case("c0", "0", [te.ToolDefinitions({"name": "new"}), te.RetrievedChunks("new"), GroundTruth("0")]), []),
    ],
)
def test_a_case_is_paired_unless_its_input_or_expected_answer_changed(case, changed):
    comparison = compare(run(numbered(20)), run([case, *numbered(20)[1:]]))
    assert (comparison.changed, comparison.pass_rate.cases, comparison.newly_failing) == (
        changed,
        20 - len(changed),
        [],
    )


@pytest.mark.parametrize("now", [[], [lambda text: None], [lambda text: True]], ids=["removed", "skipped", "retyped"])
def test_a_metric_that_is_gone_is_inconclusive_and_a_new_one_is_not(now):
    baseline = run(numbered(9), evaluators=[F1(), te.evaluator(lambda text: 1.5, name="size")])
    candidate = run(numbered(9), evaluators=[F1(), *(te.evaluator(one, name="size") for one in now)])
    assert status(compare(baseline, candidate)) == "inconclusive" and "size" in compare(baseline, candidate).verdict
    assert compare(run(numbered(9)), baseline).passed


@pytest.mark.parametrize("own_tags", [False, True])
def test_one_tag_in_ten_that_collapses_blocks_and_is_named(own_tags):
    """Tags that are too small ever to be significant don't make it harder."""
    cases = numbered(100, lambda n: [f"topic {n // 10}", *[f"ticket {n}"] * own_tags])
    baseline, candidate = run(cases, wrong=range(10)), run(cases, wrong=range(70, 80))
    comparison = compare(baseline, candidate)
    assert comparison.verdict == "Regression: significantly worse on the tag topic 7."
    assert comparison.pass_rate.difference == 0 and comparison.by_tag["topic 7"].difference == -1
    assert next(iter(comparison.by_tag)) == next(iter(candidate.summary().by_tag)) == "topic 7"
    assert candidate.summary().by_tag["topic 7"].metrics["F1"].mean == 0 and "topic 7" in str(candidate)


def test_a_number_that_collapses_in_one_tag_blocks():
    cases = numbered(40, lambda n: ["refunds" if n < 20 else "orders"])
    score = te.evaluator(lambda text: float(text != "wrong"), name="score")
    comparison = compare(run(cases, range(20, 40), evaluators=score), run(cases, range(20), evaluators=score))
    assert comparison.verdict == "Regression: significantly worse on score in the tag refunds."


def test_cases_are_grouped_by_the_tools_that_they_expect():
    tools = ["find"] * 12 + ["refund"] * 12
    cases = [Case(f"c{n}", tool, te.ExpectedCalls([te.ExpectedCall(tool)])) for n, tool in enumerate(tools)]
    baseline, candidate = (
        te.evaluate(cases, lambda case, tool=tool: FunctionCallContent("1", tool), te.ToolCallMatch(), store=None)
        for tool in ("refund", "find")
    )
    comparison = compare(baseline, candidate)
    assert list(comparison.by_tool) == list(candidate.summary().by_tool) == ["refund", "find"]
    assert comparison.regressed and "the tool refund" in comparison.verdict and comparison.by_tool["find"].improved


@pytest.mark.parametrize(
    ("must_pass", "wrong", "down", "expected"),
    [
        ("safety", [0, 1], [], "regressed"),
        (["F1"], [0, 30], [], "regressed"),
        (["safety"], [1], [], "regressed"),
        (["safety"], [0, 30], [], "passed"),
        (["F1"], [0], [1], "passed"),
        (["safety"], [0], [1], "inconclusive"),
        (["safety"], [1], [0], "regressed"),
        (["safety"], [], [0, 1], "inconclusive"),
    ],
)
def test_any_new_failure_blocks_where_it_must_pass(must_pass, wrong, down, expected):
    cases = numbered(50, lambda n: ["safety"] * (n < 2))
    baseline, candidate = run(cases, wrong=[0]), run(cases, wrong, down)
    comparison = compare(baseline, candidate, must_pass=must_pass)
    assert compare(baseline, candidate).passed and status(comparison) == expected
    assert ("must pass" in comparison.verdict) == (expected != "passed" or bool(down))


def test_a_new_case_must_pass_too():
    comparison = compare(run(numbered(20)), run(numbered(21), wrong=[20]), must_pass=["F1"])
    assert comparison.must_pass_failures == {"F1": ["c20"]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 5}, "alpha"),
        ({"max_error_rate": 5}, "from 0 to 1"),
        ({"min_coverage": 90}, "from 0 to 1"),
        ({"must_pass": ["f1"]}, "no metric or tag. These runs have F1, size"),
        ({"must_pass": ["size"]}, "never fails"),
    ],
)
def test_a_gate_that_would_guard_nothing_is_refused(options, message):
    same = run(numbered(2), evaluators=[F1(), te.evaluator(lambda text: len(text), name="size")])
    with pytest.raises((ValueError, EvaluationError), match=message):
        compare(same, same, **options)


def has_text(text):
    return bool(text)


def test_a_metric_that_skips_the_bad_answers_is_inconclusive():
    checks = [te.evaluator(lambda text: None if text == "wrong" else True, name="right"), has_text]
    baseline = run(numbered(100), evaluators=checks)
    verdicts = [compare(baseline, run(numbered(100), range(count), evaluators=checks)) for count in (10, 99)]
    assert list(map(status, verdicts)) == ["passed", "inconclusive"]
    assert "right scored 1 cases, and 100 in the baseline" in verdicts[1].verdict


def test_a_tag_that_must_pass_is_unchecked_if_a_metric_errors_or_a_case_is_removed():
    cases = numbered(100, lambda n: ["safety"] * (n < 3))
    checks = [te.evaluator(lambda text: int(text) >= 0, name="safe"), has_text]
    baseline = run(cases, evaluators=checks)
    for candidate in (run(cases, wrong=[0], evaluators=checks), run(cases[1:], evaluators=checks)):
        assert compare(baseline, candidate).passed
        assert compare(baseline, candidate, must_pass="safety").verdict.endswith("went unchecked in c0.")


def test_a_metric_that_must_pass_may_miss_a_crashed_case_but_no_answer():
    cases, checks = numbered(100), [te.evaluator(lambda text: int(text) >= 0, name="safe"), has_text]
    baseline, unreadable = run(cases, evaluators=checks), run(cases, wrong=[0], evaluators=checks)
    assert compare(baseline, unreadable, must_pass="safe").inconclusive
    crashed = te.evaluate(cases, lambda case: 1 / 0 if case.name == "c0" else "1", checks, store=None)
    assert compare(baseline, crashed, must_pass="safe").passed


def test_turning_a_bad_score_into_an_error_does_not_unblock():
    score = te.evaluator(lambda text: 1 if text == "wrong" else 10, name="score")
    baseline = run(numbered(100), evaluators=score)
    for errors in range(5):
        comparison = compare(baseline, run(numbered(100), range(7), range(errors), score))
        assert comparison.regressed and comparison.metrics["score"].cases == 100 - errors


def test_expected_tools_do_not_raise_the_bar_for_a_tag():
    cases = numbered(100, lambda n: [f"topic {n // 10}"])
    for number, case in enumerate(cases):
        case.contexts += (te.ExpectedCalls([te.ExpectedCall(f"tool{number % 2}")]),)
    assert compare(run(cases, wrong=range(10, 20)), run(cases, wrong=range(10))).by_tag["topic 0"].regressed


def test_an_error_is_not_a_new_failure():
    comparison = compare(run(numbered(50)), run(numbered(50), wrong=[1], down=[2]))
    assert (comparison.newly_failing, comparison.new_errors) == (["c1"], ["c2"])

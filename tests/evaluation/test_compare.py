import random
from datetime import UTC, datetime

import pytest

from toolbind_eval import (
    BooleanMetric,
    Case,
    CaseResult,
    EvaluationError,
    EvaluationRun,
    NumericMetric,
    StringMetric,
    compare,
)

NOW = datetime.now(UTC)


def run_of(repeats=1, first=0, higher_is_better=True, **columns):
    """A run from each metric's values, in which None is an error. The repeats of a case are neighbours."""
    results = []
    for row, values in enumerate(zip(*columns.values(), strict=True)):
        result = CaseResult(Case(f"c{first + row // repeats}", ()), row % repeats, NOW, latency=row / 10)
        for name, value in zip(columns, values, strict=True):
            if isinstance(value, bool | str):
                result.metrics[name] = (BooleanMetric if isinstance(value, bool) else StringMetric)(name, value)
            else:
                result.metrics[name] = NumericMetric(name, value, higher_is_better=higher_is_better)
        results.append(result)
    return EvaluationRun("run", results)


@pytest.fixture
def stats():
    return pytest.importorskip("scipy.stats")


@pytest.mark.parametrize("size", [2, 3, 10, 200, 5000])
def test_numbers_agree_with_scipy(stats, size):
    rng = random.Random(size)
    old = [rng.gauss(3, 1) for _ in range(size)]
    for shift in (0, -0.3):
        new = [value + rng.gauss(shift, 0.5) for value in old]
        change, expected = compare(run_of(m=old), run_of(m=new)).metrics["m"], stats.ttest_rel(new, old)
        assert change.p_value == pytest.approx(expected.pvalue, rel=1e-7, abs=1e-300)
        assert change.interval == pytest.approx(tuple(expected.confidence_interval()))
        assert change.difference == pytest.approx(stats.tmean(new) - stats.tmean(old))
    summary = run_of(m=old).summary()
    assert summary.metrics["m"].interval == pytest.approx(tuple(stats.ttest_1samp(old, 0).confidence_interval()))
    latencies = [row / 10 for row in range(size)]
    assert [summary.latency_p50, summary.latency_p95] == pytest.approx(stats.scoreatpercentile(latencies, [50, 95]))


@pytest.mark.parametrize(("lost", "won"), [(1, 0), (5, 0), (6, 0), (9, 2), (4, 4), (0, 30), (2600, 2400)])
def test_booleans_agree_with_scipy(stats, lost, won):
    old, new = [True] * lost + [False] * won + [True] * 7, [False] * lost + [True] * won + [True] * 7
    comparison, p_value = compare(run_of(m=old), run_of(m=new)), stats.binomtest(lost, lost + won).pvalue
    assert comparison.pass_rate.adjusted_p_value == comparison.metrics["m"].p_value == pytest.approx(p_value)
    assert comparison.regressed == (p_value < 0.05 and lost > won)
    wilson = stats.binomtest(sum(new), len(new)).proportion_ci(method="wilson")
    assert run_of(m=new).summary().interval == pytest.approx(tuple(wilson))


def test_the_correction_is_holms():
    old = run_of(a=[0] * 9, b=[0] * 9, c=[0] * 9)
    new = run_of(a=[-1] * 9, b=[-1] * 6 + [0] * 3, c=[0] * 3 + [1] * 6)
    changes = compare(old, new).metrics.values()
    assert [change.adjusted_p_value for change in changes] == pytest.approx([4 / 256, 3 / 32, 3 / 32])
    assert [change.verdict for change in changes] == ["regressed", "no clear change", "no clear change"]


def simulate(trials, cases, repeats, drop, seed=0):
    """The shares of comparisons with a regression, and with any significant change. Cases differ in difficulty."""
    rng, regressed, flagged = random.Random(seed), 0, 0

    def sample(chances):
        rows = [chance for chance in chances for _ in range(repeats)]
        return run_of(
            repeats,
            right=[rng.random() < chance for chance in rows],
            judged=[1 + sum(rng.random() < chance for _ in range(4)) for chance in rows],
            overlap=[rng.gauss(chance, 0.3) for chance in rows],
        )

    for _ in range(trials):
        chances = [rng.uniform(0.5, 1) for _ in range(cases)]
        comparison = compare(sample(chances), sample([chance - drop for chance in chances]))
        regressed += comparison.regressed
        flagged += any(change.significant for change in comparison.metrics.values())
    return regressed / trials, flagged / trials


@pytest.mark.parametrize(("cases", "repeats"), [(30, 1), (10, 3)])
def test_noise_is_seldom_flagged(cases, repeats):
    regressed, flagged = simulate(300, cases, repeats, drop=0)
    assert regressed <= 0.05 and flagged <= 0.07


def test_a_planted_drop_is_caught():
    assert simulate(30, 100, 1, drop=0.15)[0] >= 0.9


def test_repeats_of_a_case_are_one_case():
    comparison = compare(run_of(50, m=[True] * 100), run_of(50, m=[False] * 100))
    assert (comparison.pass_rate.cases, comparison.pass_rate.p_value) == (2, pytest.approx(0.5))
    assert comparison.passed and comparison.flipped == ["c0", "c1"]
    summary = run_of(3, m=[True, True, True, True, True, False]).summary()
    assert summary.pass_k == pytest.approx({1: 5 / 6, 2: 2 / 3, 3: 1 / 2})
    assert "pass^3 50.0%" in str(summary) and summary.cases == 2


def test_errors_count_against_the_pass_rate_are_no_zero_and_new_ones_fail():
    old, new = run_of(m=[5, 5, None, 5]), run_of(m=[5, None, None, 5])
    comparison = compare(old, new)
    assert (comparison.pass_rate.difference, comparison.metrics["m"].difference) == (-0.25, 0)
    assert comparison.new_errors == ["c1"] and comparison.regressed and not comparison.regressions
    assert "new errors in 1 of the cases" in str(comparison)
    assert compare(new, old).passed and compare(new, old).newly_passing == ["c1"]
    assert new.summary().metrics["m"].mean == 5


def test_what_is_in_one_run_only_is_listed():
    comparison = compare(run_of(a=[1, 1], label=["x", "y"]), run_of(first=1, b=[1, None], label=["x", "y"]))
    assert (comparison.only_in_baseline, comparison.only_in_candidate) == (["c0"], ["c2"])
    assert (comparison.unpaired_metrics, comparison.new_errors, comparison.metrics) == (["a", "b"], ["c2"], {})
    with pytest.raises(EvaluationError, match="no case name in common"):
        compare(run_of(a=[1]), run_of(first=1, a=[1]))
    with pytest.raises(ValueError, match="alpha"):
        compare(run_of(a=[1]), run_of(a=[1]), alpha=5)


def test_a_rise_in_cost_is_the_regression():
    cheap, dear = (run_of(higher_is_better=False, cost=[price] * 10) for price in (1, 2000))
    assert compare(cheap, dear).regressed and compare(dear, cheap).metrics["cost"].verdict == "improved"
    assert "+1,999" in str(compare(cheap, dear))


def test_no_spread_is_not_certainty_and_one_failure_is_not_all():
    low, high = compare(run_of(m=[True] * 10), run_of(m=[True] * 10)).pass_rate.interval
    assert low == -high and high > 0.25
    assert "Pass rate 99.9%" in str(run_of(m=[True] * 4000 + [False]))
    assert EvaluationRun("empty", []).summary().pass_rate == EvaluationRun("empty", []).pass_rate == 0

"""Whether one run is worse than another, or only looks it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from .._collector import collector_paused
from .._errors import EvaluationError
from .._text import printable, some, table
from .statistics import Interval, holm, mean, paired_test, t_interval, wilson_interval
from .summary import figure, pass_shares, series_of, span

if TYPE_CHECKING:
    from .._runs.run import EvaluationRun


@dataclass(frozen=True)
class Difference:
    """How one metric changed, over the cases that have a value for it in both runs."""

    name: str
    is_rate: bool
    cases: int
    baseline: float
    candidate: float
    difference: float
    """The candidate's mean less the baseline's."""
    interval: Interval | None
    """The difference's 95% interval, for this metric taken alone."""
    test: str
    p_value: float
    adjusted_p_value: float = 1.0
    """Corrected for the number of metrics, by Holm's method. This one decides."""
    significant: bool = False
    higher_is_better: bool = True

    @property
    def regressed(self) -> bool:
        """Whether the change is significant, and for the worse."""
        return self.significant and (self.difference < 0) == self.higher_is_better

    @property
    def verdict(self) -> str:
        """One of "regressed", "improved" and "no clear change"."""
        return "regressed" if self.regressed else "improved" if self.significant else "no clear change"

    def _cells(self) -> list[str]:
        means = [figure(self.baseline, self.is_rate), figure(self.candidate, self.is_rate)]
        change = [figure(self.difference, self.is_rate, "+"), span(self.interval, self.is_rate, "+")]
        return [self.name, str(self.cases), *means, *change, f"{self.adjusted_p_value:.2g}", self.verdict]


HEADINGS = ("Metric", "Cases", "Baseline", "Candidate", "Change", "95% interval", "p, corrected", "Verdict")


@dataclass(frozen=True)
class Comparison:
    """Two runs, paired by case name. Printing it gives a table."""

    baseline: str
    candidate: str
    pass_rate: Difference
    metrics: dict[str, Difference]
    newly_failing: list[str]
    """The cases that passed less often than in the baseline."""
    newly_passing: list[str]
    new_errors: list[str]
    """The cases that errored in the candidate, and not in the baseline."""
    only_in_baseline: list[str]
    only_in_candidate: list[str]
    unpaired_metrics: list[str]
    """The metrics that have values in one run, but none to pair them with in the other."""

    @property
    def flipped(self) -> list[str]:
        """The cases that changed, either way."""
        return self.newly_failing + self.newly_passing

    @property
    def regressions(self) -> list[Difference]:
        """What is significantly worse, the pass rate included."""
        return [change for change in (self.pass_rate, *self.metrics.values()) if change.regressed]

    @property
    def regressed(self) -> bool:
        """Whether something is significantly worse, or a case newly errored."""
        return bool(self.regressions or self.new_errors)

    @property
    def passed(self) -> bool:
        """The opposite of `regressed`."""
        return not self.regressed

    @property
    def verdict(self) -> str:
        """The outcome in a sentence."""
        causes = [f"significantly worse on {some([one.name for one in self.regressions])}"] if self.regressions else []
        if self.new_errors:
            causes.append(f"new errors in {len(self.new_errors):,} of the cases")
        return f"Regression: {', and '.join(causes)}." if causes else "No significant regression."

    def _lists(self) -> dict[str, list[str]]:
        lists = {
            "Newly failing": self.newly_failing,
            "Newly passing": self.newly_passing,
            "New errors": self.new_errors,
            "Only in the baseline": self.only_in_baseline,
            "Only in the candidate": self.only_in_candidate,
            "Metrics not compared": self.unpaired_metrics,
        }
        return {label: names for label, names in lists.items() if names}

    def __str__(self) -> str:
        rows = table([HEADINGS, *(change._cells() for change in (self.pass_rate, *self.metrics.values()))])
        lists = [f"{label} ({len(names):,}): {some(names, 10)}" for label, names in self._lists().items()]
        title = f"{self.candidate} against the baseline {self.baseline}"
        return "\n".join(map(printable, [title, "", *rows, "", *lists, self.verdict]))


@collector_paused()
def compare(baseline: EvaluationRun, candidate: EvaluationRun, *, alpha: float = 0.05) -> Comparison:
    """Test each metric and the pass rate for a change. `alpha` is the chance of any false alarm among them."""
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must be between 0 and 1, not {alpha!r}.")
    before, after = pass_shares(baseline.results), pass_shares(candidate.results)
    if before.keys().isdisjoint(after):
        raise EvaluationError(f"The runs {baseline.name!r} and {candidate.name!r} have no case name in common.")
    old, new = series_of(baseline.results), series_of(candidate.results)
    tested = [_test("Pass rate", before, after, is_rate=True, higher_is_better=True)]
    for name, series in new.items():
        if name in old and old[name].is_rate == series.is_rate and old[name].values.keys() & series.values.keys():
            tested.append(_test(name, old[name].by_case(), series.by_case(), series.is_rate, series.higher_is_better))
    # Metrics that moved exactly alike are one test. A lone boolean metric is the pass rate over again.
    distinct = {moves: change.p_value for change, moves in tested}
    adjusted = dict(zip(distinct, holm(list(distinct.values())), strict=True))
    pass_rate, *changes = [
        replace(change, adjusted_p_value=adjusted[moves], significant=adjusted[moves] < alpha)
        for change, moves in tested
    ]
    metrics = {change.name: change for change in changes}
    errored = {result.name for result in baseline.results if result.errored}
    valued = dict.fromkeys(name for found in (old, new) for name, series in found.items() if series.values)
    return Comparison(
        baseline=baseline.name,
        candidate=candidate.name,
        pass_rate=pass_rate,
        metrics=metrics,
        newly_failing=[name for name, share in after.items() if share < before.get(name, 0)],
        newly_passing=[name for name, share in after.items() if share > before.get(name, 1)],
        new_errors=list(
            dict.fromkeys(one.name for one in candidate.results if one.errored and one.name not in errored)
        ),
        only_in_baseline=[name for name in before if name not in after],
        only_in_candidate=[name for name in after if name not in before],
        unpaired_metrics=[name for name in valued if name not in metrics],
    )


def _test(
    name: str, before: dict[str, float], after: dict[str, float], is_rate: bool, higher_is_better: bool
) -> tuple[Difference, tuple[float, ...]]:
    """The change before any correction, and each case's part in it."""
    pairs = [(before[case], value) for case, value in after.items() if case in before]
    moves = tuple(0.0 if math.isclose(old, new, rel_tol=1e-12) else new - old for old, new in pairs)
    change, interval = mean(moves), t_interval(moves)
    if is_rate and len(set(moves)) == 1:
        # No spread was seen, but this share of cases might still go any other way.
        unseen = wilson_interval(0, len(moves))[1]
        interval = change - unseen * (1 + change), change + unseen * (1 - change)
    elif is_rate and interval:
        interval = max(interval[0], -1.0), min(interval[1], 1.0)
    old, new = (mean(side) for side in zip(*pairs, strict=True))
    test, p_value = paired_test(moves)
    difference = Difference(name, is_rate, len(pairs), old, new, change, interval, test, p_value)
    return replace(difference, higher_is_better=higher_is_better), moves

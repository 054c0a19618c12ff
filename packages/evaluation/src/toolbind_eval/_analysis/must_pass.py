"""The metrics and tags in which a single new failure blocks a change."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from .._data.metrics import BREACHED, MUST_PASS, Metric
from .._data.results import CaseResult
from .._errors import EvaluationError
from .._text import list_some
from .pairing import Pairing


@dataclass
class MustPass:
    """What became of the cases under one name in `must_pass`."""

    is_tag: bool = False
    has_unscored_answers: bool = False
    """Whether the metric was named, and errored on all of a case's answers. They may be just what it guards against."""
    new_failures: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    """The cases that the candidate lacks, or in which a guarded metric errored at every try."""
    checked: int = 0

    @property
    def lacks_evidence(self) -> bool:
        """A tag names cases that must each pass. A metric spans the run, where a stray crash must not block."""
        return not self.checked or self.has_unscored_answers or (self.is_tag and bool(self.unchecked))


def check_must_pass(pairing: Pairing, names: Sequence[str]) -> dict[str, MustPass]:
    """Check the names given, and the metrics that say of themselves that they must pass.

    A failure is new if a larger share of a case's tries fail, or it calls another forbidden tool. A case that isn't
    paired has no old failures.
    """
    if names:
        _check_names(pairing, names)
    metrics = (metric for results in pairing.after.values() for one in results for metric in one.metrics.values())
    marked = [metric.name for metric in metrics if metric.metadata.get(MUST_PASS)]
    outcomes = {name: MustPass() for name in dict.fromkeys([*names, *marked])}
    if not outcomes:
        return {}
    paired = set(pairing.paired)
    for case in pairing.after | pairing.before:
        earlier, results = pairing.before.get(case, []), pairing.after.get(case, [])
        tags = {tag for result in (*results[:1], *earlier[:1]) for tag in result.case.tags}
        comparable = earlier if case in paired else []
        given = list(dict.fromkeys(metric for result in results for metric in result.metrics))
        for name, outcome in outcomes.items():
            is_tag = name in tags and name in names
            outcome.is_tag = outcome.is_tag or is_tag
            guarded = given if is_tag else [name]
            if any(_newly_fails(comparable, results, metric) for metric in guarded):
                outcome.new_failures.append(case)
            if guarded and all(_is_scored(results, metric) for metric in guarded):
                outcome.checked += 1
            elif is_tag or _measured(results, name) or (not given and _measured(earlier, name)):
                outcome.unchecked.append(case)
                if name in names and _measured(results, name):
                    outcome.has_unscored_answers = True
    return outcomes


def _newly_fails(before: Sequence[CaseResult], after: Sequence[CaseResult], metric: str) -> bool:
    def breached(results: Sequence[CaseResult]) -> set[str]:
        return {tool for found in _measured(results, metric) for tool in found.metadata.get(BREACHED, ())}

    return _failed_share(after, metric) > _failed_share(before, metric) or not breached(after) <= breached(before)


def _is_scored(results: Sequence[CaseResult], metric: str) -> bool:
    return any(not found.errored for found in _measured(results, metric))


def _measured(results: Sequence[CaseResult], metric: str) -> list[Metric]:
    return [result.metrics[metric] for result in results if metric in result.metrics]


def _failed_share(results: Sequence[CaseResult], metric: str) -> float:
    return sum(found.failed for found in _measured(results, metric)) / len(results) if results else 0.0


def _check_names(pairing: Pairing, names: Sequence[str]) -> None:
    """A misspelt name, or that of a metric which can't fail, would guard nothing."""
    results = [result for run in (pairing.before, pairing.after) for tries in run.values() for result in tries]
    metrics = [metric for result in results for metric in result.metrics.values()]
    tags = {tag for result in results for tag in result.case.tags}
    known = tags | {metric.name for metric in metrics} | {name for result in results for name in result.skipped}
    for name in names:
        if name not in known and metrics:
            choices = list_some(sorted(known), 20)
            raise EvaluationError(f"must_pass names {name!r}, which is no metric or tag. These runs have {choices}.")
        scored = [metric for metric in metrics if metric.name == name and not metric.errored]
        if name not in tags and scored and not any(metric.interpretation for metric in scored):
            raise EvaluationError(f"must_pass names the metric {name!r}, which never fails. Give it a threshold.")

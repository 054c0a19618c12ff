"""A finished run, and reading one back."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from .._analysis.summary import Summary, pass_shares, summarize
from .._data.results import CaseResult
from .._errors import StoreError
from .._text import some
from .store import DEFAULT_STORE, Store, StorePath


@dataclass(repr=False)
class EvaluationRun:
    """The results of a set of cases. Printing it gives the summary."""

    name: str
    results: list[CaseResult]
    """One for each repeat of each case, in the cases' order."""
    store: Path | None = field(default=None, compare=False)

    @property
    def passed(self) -> bool:
        """Whether every result passed."""
        return bool(self.results) and all(result.passed for result in self.results)

    @property
    def pass_rate(self) -> float:
        """The share that passed. Errored results count against it, and the repeats of a case are one case."""
        shares = pass_shares(self.results)
        return sum(shares.values()) / len(shares) if shares else 0.0

    def summary(self) -> Summary:
        """The pass rate with its interval, pass^k, each metric, latency and tokens."""
        return summarize(self.name, self.results)

    def __str__(self) -> str:
        return str(self.summary())

    def __repr__(self) -> str:
        return f"<EvaluationRun {self.name!r}: {len(self.results)} results, pass rate {self.pass_rate:.1%}>"


def list_runs(store: StorePath = DEFAULT_STORE) -> list[str]:
    """The names of the stored runs, oldest first."""
    return Store(store).names()


def load_run(store: StorePath = DEFAULT_STORE, name: str | None = None) -> EvaluationRun:
    """Read a run, from all of its writers. With no name, it is the newest."""
    opened = Store(store)
    if name is None and (names := opened.names()):
        name = names[-1]
    if name is None or not (records := opened.read(name)):
        held = some([repr(other) for other in reversed(opened.names())]) or "none"
        wanted = "run" if name is None else f"run named {name!r}"
        raise StoreError(f"There is no {wanted} in {opened.path}. It holds {held}.")
    return EvaluationRun(name, [record.result for record in records], opened.path)

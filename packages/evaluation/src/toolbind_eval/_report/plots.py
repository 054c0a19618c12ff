"""The geometry of the history plots."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .._analysis.statistics import Interval
from .._analysis.summary import Summary, figure, span

_LEFT, _RIGHT, _TOP, _BOTTOM = 62, 300, 12, 108  # in the template's view box of 320 by 132
_Reading = tuple[int, float, Interval | None]


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    low: float
    high: float
    label: str


@dataclass(frozen=True)
class Plot:
    title: str
    latest: str
    points: list[Point]
    ticks: list[tuple[float, str]]


def history_plots(history: Sequence[Summary]) -> list[Plot]:
    """A plot of the pass rate and of each metric of the last run, over the runs."""
    rates: list[_Reading] = [(place, run.pass_rate, run.interval) for place, run in enumerate(history)]
    plots = [_plot("Pass rate", True, rates, history)]
    for name, last in history[-1].metrics.items():
        readings = [
            (place, metric.mean, metric.interval)
            for place, run in enumerate(history)
            if (metric := run.metrics.get(name)) and metric.mean is not None and metric.is_rate == last.is_rate
        ]
        if readings:
            plots.append(_plot(name, last.is_rate, readings, history))
    return plots


def _plot(title: str, is_rate: bool, readings: list[_Reading], history: Sequence[Summary]) -> Plot:
    ends = [end for _, value, interval in readings for end in interval or (value,)]
    low, high = (0, 1) if is_rate else (min(0, *ends), max(1, *ends))

    def y(value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * (value - low) / (high - low), 1)

    points = []
    for place, value, interval in readings:
        x = _LEFT + (_RIGHT - _LEFT) * (place / (len(history) - 1) if len(history) > 1 else 0.5)
        label = f"{history[place].name}: {figure(value, is_rate)} ({span(interval, is_rate)})"
        lower, upper = interval or (value, value)
        points.append(Point(round(x, 1), y(value), y(lower), y(upper), label))
    ticks = [(y(value), f"{value:.0%}" if is_rate else figure(value, False)) for value in (low, (low + high) / 2, high)]
    return Plot(title, figure(readings[-1][1], is_rate), points, ticks)

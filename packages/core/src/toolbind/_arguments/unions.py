"""The reader for unions. An arm that takes the value as it stands wins over one that needs it mended."""

import functools
from dataclasses import replace
from typing import Any

from pydantic_core import SchemaValidator, ValidationError

from .._types.nodes import Node, arms, fields_of
from .faults import Faults, Path, Read, faults_of
from .site import Site

# Written as strings, so pydantic would prefer a `str` arm, even a later one, unless it is given the finished value.
_FROM_TEXT = frozenset({"date", "time", "datetime", "timedelta", "uuid", "decimal", "enum"})


class _Arm:
    def __init__(self, node: Node, site: Site) -> None:
        self.node, self.site = node, site
        self.read = site.reader(node)
        self.is_from_text = site.graph.resolve(node)["type"] in _FROM_TEXT

    @functools.cached_property
    def validator(self) -> SchemaValidator:
        return self.site.graph.validator(self.node)

    @functools.cached_property
    def tags(self) -> list[tuple[str, list[Any]]]:
        """The literal fields of a record, which rule it out without a look at the rest."""
        record = self.site.graph.bare(self.node)
        record = record["schema"] if record["type"] in ("model", "dataclass") else record
        if "fields" not in record:
            return []
        schemas = {name: field["schema"] for name, field in fields_of(record).items()}
        schemas = {name: each["schema"] if each["type"] == "default" else each for name, each in schemas.items()}
        return [(name, each["expected"]) for name, each in schemas.items() if each["type"] == "literal"]

    def may_take(self, value: dict[str, Any]) -> bool:
        return all(value[name] in allowed for name, allowed in self.tags if name in value)


def union_reader(node: Node, site: Site) -> Read:
    exacting = replace(site, lenient=False)
    every = [_Arm(arm, exacting) for arm in {id(arm): arm for arm in arms(node)}.values()]
    whole = functools.cache(lambda: site.graph.validator(node))

    def read(value: Any, path: Path, faults: Faults) -> Any:
        likely = [arm for arm in every if arm.may_take(value)] if type(value) is dict else every
        if hasattr(value, "__next__"):
            value = site.container(list, value, path, faults)  # only one arm could read it otherwise
        fitting: list[tuple[_Arm, Any]] = []
        attempts: list[Faults] = []
        for arm in likely or every:
            found: Faults = []
            mended = arm.read(value, path, found)
            if found:
                attempts.append(found)
            else:
                fitting.append((arm, mended))
        if len(fitting) == 1 and not fitting[0][0].is_from_text:
            return fitting[0][1]
        for arm, mended in sorted(fitting, key=lambda fit: fit[1] is not value):
            try:
                finished = arm.validator.validate_python(mended, **site.overrides)
            except ValidationError as error:
                attempts.append(faults_of(error, mended, path))
            else:
                return finished if arm.is_from_text else mended
        if not site.lenient or whole().isinstance_python(value, **site.overrides):
            faults += _nearest(attempts, path)
        return value

    return read


def _nearest(attempts: list[Faults], path: Path) -> Faults:
    """The faults of the arms that came closest, with those at one place joined by "or"."""

    def distance(found: Faults) -> tuple[bool, int]:
        return all(at == path for at, _ in found), len(found)

    best = min(map(distance, attempts))
    problems: dict[Path, list[str]] = {}
    for found in attempts:
        for at, problem in found if distance(found) == best else ():
            problems.setdefault(at, []).append(problem)
    return [(at, _either(list(dict.fromkeys(each)))) for at, each in problems.items()]


def _either(problems: list[str]) -> str:
    *others, last = problems
    return " or ".join([*(problem.partition(", got ")[0] for problem in others), last]).replace("or expected", "or")

"""YAML, in which only what JSON would read as a number, a boolean or null is anything but text."""

from __future__ import annotations

import json
import re
from typing import Any

import yaml

from .fields import TEXT_FIELDS, Entry, Fault, field_of, shared_fields, without_repeats

_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_UNTAGGED = "?"
_Base: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class _Loader(_Base):  # type: ignore[misc]
    DEFAULT_SCALAR_TAG = _UNTAGGED


def read_yaml(text: str) -> tuple[list[Entry], dict[str, Any]]:
    try:
        documents = list(yaml.compose_all(text, _Loader))
    except yaml.MarkedYAMLError as error:
        if (pasted := text.find(":\xa0")) >= 0:
            raise Fault(text.count("\n", 0, pasted) + 1, "a no-break space follows the colon. Type a space") from error
        line = min(error.problem_mark.line if error.problem_mark else 0, text.rstrip().count("\n"))
        begun = f", {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
        source = text.split("\n")[line][:40]
        raise Fault(line + 1, f"not valid YAML at {source!r} ({error.problem}{begun})") from error
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, max(text.find(chr(error.character)), 0))
        raise Fault(line + 1, f"not valid YAML ({error.reason})") from error
    entries: list[Entry] = []
    reader, shared = _Reader(budget=1_000_000 + 100 * len(text)), {}
    for node in documents:
        if isinstance(node, yaml.MappingNode) and (cases := [one for key, one in node.value if key.value == "cases"]):
            others = yaml.MappingNode("", [pair for pair in node.value if pair[1] is not cases[0]], node.start_mark)
            if len(cases) > 1:
                raise Fault(cases[1].start_mark.line + 1, "the key 'cases' is there twice")
            node, shared = cases[0], shared_fields(reader.entry(others)[1])
        if node.value != "":
            entries += map(reader.entry, node.value if isinstance(node, yaml.SequenceNode) else [node])
    return entries, shared


def _holds_fields(node: yaml.Node) -> bool:
    return isinstance(node, yaml.MappingNode) and all(key.value != "contents" for key, _ in node.value)


class _Reader:
    def __init__(self, budget: int) -> None:
        self._budget = budget  # of values, since a few aliases can stand for billions

    def entry(self, node: yaml.Node) -> Entry:
        line = node.start_mark.line + 1
        try:
            return line, self._value(node, None)
        except RecursionError:
            raise Fault(line, "this case holds itself, or is nested too deeply") from None
        except ValueError as error:
            raise Fault(line, str(error)) from error

    def _value(self, node: yaml.Node, as_text: bool | None) -> Any:
        """`as_text` is None for a case itself, where each field decides."""
        self._budget -= 1
        if self._budget < 0:
            raise ValueError("the aliases expand to too much data")
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item, as_text) for item in node.value]
        if isinstance(node, yaml.ScalarNode):
            if as_text or node.style or node.tag.endswith(":str"):
                return None if not node.style and node.value in ("~", "null") and as_text else node.value
            return (
                json.loads(node.value) if _NUMBER.fullmatch(node.value) else _WORDS.get(node.value.lower(), node.value)
            )
        merged: dict[str, Any] = {}
        pairs = []
        for key, item in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise ValueError("a key must be text. Put quotes round a value that starts with { or [")
            if key.value == "<<":
                for source in item.value if isinstance(item, yaml.SequenceNode) else [item]:
                    merged = dict(self._value(source, as_text)) | merged
            else:
                text: bool | None = field_of(key.value) in TEXT_FIELDS if as_text is None else as_text
                if as_text is None and field_of(key.value) == "contexts" and _holds_fields(item):
                    text = None
                pairs.append((key.value, self._value(item, text)))
        return merged | without_repeats(pairs)

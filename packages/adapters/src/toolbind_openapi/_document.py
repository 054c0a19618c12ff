"""An API description: reading it, and following its references."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import unquote

from toolbind import DefinitionError

from ._yaml import parse_yaml

Schema: TypeAlias = dict[str, Any]
Source: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]


class Unusable(Exception):
    """An operation can't be made into a tool. The text says why."""


class Document:
    """An OpenAPI 3 or Swagger 2 description. Nothing here changes it, or reads any other."""

    def __init__(self, source: Source) -> None:
        if not isinstance(source, str | os.PathLike | Mapping):
            raise DefinitionError(f"A specification is a file's path or a dict, not {type(source).__name__}.")
        root: Any = source
        if not isinstance(source, Mapping):
            root = _read(source)
        version = ""
        if isinstance(root, Mapping):
            version = str(root.get("openapi") or root.get("swagger"))
        if not version.startswith(("2", "3")):
            raise DefinitionError("This is not an OpenAPI 3 or Swagger 2 description: it has no such version field.")
        if not isinstance(root.get("paths") or {}, dict):
            raise DefinitionError("The description's `paths` must be an object.")
        self.root: Mapping[str, Any] = root
        self.is_swagger = version.startswith("2")
        self._targets: dict[str, Any] = {}

    def target(self, node: Any) -> Any:
        """What `node` refers to in the end, or `node` itself if it is no reference."""
        return self._chain(node)[-1] if _is_reference(node) else node

    def resolve(self, node: Any) -> Any:
        """`target`, with the fields that stand beside each `$ref` laid over it."""
        if not _is_reference(node):
            return node
        *references, resolved = self._chain(node)
        for reference in reversed(references):
            if len(reference) > 1 and isinstance(resolved, dict):
                resolved = _overlaid(resolved, {key: value for key, value in reference.items() if key != "$ref"})
        return resolved

    def resolve_object(self, node: Any, what: str) -> dict[str, Any]:
        """`resolve`, for a part of the description that has to be an object."""
        if not isinstance(resolved := self.resolve(node), dict):
            raise Unusable(f"{what} is not an object")
        return resolved

    def _chain(self, node: Any) -> list[Any]:
        """`node`, and each node that its references lead through."""
        chain = [node]
        seen = set()
        while _is_reference(node):
            reference = node["$ref"]
            if reference in seen:
                raise Unusable(f"the reference {reference!r} leads only to itself")
            seen.add(reference)
            if reference not in self._targets:
                self._targets[reference] = self._look_up(reference)
            node = self._targets[reference]
            chain.append(node)
        return chain

    def _look_up(self, reference: str) -> Any:
        if not reference.startswith("#/"):
            raise Unusable(f"it refers to {reference!r}, and only pointers within the description are followed")
        node: Any = self.root
        try:
            for part in unquote(reference).split("/")[1:]:
                key = part.replace("~1", "/").replace("~0", "~")
                node = node[int(key) if isinstance(node, list) else key]
        except (LookupError, TypeError, ValueError):
            raise Unusable(f"it refers to {reference!r}, which isn't there") from None
        return node


def _overlaid(target: dict[str, Any], siblings: dict[str, Any]) -> dict[str, Any]:
    """A `$ref`'s target with its siblings. Properties and requirements are added, and other fields replaced."""
    merged = target | siblings
    for key in ("properties", "required", "allOf"):
        theirs = target.get(key)
        ours = siblings.get(key)
        if isinstance(theirs, dict) and isinstance(ours, dict):
            merged[key] = theirs | ours
        elif isinstance(theirs, list) and isinstance(ours, list):
            merged[key] = theirs + ours
    return merged


def _is_reference(node: Any) -> bool:
    return isinstance(node, dict) and isinstance(node.get("$ref"), str)


def _read(source: str | os.PathLike[str]) -> Any:
    if str(source).startswith(("http://", "https://")):
        raise DefinitionError("A specification isn't fetched. Pass its file, or client.get(url).json().")
    path = Path(source)
    is_json = path.suffix.lower() == ".json"
    try:
        return json.loads(path.read_bytes()) if is_json else parse_yaml(path.read_bytes())
    except OSError as error:
        raise DefinitionError(f"The specification {str(path)[:200]!r} can't be read: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise DefinitionError(f"{path} is not valid {'JSON' if is_json else 'YAML'}: {error}.") from error

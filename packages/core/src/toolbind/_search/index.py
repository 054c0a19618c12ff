"""The order of tools for a query: an exact name first, then by keywords and, with embeddings, by meaning."""

import contextlib
import heapq
import re
import threading
from collections.abc import Callable, Container, Iterable
from itertools import compress
from typing import Any

from .._data.declaration import AIFunctionDeclaration
from .keywords import KeywordIndex
from .vectors import VectorIndex

_GOOD_KEYWORD_SCORE = 15.0  # about what four rare words give
_EXACT_NAME_SCORE = 1e9
_KEPT_VECTOR_INDEXES = 4
_PUNCTUATION = re.compile(r"[\W_]+")


class SearchIndex:
    """Ranks a fixed list of tools. Threads may share it, and so may the toolsets that have some of those tools."""

    def __init__(self, tools: Iterable[AIFunctionDeclaration]) -> None:
        self._tools = list(tools)
        self._names = [tool.name for tool in self._tools]
        self._positions = list(range(len(self._tools)))
        self._keywords = KeywordIndex(self._tools)
        self._by_name: dict[str, list[int]] = {}
        for position, name in enumerate(self._names):
            self._by_name.setdefault(_name_key(name), []).append(position)
        self._vector_indexes: list[VectorIndex] = []
        self._lock = threading.Lock()

    def search(self, query: str, limit: int, among: Container[str], embed: Callable[..., Any] | None) -> list[str]:
        """The names of the best tools of those in `among`."""
        query = query.strip()
        if not query:
            return []
        scores = self._keywords.scores(query)
        if embed is not None:
            scores = self._mixed(scores, self._vector_index(embed).scores(query), among)
        for position in self._by_name.get(_name_key(query), ()):
            scores[position] = _EXACT_NAME_SCORE
            if self._names[position] == query:  # before a name that differs in case or punctuation
                scores[position] += 1
        names = self._names
        matches = [position for position in compress(self._positions, scores) if names[position] in among]
        return [names[position] for position in heapq.nlargest(limit, matches, key=scores.__getitem__)]

    def _mixed(self, keywords: list[float], cosines: list[float], among: Container[str]) -> list[float]:
        """Each cosine plus a keyword score below one. Where no keywords match well, meaning decides."""
        best = max(compress(keywords, map(among.__contains__, self._names)), default=0.0)
        scale = best + _GOOD_KEYWORD_SCORE
        return [cosine + keyword / scale for cosine, keyword in zip(cosines, keywords, strict=True)]

    def _vector_index(self, embed: Callable[..., Any]) -> VectorIndex:
        """The tools' embeddings by `embed`, which are made on first use."""
        # An event loop mustn't wait for the lock, since its holder may be waiting for an async `embed` on that loop.
        with contextlib.nullcontext() if _is_on_event_loop() else self._lock:
            for index in self._vector_indexes:
                if index.embed == embed:  # a bound method is a new object each time
                    return index
            index = VectorIndex(self._tools, embed)
            self._vector_indexes = [index, *self._vector_indexes][:_KEPT_VECTOR_INDEXES]
            return index


def _is_on_event_loop() -> bool:
    import asyncio

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def _name_key(text: str) -> str:
    """The same text for each way to write a name, such as `who_am_i` and "Who am I?"."""
    return _PUNCTUATION.sub("", text).casefold()

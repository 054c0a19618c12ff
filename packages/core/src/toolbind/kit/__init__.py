"""The adapter kit: everything that an adapter needs beyond `toolbind`'s own names."""

from .._concurrency import guarded, run_in_thread, run_sync
from .._data.content import describe_content
from .._data.jsonable import dump_json

__all__ = ["describe_content", "dump_json", "guarded", "run_in_thread", "run_sync"]

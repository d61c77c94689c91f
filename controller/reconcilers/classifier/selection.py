"""The objects that one selector picks, kept current at the cost of only those that change."""

from collections.abc import Awaitable, Callable
from itertools import chain, islice

import msgspec

from quiesce.controller import Changes, Object

from .catalog import Query
from .scripts.jobs import MIB, Answer, Filter, Job, ScriptError

_BATCH_OBJECTS = 200
_BATCH_BYTES = 4 * MIB


class Selection:
    """Changes pass through three stages: `receive` collects them, `commit` freezes them, `test` applies them.

    So a slow `test` works on one moment's objects, while later changes wait their turn.
    """

    __slots__ = ("_committed", "_errors", "_keep", "_received", "_versions", "query", "selected")

    def __init__(self, query: Query, *, keep_objects: bool) -> None:
        self.query = query
        self.selected: dict[str, bytes] = {}
        """By key: the object as JSON if `keep_objects`, else nothing."""
        self._keep = keep_objects
        self._versions: dict[str, int | None] = {}
        self._received: dict[str, bytes | None] = {}
        self._committed: dict[str, bytes | None] = {}
        self._errors: dict[str, str] = {}

    @property
    def has_objects(self) -> bool:
        return bool(self._versions)

    @property
    def needs_script(self) -> bool:
        """Whether the next `test` will run one."""
        waiting = chain(self._committed.values(), self._received.values())
        return self.query.scripted and (not self.query.compiles or any(waiting))

    def receive(self, changes: Changes[Object]) -> bool:
        """Take in changes. Returns whether any is news: a relist or a new credential alone is none."""
        if not (changes.changed or changes.removed or changes.reset):
            return bool(self._received)
        admitted = {obj.key: obj for obj in changes.changed if self.query.admits(obj)}
        affected = self._versions if changes.reset else [*changes.removed, *(o.key for o in changes.changed)]
        for key in [key for key in affected if key in self._versions and key not in admitted]:
            del self._versions[key]
            self._received[key] = None
        needs_content = self._keep or self.query.scripted
        for key, obj in admitted.items():
            version = hash((obj.uid, obj.resource_version)) if needs_content else 0
            if self._versions.get(key) != version:
                self._versions[key] = version
                self._received[key] = msgspec.json.encode(obj) if needs_content else b""
        return bool(self._received)

    def forget_versions(self) -> None:
        """Make each object count as changed when it is next received."""
        self._versions = dict.fromkeys(self._versions)

    def commit(self) -> None:
        self._committed |= self._received
        self._received = {}

    async def test(self, run: Callable[[Job], Awaitable[Answer]]) -> bool:
        """Apply what was committed. Returns whether `selected` changed.

        Raises:
            ScriptError: the scripts fail, as a whole or on an object that still exists.
        """
        changed, query = False, self.query
        while self._committed or (query.scripted and not query.compiles):
            batch = self._next_batch()
            present = [obj for obj in batch.values() if obj is not None]
            matches: list[bool | str] = [True] * len(present)
            if query.scripted and (present or not query.compiles):
                job = Filter(
                    rules=query.rules, lua=query.lua, objects=present, confidential=query.confidential
                )
                matches = (await run(job)).matches
                query.compiles = True
            results = iter(matches)
            for key, obj in batch.items():
                result = False if obj is None else next(results, None)
                if result is not None:  # A slow script gives its worker up before the batch is done.
                    changed |= self._apply(key, obj, result)
        if self._errors:
            key = min(self._errors)
            more = f" (and on {len(self._errors) - 1} more)" if len(self._errors) > 1 else ""
            raise ScriptError(f"on {query.kind.kind} {key}{more}: {self._errors[key]}")
        return changed

    def _next_batch(self) -> dict[str, bytes | None]:
        batch, size = {}, 0
        for key, obj in islice(self._committed.items(), _BATCH_OBJECTS):
            batch[key] = obj
            size += len(obj or b"")
            if size > _BATCH_BYTES:
                break
        return batch

    def _apply(self, key: str, obj: bytes | None, result: bool | str) -> bool:
        del self._committed[key]
        self._errors.pop(key, None)
        before = self.selected.pop(key, None)
        if isinstance(result, str):
            self._errors[key] = result
        elif result and obj is not None:
            self.selected[key] = obj if self._keep else b""
        return self.selected.get(key) != before

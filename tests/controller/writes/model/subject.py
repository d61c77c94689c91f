"""One object under test: what the server holds of it, what has been done to it, and direct requests about it."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec

from quiesce.controller import NotFound, Object
from tests.controller.writes.model.fields import ABSENT, copy, get, put
from tests.controller.writes.model.shape import SELECTED

US = "test"
"""The name of the controller under test, and so its field manager."""
JSON, MERGE, APPLY = "application/json", "application/merge-patch+json", "application/apply-patch+yaml"


@dataclass
class Request:
    method: str
    body: Any
    content_type: str = JSON
    subresource: str = ""


@dataclass
class Read:
    """An object that the reconciler holds."""

    obj: Any
    form: str
    """`whole`, `metadata-only` or `typed`."""
    step: int
    """Its place in the subject's history."""
    overtaken: bool = False
    """Somebody else has changed the object since."""


class Subject:
    def __init__(self, client, shape, name, namespace, rng):
        self.client = client
        self.shape = shape
        self.name = name
        self.namespace = namespace if shape.namespaced else ""
        self.stored = None
        """The last fresh read."""
        self.read = None
        self.history = []
        self.rng = rng
        # A few fields, so that writes keep meeting in them.
        own = [path for path in shape.fields if not path.startswith("metadata.")]
        paths = {*rng.sample(own, min(len(own), 3)), rng.choice(list(shape.fields)), "metadata.labels.scope"}
        paths |= {"spec.replicas"} if shape.scale else set()
        self.paths = sorted(paths)
        self.status_names = rng.sample(list(shape.status), min(len(shape.status), 3))
        self.typed = bool(shape.model) and rng.random() < 0.5
        self.owned = shape.namespaced and rng.random() < 0.2
        self._focus = rng.choice(self.paths)
        """The field that intents differ in, for a while."""
        self._intents = {}
        self._statuses = {}

    def intent(self, manager):
        """A whole manifest, at most two fields away from this manager's last."""
        if manager not in self._intents:
            self._intents[manager] = {path: self.value(path) for path in self.rng.sample(self.paths, 2)}
        chosen = self._intents[manager]
        for _ in range(self.rng.choice([0, 1, 1, 1, 1, 2])):
            if self.rng.random() < 0.4:
                self._focus = self.rng.choice(self.paths)
            chosen[self._focus] = ABSENT if self.rng.random() < 0.15 else self.value(self._focus)
        manifest = self.shape.kind.new(self.name, self.namespace, **copy(self.shape.base))
        for path in self.paths:
            if chosen.get(path, ABSENT) is not ABSENT:
                put(manifest, path, chosen[path])
        return manifest

    def status(self, manager):
        """Fields of the status, at most one away from this manager's last."""
        chosen = self._statuses.setdefault(manager, {})
        if self.status_names and (not chosen or self.rng.random() < 0.6):
            name = self.rng.choice(self.status_names)
            chosen[name] = self.rng.choice(self.shape.status[name])
        return copy(chosen)

    def value(self, path):
        """One of the field's values, often the one that it has or an empty one."""
        values, held = self.shape.fields[path], get(self.stored, path)
        if held in values and self.rng.random() < 0.25:
            return held
        return self.rng.choices(values, [1 if value else 2 for value in values])[0]

    def merge_patch(self, paths=()):
        path = self.rng.choice(paths or self.paths)
        patch, value = {}, self.value(path)
        if ".0." in path:  # a merge patch replaces a list whole
            the_list = path.partition(".0.")[0]
            put(patch, the_list, get(self.stored or self.shape.base, the_list))
        put(patch, path, value)
        return patch

    @property
    def selected(self):
        return bool(self.stored) and SELECTED.items() <= self.stored.labels.items()

    async def refresh(self):
        self.stored = await self.client.get(self.shape.kind, self.name, self.namespace)

    async def send(self, request, manager, dry_run=False):
        query = [] if request.method == "DELETE" else [f"fieldManager={manager}"]
        query += ["force=true"] * (request.content_type == APPLY) + ["dryRun=All"] * dry_run
        body = request.body
        if dry_run and request.method == "DELETE":  # the server ignores the query of a DELETE with a body
            body = body | {"dryRun": ["All"]}
        _, reply = await self.client.call(
            request.method,
            self.shape.kind,
            self.namespace,
            None if request.method == "POST" else self.name,
            body,
            subresource=request.subresource,
            query="&".join(query),
            content_type=request.content_type,
        )
        return Object(msgspec.json.decode(reply))

    async def purge(self):
        """Delete the object, whatever holds it."""
        with suppress(NotFound):
            if self.stored.finalizers:
                await self.send(Request("PATCH", {"metadata": {"finalizers": None}}, MERGE), "other")
            await self.send(Request("DELETE", {"propagationPolicy": "Background"}), "other")
            if self.shape.kind.kind == "Namespace":  # no controller runs here that would
                await self.send(
                    Request("PUT", self.shape.kind.new(self.name), subresource="finalize"), "other"
                )

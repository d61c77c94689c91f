"""Who read what, so that a change runs the right keys again.

Whatever can be read has a `Tracker`. Whoever reads has `Reads`, which subscribe to a tracker's topics: an
object's key, a selector, an index value, or a topic of the user's own.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, Protocol

import msgspec


class Change(msgspec.Struct, frozen=True, gc=False):
    """One version of one object."""

    kind: str
    """As `Kind.group`."""
    key: str
    version: str
    """Empty if the object has gone."""


UNKNOWN = Change("", "", "")
"""Anything may have changed."""


class Listener(Protocol):
    def notify(self, change: Change) -> None: ...


class Tracker:
    """Runs again the keys that depend on something of your own, such as a part of a view.

    A reconcile calls `ctx.track(tracker, topic)`, and `tracker.notify(topic)` then runs its key again. As with
    any read, that lasts until the key's next reconcile starts. Use it from the event loop.
    """

    __slots__ = ("listeners",)

    def __init__(self) -> None:
        self.listeners: dict[Hashable, Listener | set[Listener]] = {}
        """By topic. Most topics have one listener, which stands alone: a set has at least two."""

    def notify(self, topic: Hashable = None, change: Change = UNKNOWN) -> None:
        """Run again the keys that track this topic."""
        listeners: Any = self.listeners.get(topic)
        if type(listeners) is set:  # quicker than `isinstance` to say no
            for listener in listeners:
                listener.notify(change)
        elif listeners is not None:
            listeners.notify(change)

    def is_tracked(self, topic: Hashable = None) -> bool:
        """Whether any key tracks this topic."""
        return topic in self.listeners

    def notify_all(self) -> None:
        """Run again the keys that track any topic."""
        for topic in self.listeners:
            self.notify(topic)

    def join(self, topic: Hashable, listener: Listener) -> bool:
        """Returns whether it is new to the topic."""
        listeners = self.listeners.get(topic)
        if listeners is None:
            self.listeners[topic] = listener
        elif listeners is listener:
            return False
        elif not isinstance(listeners, set):
            self.listeners[topic] = {listeners, listener}
        elif listener in listeners:
            return False
        else:
            listeners.add(listener)
        return True

    def leave(self, topic: Hashable, listener: Listener) -> None:
        listeners = self.listeners.get(topic)
        if listeners is listener:
            del self.listeners[topic]
        elif isinstance(listeners, set):
            listeners.discard(listener)
            if len(listeners) == 1:
                (self.listeners[topic],) = listeners


class Reads:
    """What one key, or one part of its work, has read. `wake(name, change)` is called when any of it changes."""

    __slots__ = ("_subscriptions", "_wake", "_whole", "changed", "feeds", "incomplete", "name")

    def __init__(self, name: Hashable, wake: Callable[..., None], whole: "Reads | None" = None) -> None:
        self.name = name
        self.incomplete = False
        """A read has failed or left an object out, whether or not the reconciler took notice."""
        self._whole = whole
        self.changed: set[str] | tuple[()] | None = None
        """The keys of the objects that changed since they were last taken, if that is known.

        At rest it is `()`, for an empty set would be the largest part of what a key costs.
        """
        self.feeds: dict[Hashable, Feed] | None = None
        self._wake = wake
        self._subscriptions: list[Any] = []  # trackers and topics by turns: pairs took three times the room

    def notify(self, change: Change) -> None:
        if not change.key:
            self.changed = None
        elif self.changed:
            self.changed.add(change.key)
        elif self.changed is not None:
            self.changed = {change.key}
        self._wake(self.name, change)

    def note_gap(self) -> None:
        (self._whole or self).incomplete = True

    def take_changed(self) -> set[str] | None:
        changed, self.changed = self.changed, ()
        return None if changed is None else changed or set()

    def subscribe(self, tracker: Tracker, topic: Hashable) -> None:
        if tracker.join(topic, self):
            self._subscriptions += tracker, topic

    def unsubscribe(self, heir: "Reads | None" = None) -> None:
        while self._subscriptions:
            topic, tracker = self._subscriptions.pop(), self._subscriptions.pop()
            tracker.leave(topic, self)
            if heir:
                heir.subscribe(tracker, topic)

    def topics(self) -> Iterator[tuple[Tracker, Hashable]]:
        yield from zip(self._subscriptions[::2], self._subscriptions[1::2], strict=True)
        yield from (each.topic for each in (self.feeds or {}).values())

    def feed(self, name: Hashable, tracker: Tracker, topic: Hashable) -> "Feed":
        if self.feeds is None:
            self.feeds = {}
        if name not in self.feeds:
            self.feeds[name] = Feed(self, tracker, topic)
        return self.feeds[name]

    def settle_feeds(self, succeeded: bool, keep_unread: bool) -> None:
        """End a reconcile: a failed one gets its changes again; a good one keeps only the feeds that it read."""
        feeds = self.feeds or {}
        for name, feed in list(feeds.items()):
            if feed.taken is not None:
                feed.settle(succeeded)
            elif succeeded and not keep_unread:
                feeds.pop(name).close()

    def close(self) -> None:
        self.unsubscribe()
        while self.feeds:
            self.feeds.popitem()[1].close()


class Feed:
    """The keys that changed under one query since its reader's last good reconcile."""

    def __init__(self, reads: Reads, tracker: Tracker, topic: Hashable) -> None:
        self.started = False
        self.taken: set[str] | None = None
        """By the reconcile that is running."""
        self._pending: set[str] = set()
        self._reads = reads
        self.topic = tracker, topic
        tracker.join(topic, self)

    def notify(self, change: Change) -> None:
        if change.key:
            self._pending.add(change.key)
        self._reads.notify(change)

    def peek(self) -> set[str]:
        return (self.taken or set()) | self._pending

    def take(self) -> set[str]:
        self.taken, self._pending = self.peek(), set()
        return self.taken

    def settle(self, succeeded: bool) -> None:
        if succeeded:
            self.started = True
        else:
            self._pending |= self.taken or set()
        self.taken = None

    def close(self) -> None:
        tracker, topic = self.topic
        tracker.leave(topic, self)


class Parts:
    """The reads of each part of one key's work. They last until the part forgets them."""

    def __init__(self, key: Reads) -> None:
        self._key = key
        self._reads: dict[Hashable, Reads] = {}
        self._changed: dict[Hashable, Reads] = {}

    def reads_of(self, part: Hashable) -> Reads:
        if part not in self._reads:
            self._reads[part] = Reads(part, self._wake, self._key)
            self._reads[part].take_changed()
        return self._reads[part]

    def reads(self) -> Iterable[Reads]:
        return self._reads.values()

    def forget(self, part: Hashable, heir: Hashable = None) -> None:
        if reads := self._reads.pop(part, None):
            inherited = None if heir is None else self.reads_of(heir)
            reads.unsubscribe(inherited)
            if self._changed.pop(part, None) and inherited:
                inherited.notify(UNKNOWN)

    def take_changed(self) -> dict[Hashable, set[str] | None]:
        changed, self._changed = self._changed, {}
        return {part: reads.take_changed() for part, reads in changed.items()}

    def close(self) -> None:
        for part in list(self._reads):
            self.forget(part)

    def _wake(self, part: Hashable, change: Change) -> None:
        self._changed[part] = self._reads[part]
        self._key.notify(change)

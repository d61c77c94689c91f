"""The store alone, in one process, on generated objects: its memory and CPU through a list, changes and a relist."""

import argparse
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import msgspec
import psutil

from bench.meter import hardware
from quiesce.controller.cache.listing import Listing
from quiesce.controller.cache.store import Store
from tests.controller.cache.pods import pod

PAGE = 150


def config_map(app: int, number: int, version: int) -> dict[str, Any]:
    """Mostly content of its own, so that it goes into blocks."""
    rng = random.Random(f"{app} {number} {version}")
    metadata = {"name": f"settings-{number}", "namespace": f"app-{app}", "resourceVersion": str(version)}
    return {"metadata": metadata, "data": {f"key-{part}": rng.randbytes(150).hex() for part in range(4)}}


SHAPES = {"pods": pod, "configmaps": config_map}


def main(shape: Callable[[int, int, int], dict[str, Any]], count: int, family: int, changes: int) -> None:
    store, versions, rng, process = Store(), [1] * count, random.Random(0), psutil.Process()
    store.observers.append(lambda *_: None)
    spent, start = 0.0, process.memory_info().rss

    @contextmanager
    def timed() -> Iterator[None]:
        nonlocal spent
        started = time.process_time()
        yield
        spent += time.process_time() - started

    def report(step: str, times: int) -> None:
        nonlocal spent
        print(f"| {step} | {spent / times * 1e6:.0f} | {(process.memory_info().rss - start) / count:,.0f} |")
        spent = 0.0

    def list_all(step: str) -> None:
        listing = Listing(store.items, b"", bytes, trusted=bool(store.items))
        raws = (msgspec.json.encode(shape(*divmod(n, family), versions[n])) for n in range(count))
        while page := list(map(msgspec.Raw, islice(raws, PAGE))):
            with timed():
                listing.add(page)
        with timed():
            store.listed(listing.found, "", max(versions), time.monotonic())
        report(step, count)

    print("| Step | µs for each | Bytes of RSS for each |\n|---|---|---|")
    list_all("List")
    keys = list(store.items)
    for version in range(2, changes * count + 2):
        versions[number := rng.randrange(count)] = version
        raw = msgspec.json.encode(shape(*divmod(number, family), version))
        with timed():
            store.watched(keys[number], raw, str(version), deleted=False)
    report("Changes, in random order", changes * count)
    list_all("Relist")
    for step, order in ("Reads, in order", keys), ("Reads, in random order", rng.sample(keys, count)):
        with timed():
            for key in order:
                store.items[key]
        report(step, count)
    print(hardware())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", choices=SHAPES, default="pods")
    parser.add_argument("--objects", type=int, default=30_000)
    parser.add_argument("--family", type=int, default=100, help="objects for each owner")
    parser.add_argument("--changes", type=int, default=5, help="for each object")
    given = parser.parse_args()
    main(SHAPES[given.shape], given.objects, given.family, given.changes)

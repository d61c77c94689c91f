import random
import subprocess
import sys
import time
import tracemalloc
from base64 import b64encode

import msgspec
import pytest

from quiesce.controller.cache import items, packing
from quiesce.controller.cache.listing import Listing
from quiesce.controller.cache.packed import Block, Packed, Trained
from quiesce.controller.cache.store import Store
from quiesce.controller.kinds import wire
from tests.controller.cache.pods import pod


def key_of(raw):
    meta = wire.meta_of(raw)
    return f"{meta.namespace}/{meta.name}"


def listing_of(store, raws, page=7, trusted=True):
    listing = Listing(store.items, b"", bytes, trusted)
    for start in range(0, len(raws), page):
        listing.add(map(msgspec.Raw, raws[start : start + page]))
    return listing


def filled(raws, page=7, **arguments):
    store = Store(**arguments)
    store.listed(listing_of(store, raws, page).found, "", 1, time.monotonic())
    return store


def held_bytes(store):
    def parts(held):
        if isinstance(held, Packed):
            return [*held.base, held.data]
        return held.pieces if isinstance(held, Block) else [held]

    return sum({id(part): len(part) for each in store.items.held.values() for part in parts(each)}.values())


def in_blocks(store):
    return sum(isinstance(each, Block) for each in store.items.held.values())


def bulky(rng, number, version=1, size=500):
    return made(f"bulky-{number}", version, rng.randbytes(size).hex())


def made(name, version, data, namespace="n", uid="u"):
    metadata = {"name": name, "namespace": namespace, "uid": uid, "resourceVersion": str(version)}
    return wire.encode({"metadata": metadata, "data": data})


@pytest.fixture
def little_is_hot(monkeypatch):
    monkeypatch.setattr(items, "HOT_BYTES", 20_000)
    monkeypatch.setattr(items, "LARGE", 20_000)


@pytest.mark.parametrize("seed", range(30))
def test_a_store_reads_as_a_plain_dict_and_tells_of_just_what_changed(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(items, "HOT_BYTES", rng.choice([0, 5000, 50_000]))
    monkeypatch.setattr(items, "LARGE", rng.choice([0, 5000, 100_000]))
    monkeypatch.setattr(items, "MANY", rng.choice([10, 1000]))
    monkeypatch.setattr(packing, "MAX_FAMILIES_BYTES", rng.choice([0, 5000, 1 << 20]))
    monkeypatch.setattr(packing, "REBASE_AFTER", rng.choice([0, 4]))
    monkeypatch.setattr(packing, "BULKY", rng.choice([0, 0, 1 / 3]))
    monkeypatch.setattr(packing, "BLOCK", rng.choice([3, 6]))
    monkeypatch.setattr(packing, "MAX_IN_BLOCK", rng.choice([4000, 100_000]))
    store, model, told, clock = Store(frugal=seed % 5 == 0), {}, {}, iter(range(1, 1 << 30))
    names = [f"{family}-{number}" for family in "abc" for number in range(6)] + list("xyz")
    texts = [rng.randbytes(size).hex() for size in (0, 100, 1500, 1500, 40_000)]

    def observe(key, old, new):
        assert told.pop(key, None) == old != new == store.items.get(key)
        assert not (old and new) or wire.meta_of(old).uid == wire.meta_of(new).uid
        told.update({key: new} if new else {})

    def another(uid=None):
        name, namespace = rng.choice(names), rng.choice("mn")
        data = rng.choice(texts) + b64encode(rng.randbytes(rng.choice([0, 30, 30, 3000]))).decode()
        key, version = f"{namespace}/{name}", next(clock)
        uid = uid or (wire.meta_of(model[key]).uid if key in model else str(version))
        return key, made(name, version, data, namespace, uid), version

    store.observers.append(observe)
    for step in rng.choices(["event", "write", "delete", "read", "list"], [10, 3, 3, 10, 1], k=300):
        key, raw, version = another()
        if step == "event":
            model[key] = raw
            store.watched(key, raw, str(version), deleted=False)
        elif step == "write":
            model[key] = raw
            store.written(key, raw, version)
        elif step == "delete":
            model.pop(key, None)
            store.watched(key, raw, str(version), deleted=True)
        elif step == "list":
            namespace, started = rng.choice(["", "m", "n"]), time.monotonic()
            found = {k: each for k, each in model.items() if rng.random() < 0.9}
            found |= dict(another(rng.choice([None, "reborn"]))[:2] for _ in range(15))
            found = {k: each for k, each in found.items() if k.startswith(namespace)}
            listing = listing_of(store, list(found.values()), rng.choice([7, 50]), rng.random() < 0.7)
            listed_at = next(clock)
            assert dict(store.items) == model
            key, raw, version = another()  # a write that overtakes the list
            store.written(key, raw, version)
            store.listed(listing.found, namespace, listed_at, started)
            model = {k: each for k, each in model.items() if not k.startswith(namespace)} | found | {key: raw}
        assert (store.items.get(key), key in store.items) == (model.get(key), key in model)
        assert len(store.items) == len(model) and told == model
    assert dict(store.items) == model


def run_of(store, raws):
    keys, metas = wire.identify_all(raws)
    store.watched_many(keys, raws, metas)


@pytest.mark.parametrize("seed", range(20))
def test_a_run_of_events_does_what_its_events_do_one_by_one(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(items, "HOT_BYTES", rng.choice([0, 20_000]))
    monkeypatch.setattr(items, "LARGE", rng.choice([0, 20_000, 200_000]))
    monkeypatch.setattr(packing, "TRAIN_AFTER", rng.choice([0, 100]))
    tracked, told, sizes = {}, ([], []), rng.choice([[500], [10, 500, 500, 900], [300, 5000]])

    def new_store(news):
        def tell(key, old, new):
            news.append((key, old and store.items.opened(key, old), new))

        store = Store(seed % 5 == 0, tracked, tell)
        store.listed(listing_of(store, first, 45).found, "", 1, time.monotonic())
        return store

    first = [bulky(rng, number, size=rng.choice(sizes)) for number in range(100)]
    together, singly = stores = list(map(new_store, told))
    for turn in range(1, 30):
        tracked.clear()
        tracked.update((f"n/bulky-{number}", None) for number in rng.sample(range(120), rng.choice([0, 10])))
        raws = [bulky(rng, rng.randrange(120), 100 * turn + at, rng.choice(sizes)) for at in range(40)]
        ours, gone = rng.choice(raws), rng.choice(first)
        for store, news in zip(stores, told, strict=True):
            store.watched(key_of(gone), gone, str(100 * turn - 1), deleted=True)
            store.written(key_of(ours), ours, int(wire.meta_of(ours).resource_version))
            if turn == 25:
                store.observers.append(lambda *change, news=news: news.append(change))
        run_of(together, raws)
        for raw in raws:
            singly.watched(key_of(raw), raw, wire.meta_of(raw).resource_version, deleted=False)
        assert dict(together.items) == dict(singly.items) and told[0] == told[1]
    assert told[0]


@pytest.mark.parametrize("suits", [True, False])
def test_a_trained_base_lasts_only_if_it_packs_about_as_well(little_is_hot, monkeypatch, suits):
    def changed(train_after):
        monkeypatch.setattr(packing, "TRAIN_AFTER", train_after)
        rng, store = random.Random(0), Store()

        def text(size):
            return "".join(rng.choices("etaoinshrdlu cmfwyp:-", range(21, 0, -1), k=size))

        shared = "" if suits else text(800)  # too far in for a trained base to find
        for start in range(0, 3000, 20):
            run_of(
                store, [made(f"text-{n % 1000}", 1, text(1000) + shared) for n in range(start, start + 20)]
            )
        return store

    monkeypatch.setattr(packing, "BULKY", 1 / 5)
    store = changed(packing.TRAIN_AFTER)
    trained = sum(type(each.base) is Trained for each in store.items.held.values())
    assert trained == 1000 if suits else 0 < trained <= 60
    assert held_bytes(store) < held_bytes(changed(1 << 30)) * 1.1


def test_pods_stay_small_through_many_changes_and_a_relist_shares_what_did_not_change(little_is_hot):
    rng, places = random.Random(0), [(app, number) for app in range(6) for number in range(50)]
    raws = {place: wire.encode(pod(*place)) for place in places}
    store, whole = filled(list(raws.values())), sum(map(len, raws.values()))
    assert held_bytes(store) < whole / 12
    drift = {app: [] for app in range(6)}
    for version in range(2, 3000):
        changed = pod(*(place := rng.choice(places)), version)
        if version % 100 == 0:  # what no base has seen yet
            drift[rng.randrange(6)].append(rng.randbytes(200).hex())
        raw = raws[place] = wire.encode(changed | {"drift": drift[place[0]]})
        store.watched(key_of(raw), raw, str(version), deleted=False)
    assert held_bytes(store) < whole / 7
    found = listing_of(store, list(raws.values())).found
    assert len(found) == 300 and all(found[key] is held for key, held in store.items.held.items())


def test_blocks_take_less_room_and_never_keep_many_old_versions(little_is_hot, monkeypatch):
    rng = random.Random(0)
    raws = [bulky(rng, number) for number in range(1000)]
    store = filled(raws, page=45)
    monkeypatch.setattr(packing, "BULKY", 1)
    one_by_one = held_bytes(filled(raws, page=45))
    assert in_blocks(store) > 900 and held_bytes(store) < one_by_one
    for version in range(2, 3000):
        number = rng.randrange(1000)
        raw = raws[number] = bulky(rng, number, version)
        store.watched(key_of(raw), raw, str(version), deleted=False)
        assert version % 50 or held_bytes(store) < one_by_one * 1.25
    assert in_blocks(store) == 0 and list(store.items.values()) == raws


def test_a_list_that_trusts_no_version_leaves_no_block_half_used(little_is_hot):
    rng = random.Random(0)
    raws = [bulky(rng, number) for number in range(500)]
    store, told = filled(raws, page=45), []
    before = held_bytes(store)
    store.observers.append(lambda key, *_: told.append(key))
    raws[::20] = [bulky(rng, number) for number in range(0, 500, 20)]
    store.listed(listing_of(store, raws, 45, trusted=False).found, "", 1, time.monotonic())
    assert len(told) == 25 and held_bytes(store) < before * 1.05


def test_large_objects_and_those_much_like_their_siblings_are_read_alone(little_is_hot):
    rng = random.Random(0)
    assert in_blocks(filled([bulky(rng, number, size=3000) for number in range(200)], page=45)) == 0
    text = rng.randbytes(500).hex()
    assert in_blocks(filled([made(f"alike-{number}", 1, text) for number in range(200)], page=45)) == 0


@pytest.mark.parametrize("family", [2, 3, 10])
def test_a_small_family_takes_no_more_room_than_strangers_do(little_is_hot, family):
    strangers, families = ([wire.encode(pod(*divmod(n, size))) for n in range(120)] for size in (1, family))
    assert held_bytes(filled(families)) < held_bytes(filled(strangers)) * 1.05


def test_objects_that_have_gone_leave_a_bounded_trace(little_is_hot, monkeypatch):
    monkeypatch.setattr(packing, "MAX_FAMILIES_BYTES", 50_000)
    rng, store = random.Random(0), Store()
    tracemalloc.start()
    try:
        for job in range(300):
            text = rng.randbytes(3000).hex()
            raws = [made(f"job{job}-{number}", 1, text) for number in range(6)]
            for deleted in (False, True):
                for raw in raws:
                    store.watched(key_of(raw), raw, "1", deleted)
        assert tracemalloc.get_traced_memory()[0] < 200_000
    finally:
        tracemalloc.stop()


def test_what_does_not_compress_stays_as_it_came(little_is_hot):
    rng = random.Random(0)
    raws = [made(f"key-{number}", 1, b64encode(rng.randbytes(9000)).decode()) for number in range(40)]
    assert sum(isinstance(each, bytes) for each in filled(raws).items.held.values()) == 38  # but two bases


def test_small_objects_are_packed_only_if_they_are_many_or_the_store_is_frugal(little_is_hot, monkeypatch):
    raws = [made(f"small-{number}", 1, "text " * 80) for number in range(1000)]
    whole = sum(map(len, raws))
    assert held_bytes(filled(raws)) == whole and held_bytes(filled(raws, frugal=True)) < whole / 10
    monkeypatch.setattr(items, "MANY", 100)
    assert held_bytes(filled(raws)) < whole / 4


def test_a_small_store_does_not_load_zstd():
    program = (
        "import sys; from quiesce.controller.cache.store import Store; "
        "Store().watched('a', bytes(9000), '1', False); sys.exit('zstandard' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0

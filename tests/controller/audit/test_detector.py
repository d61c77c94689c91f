"""The rules, on made-up histories and a made-up clock."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from quiesce.controller.audit import churn, export
from quiesce.controller.audit import detector as detector_module
from quiesce.controller.audit.detector import Detector
from quiesce.controller.audit.findings import Report, Subject, general, grouped
from quiesce.controller.kinds import wire
from quiesce.metrics import Registry
from quiesce.metrics import audit as metrics
from tests.controller.audit.harness import Widget


class World:
    """Objects whose last writer owns all of them."""

    def __init__(self):
        self.detector = Detector(steady=30, stuck_after=300)
        self.now = 0
        self._objects = {}

    def write(self, fields, manager="operator", name="w", after=1.0):
        self.now += after
        old = self._objects.get(name)
        entry = {"manager": manager, "time": str(self.now), "fieldsV1": {f"f:{part}": {} for part in fields}}
        self._objects[name] = wire.encode({"metadata": {"name": name, "managedFields": [entry]}, **fields})
        self.detector.observe(Subject(Widget, name), old, self._objects[name], self.now)

    def play(self, states, **options):
        for state in states:
            self.write(state, **options)
        return self.found

    def delete(self, name="w"):
        self.detector.observe(Subject(Widget, name), self._objects.pop(name), None, self.now)

    @property
    def found(self):
        return {(each.type, each.path) for each in self.detector.findings(0)}

    @property
    def report(self):
        return Report(*grouped(self.detector.findings(0)), [], ["widgets"], [], 0, 0, 0, 0)


@pytest.fixture
def world():
    return World()


def spec(values):
    return [{"spec": {"a": value}} for value in values]


def times(count):
    return [f"2026-01-01T00:{number // 60:02}:{number % 60:02}Z" for number in range(count)]


@pytest.mark.parametrize(
    ("type", "values"),
    [
        ("reordered", [[1, 2], [2, 1]] * 2),
        ("timestamp", times(4)),
        ("fight", "abababab"),
        ("fight", [1, 3] * 7),
        ("fight", ["a", None] * 4),
        ("fight", [True, 1] * 7),
    ],
)
def test_the_last_write_makes_the_finding(world, type, values):
    *before, last = spec(values)
    assert not world.play(before)
    assert world.play([last]) == {(type, "spec.a")}


def test_a_timestamp_beside_a_real_change_is_no_churn(world):
    assert not world.play({"status": {"at": at, "seen": str(n)}} for n, at in enumerate(times(15)))


def test_a_number_that_climbs_and_descends_is_no_fight(world):
    assert not world.play(spec([0, 1, 2, 3, 2, 1] * 20), after=4)


def test_a_status_that_follows_its_spec_is_no_fight(world):
    for version in range(30):
        world.write({"spec": {"a": f"v{version}"}, "status": {"ready": "True"}}, "user", after=4)
        for ready in ("False", "True"):
            world.write({"spec": {"a": f"v{version}"}, "status": {"ready": ready}})
    assert not world.found


def test_a_rollout_whose_counts_advance_is_no_fight(world):
    steps = [{"status": {"updated": step // 2, "ready": 99 + step % 2}} for step in range(200)]
    assert not world.play(steps, after=4)


def test_kubernetes_only_echoes_unless_somebody_opposes_it(world):
    assert not world.play(spec("ab" * 100), manager="kube-controller-manager", after=0.5)
    assert not world.play(spec("a"), manager="gitops")
    for manager, value in [("kube-controller-manager", "b"), ("gitops", "a")] * 2:
        world.play(spec(value), manager=manager)
    assert world.found == {("fight", "spec.a")}


def test_scaling_up_and_down_and_then_applying_the_manifest_is_no_fight(world):
    world.play(spec([1, 5] * 4), manager="kubectl")
    assert not world.play(spec([1]), manager="kubectl-client-side-apply")


def test_rivals_fight_although_no_value_returns(world):
    for number, manager in enumerate(["left", "right"] * 4):
        world.write({"spec": {"a": f"v{number}"}}, manager)
    assert world.found == {("fight", "spec.a")}


@pytest.mark.parametrize(
    ("pauses", "hot"),
    [
        ([0.5] * 70, True),
        ([2] * 1000 + [0.1] * 700, True),
        ([0.01] * 1000, False),
        (([0.1] * 100 + [5]) * 10, False),
        ([2] * 1000, False),
    ],
    ids=["steady", "speeding up", "one burst", "bursts", "slow"],
)
def test_hot_is_fast_and_steady(world, pauses, hot):
    for number, pause in enumerate(pauses):
        world.write({"spec": {"a": number, "b": number // 10}}, after=pause)
    assert world.found == ({("hot", "spec.a")} if hot else set())


def test_a_fast_fight_is_not_also_hot(world):
    assert world.play(spec("ab" * 500), after=0.1) == {("fight", "spec.a")}


def test_an_apply_that_moves_only_its_own_time_is_found(world):
    entries = ({"manager": "applier", "time": at, "fieldsV1": {"f:spec": {}}} for at in times(4))
    for old, new in itertools.pairwise(
        wire.encode({"metadata": {"managedFields": [each]}}) for each in entries
    ):
        world.detector.observe(Subject(Widget, "w"), old, new, 0)
    (finding,) = world.report.findings
    assert (finding.type, finding.path, finding.managers) == (
        "timestamp",
        "metadata.managedFields",
        ("applier",),
    )


def test_writes_far_apart_and_namesakes_do_not_add_up(world):
    assert not world.play(spec(times(20)), after=churn.WINDOW + 1)
    for _ in range(5):
        world.delete()
        assert not world.play(spec(times(3)))


def test_a_finding_outlasts_its_object_until_it_expires(world):
    world.play(spec(times(4)))
    world.write({"spec": {"big": "x" * 300_000}}, name="big")
    world.delete(), world.delete("big")
    world.detector.expire(world.now + churn.WINDOW - 5)
    assert world.found == {("timestamp", "spec.a"), ("size", "spec.big")}
    world.detector.expire(world.now + churn.WINDOW + 1)
    assert not world.found and not world.detector.followed


def test_what_it_remembers_is_bounded_and_busy_objects_stay(world, monkeypatch):
    monkeypatch.setattr(detector_module, "MAX_FOLLOWED", 200)
    for number, side in enumerate("ab" * 300):
        world.write({"spec": {f"key-{number}": 1}}, name="ever-new-keys")
        world.play(spec("xy"), name=f"object-{number}")
        world.write({"spec": {"a": side}})
        assert world.detector.followed <= 200
    assert world.found == {("fight", "spec.a")}


def test_one_cause_is_one_group_and_the_costliest_comes_first(world):
    for name in "abc":
        world.play(({"status": {"ready": side, "reason": side}} for side in "xy" * 5), name=name)
    world.play(({"spec": {"a": at, "bulk": "x" * 5000}} for at in times(4)), name="large")
    report = world.report
    assert [(each.type, each.paths, each.objects) for each in report.groups] == [
        ("timestamp", ["spec.a"], 1),
        ("fight", ["status.ready", "status.reason"], 3),
    ]
    assert [each.group for each in report.findings] == [1] + [2] * 6
    assert report.groups[1].bytes_written == sum(each.bytes_written for each in report.findings[1:]) / 2


def test_list_positions_are_dropped_but_not_from_keys():
    assert general('a[12].b["c[3]\\"[4]"][0]') == 'a[].b["c[3]\\"[4]"][]'


def test_labels_stay_bounded_as_causes_come_and_go(world, monkeypatch):
    monkeypatch.setattr(export, "MAX_CAUSES", 5)
    registry, series = Registry(), set()
    exporter = export.Exporter(registry)
    for number in range(20):
        world.detector.expire(world.now + churn.WINDOW + 1)
        world.play(spec(times(4)), manager=f"pod-{number}", name=f"object-{number}")
        exporter.publish(world.report)
        assert registry.total(metrics.OBJECTS, type="timestamp", kind="Widget") == 1
        series |= {
            line for line in registry.render().splitlines() if line.startswith(b"quiesce_audit_objects")
        }
    assert len(series) == 6 and b"object-" not in registry.render()


values = st.recursive(
    st.sampled_from([None, True, 0, 1.5, "SECRET", "SECRET2", *times(2)]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner, max_size=3),
    max_leaves=6,
)


@given(st.lists(values, min_size=2, max_size=3))
def test_any_cycle_of_values_is_found_and_no_value_is_told(cycle):
    world = World()
    world.play(spec(itertools.islice(itertools.cycle(cycle), 100)), after=0.5)
    if all(wire.encode(a) != wire.encode(b) for a, b in itertools.combinations(cycle, 2)):
        assert world.found
    assert b"SECRET" not in wire.encode(world.report)

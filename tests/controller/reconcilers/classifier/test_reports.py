from quiesce.controller import is_label_value, is_object_name
from quiesce.controller.reconcilers.classifier.clusters import ClusterRef
from quiesce.controller.reconcilers.classifier.ownership import Record, Wait
from quiesce.controller.reconcilers.classifier.reports import new_target, new_verdict, record_of, status_of
from quiesce.controller.reconcilers.classifier.resources import UnmanagedLabel


def test_every_pair_gets_a_valid_name_of_its_own_and_valid_labels():
    names = ["a", "c", "a--b", "b--c", *("x" * length + ".y" * 4 for length in (51, 52, 56, 235, 236, 245))]
    reports = [
        new_verdict(one, ClusterRef("Capi", "ns", other), True, {}) for one in names for other in names
    ]
    assert len({report.name for report in reports}) == len(reports)
    assert all(is_object_name(r.name) and all(map(is_label_value, r.labels.values())) for r in reports)


def test_a_record_reads_back_from_the_status_that_spells_it():
    report = new_target("m", ClusterRef("Capi", "ns", "a"), {})
    record = Record(("b", "a"), {"c": "Invalid: no; never"}, {"d": Wait(12, "mgmt:other")})
    report.status = status_of(record)
    assert record_of(report) == record


def test_a_conflict_that_sveltos_recorded_keeps_its_place_in_line():
    report = new_target("m", ClusterRef("Capi", "ns", "a"), {})
    report.status.unmanaged_labels = [UnmanagedLabel("env", "any other wording")]
    assert record_of(report).waiting == {"env": Wait(0)}

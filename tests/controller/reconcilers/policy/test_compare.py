import pytest

from quiesce.controller import LAST_APPLIED
from quiesce.controller.reconcilers.policy.compare import ComparisonError, compare, selects
from tests.controller.reconcilers.policy.support import config_map, manifest


def only(definition, live, metadata=True):
    return compare(definition, live, exact=True, exact_metadata=metadata)


def have(definition, live):
    return compare(definition, live, exact=False, exact_metadata=False)


def test_mustonlyhave_removes_other_top_level_keys_but_not_status_or_unmentioned_labels():
    live = config_map(
        "a", labels={"x": "1"}, data={"a": "1", "b": "2"}, binaryData={"c": ""}, status={"ok": True}
    )
    merged = only(config_map("a", data={"a": "1"}), live).merged
    assert merged == config_map("a", labels={"x": "1"}, data={"a": "1"}, status={"ok": True})
    assert only(config_map("a", labels={}), live).merged.labels == {}
    assert only(config_map("a", labels={}), live, metadata=False).merged.labels == {"x": "1"}


def test_mustonlyhave_ignores_the_managed_lists_of_a_service_account():
    live = manifest(
        "ServiceAccount", "a", "default", secrets=[{"name": "s"}], imagePullSecrets=[{"name": "p"}]
    )
    assert not only(manifest("ServiceAccount", "a", "default"), live).differs


def test_last_applied_and_openshift_annotations_survive():
    kept = {LAST_APPLIED: "old", "openshift.io/sa.scc.mcs": "s0"}
    live = manifest("Namespace", "a", annotations=kept | {"other": "x"})
    assert (
        only(manifest("Namespace", "a", annotations={LAST_APPLIED: "new"}), live).merged.annotations == kept
    )


def test_only_labels_and_annotations_of_the_metadata_count():
    definition = config_map("a")
    definition["metadata"]["finalizers"] = ["example.com/x"]
    assert not have(definition, config_map("a")).differs


def test_string_data_is_a_subset_of_a_named_secret_and_the_whole_of_an_unnamed_one():
    live = manifest("Secret", "a", "default", data={"user": "Ym9i", "other": "eA=="})
    definition = manifest("Secret", "a", "default", stringData={"user": "bob"})
    assert not have(definition, live).differs
    assert only(definition, live).merged["data"] == {"user": "Ym9i"}
    assert not selects(definition, live, exact=False)
    assert selects(manifest("Secret", stringData={"user": "bob", "other": "x"}), live, exact=False)


def test_status_is_judged_apart():
    live = manifest("Pod", "a", "default", status={"phase": "Pending"})
    comparison = have(manifest("Pod", "a", "default", status={"phase": "Running"}), live)
    assert (comparison.differs, comparison.status_differs) == (False, True)
    assert not have(manifest("Pod", "a", "default", status={"restarts": 0}), live).status_differs


@pytest.mark.parametrize(
    ("definition", "live", "cause"),
    [
        (
            config_map(data=["a"]),
            config_map(data={"a": "1"}),
            'key "data": object type of template and existing',
        ),
        (config_map(labels={"a": 1.5}), config_map(), 'invalid label.*"a": 1.5 is of the type float64'),
        (
            manifest("Secret", stringData={}),
            manifest("Secret", "s", data={"a": "x"}),
            "Error decoding secret: s",
        ),
        (
            manifest("Secret", stringData={}),
            manifest("Secret", "s", data={"a": 1}),
            "Error accessing encoded data",
        ),
    ],
)
def test_errors(definition, live, cause):
    with pytest.raises(ComparisonError, match=cause):
        have(definition, live)

import json
import random

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from quiesce.controller import LAST_APPLIED, InvalidObject, ObjectMeta
from quiesce.controller.demo.systemconfig import large_system
from quiesce.controller.reconcilers.systemconfig import conversion
from quiesce.controller.reconcilers.systemconfig.annotations import (
    COMPUTE_ORDER,
    CONVERSION_DATA,
    LIMIT,
    size_of,
)
from quiesce.controller.reconcilers.systemconfig.resources import (
    ComputeAccess,
    ComputeNode,
    ResourceError,
    StorageNode,
    SystemConfiguration,
    SystemSpec,
    SystemStatus,
)
from quiesce.controller.reconcilers.systemconfig.versions import (
    SpecV1alpha1,
    SpecV1alpha2,
    StatusV1alpha1,
    V1alpha1,
    V1alpha2,
)

# Few names, so that repeats and overlaps are common: stored objects were never validated.
NAMES = st.sampled_from("abcdefgh")
COMPUTES = st.lists(st.builds(ComputeNode, NAMES), max_size=4)
ACCESS = st.lists(st.builds(ComputeAccess, NAMES, st.integers(0, 3)), max_size=3)
NODES = st.lists(st.builds(StorageNode, NAMES, st.just("Rabbit"), ACCESS), max_size=3)
PORTS = st.lists(st.sampled_from([1, "2-3", "bad"]), max_size=2)
META = st.builds(ObjectMeta, annotations=st.dictionaries(NAMES, NAMES, max_size=1))
ERROR = ResourceError("it broke", "Internal", "Minor", "sorry")
STATUS = st.none() | st.builds(SystemStatus, st.booleans(), st.sampled_from([None, ERROR]))
SPECS = st.builds(SystemSpec, NODES, COMPUTES, PORTS, st.sampled_from([0, 60, 5]))
TODAYS = st.builds(SystemConfiguration, SPECS, STATUS, metadata=META)
OLD_STATUS = st.none() | st.builds(StatusV1alpha1, st.booleans())
OLDEST = st.builds(V1alpha1, st.builds(SpecV1alpha1, COMPUTES, NODES, PORTS), OLD_STATUS, metadata=META)
RABBIT = StorageNode("s", "Rabbit", [ComputeAccess("a", 0), ComputeAccess("b", 1)])


def sent(obj):
    return msgspec.json.decode(msgspec.json.encode(obj), type=type(obj))


def up(old):
    return sent(conversion.from_v1alpha1(sent(old)))


def down(config):
    return sent(conversion.to_v1alpha1(sent(config)))


def computes(names):
    return [ComputeNode(name) for name in names]


@given(TODAYS)
def test_todays_object_comes_back_unchanged_from_each_older_version(config):
    assert up(down(config)) == config
    assert conversion.from_v1alpha2(sent(conversion.to_v1alpha2(sent(config)))) == config
    assert down(config).spec.compute_nodes == computes(config.spec.computes())


@given(OLDEST)
def test_a_v1alpha1_object_comes_back_unchanged(old):
    assert down(up(old)) == old


def test_external_computes_are_those_that_no_storage_node_names_and_the_cooldown_is_the_default():
    config = up(V1alpha1(SpecV1alpha1(computes("xaayx"), [RABBIT])))
    assert config.spec == SystemSpec([RABBIT], computes("xyx"), [], 60)


def test_only_what_v1alpha1_cannot_express_is_saved():
    """https://github.com/DataWorkflowServices/dws/pull/195"""
    config = large_system(704)
    config.spec.external_compute_nodes = computes(f"external-{n}" for n in range(1000))
    assert down(config).annotations == up(down(config)).annotations == {}
    config.spec.ports_cooldown_in_seconds = 0
    assert down(config).annotations == {CONVERSION_DATA: '{"spec":{"portsCooldownInSeconds":0}}'}


def test_edits_to_compute_nodes_count_even_under_upstreams_annotation():
    whole = {"kind": "X", "spec": {"externalComputeNodes": [{"name": "gone"}], "portsCooldownInSeconds": 5}}
    meta = ObjectMeta(annotations={CONVERSION_DATA: json.dumps(whole)})
    config = up(V1alpha1(SpecV1alpha1(computes(["a", "b", "new"]), [RABBIT]), metadata=meta))
    assert (config.spec, config.annotations) == (SystemSpec([RABBIT], computes(["new"]), [], 5), {})


def test_a_damaged_annotation_is_refused_rather_than_read_as_defaults():
    with pytest.raises(InvalidObject, match="conversion-data is damaged"):
        up(V1alpha1(metadata=ObjectMeta(annotations={CONVERSION_DATA: "{"})))


def test_a_saved_order_hides_no_later_edit():
    config = up(V1alpha1(SpecV1alpha1(computes("xb"), [RABBIT])))
    config.spec.external_compute_nodes = computes("y")
    assert down(config).spec.compute_nodes == computes("aby")


@pytest.mark.parametrize(
    "runs", ["0-1", "0-99", "0-2," * 50_000, "nonsense", "9" * 5000], ids=lambda runs: runs[:8]
)
def test_a_saved_order_that_was_tampered_with_is_ignored(runs):
    config = up(V1alpha1(SpecV1alpha1(computes("xba"), [RABBIT])))
    config.annotations[COMPUTE_ORDER] = f"{config.annotations[COMPUTE_ORDER].partition(':')[0]}:{runs}"
    assert down(config).spec.compute_nodes == computes("abx")


def test_a_shuffled_list_of_a_large_system_is_kept_where_it_fits_and_never_costs_a_compute():
    old = down(large_system(704))
    random.Random(1).shuffle(old.spec.compute_nodes)
    assert size_of(up(old).annotations) < LIMIT / 4
    assert down(up(old)) == old

    old.annotations["large"] = "x" * (LIMIT - 1000)
    assert up(old).annotations.keys() == {"large"}
    assert up(old).spec == large_system(704).spec


def test_an_object_at_the_annotation_limit_can_be_read_through_v1alpha1():
    meta = ObjectMeta(annotations={LAST_APPLIED: "x" * (LIMIT - len(LAST_APPLIED))})
    old = down(SystemConfiguration(SystemSpec(ports_cooldown_in_seconds=0), metadata=meta))
    assert old.annotations.keys() == {CONVERSION_DATA}


def test_the_two_lists_of_v1alpha2_must_agree():
    def spec_of(external, listed):
        old = SpecV1alpha2([RABBIT], computes(external), compute_nodes=computes(listed))
        return conversion.from_v1alpha2(V1alpha2(old)).spec

    assert spec_of("x", "abxy") == SystemSpec([RABBIT], computes("xy"))
    with pytest.raises(InvalidObject, match="externalComputeNodes has 'x' and computeNodes has not"):
        spec_of("x", "aby")

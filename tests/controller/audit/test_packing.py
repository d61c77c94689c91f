import msgspec
from hypothesis import given
from hypothesis import strategies as st

from quiesce.controller.audit.packing import Packer
from quiesce.controller.kinds import wire

METADATA = {"name": "a", "namespace": "b", "uid": "c", "resourceVersion": "4"}


@given(st.lists(st.text(), min_size=1))
def test_each_object_comes_back_as_it_was_and_keeps_its_identity_meanwhile(texts):
    packer, raws = Packer(), [wire.encode({"metadata": METADATA, "data": text}) for text in texts]
    packed = [packer.pack(msgspec.Raw(raw)) for raw in raws]
    assert [packer.unpack(each) for each in packed] == raws
    assert all(wire.meta_of(each) == wire.meta_of(raws[0]) for each in packed)


def test_what_an_object_shares_with_the_first_takes_no_room():
    packer, shared = Packer(), [str(number**7) for number in range(500)]
    raws = [wire.encode({"metadata": METADATA, "shared": shared, "own": own}) for own in "ab"]
    assert len([packer.pack(raw) for raw in raws][1]) < len(raws[1]) / 20

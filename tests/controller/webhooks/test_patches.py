import jsonpatch
import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from quiesce.controller import as_kind
from quiesce.controller.kinds.rebase import spelled_out
from quiesce.controller.webhooks.patches import json_patch
from tests.controller.webhooks.gadgets import Gadget, Part

KEYS = st.sampled_from(["name", "a", "0", "1", "-", "a/b", "~", ""])
VALUES = st.recursive(
    st.sampled_from([None, True, False, 0, 1, 2, "", "x"]),
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=15,
)
OBJECTS = st.dictionaries(KEYS, VALUES, max_size=4)


def patch_of(spec, edit):
    received = {"metadata": {"name": "g", "unknown": 1}, "spec": spec}
    gadget = as_kind(Gadget).decode(msgspec.json.encode(received))
    before = spelled_out(gadget)
    edit(gadget.spec)
    patch = json_patch(msgspec.json.encode(received), before, spelled_out(gadget))
    return patch, jsonpatch.apply_patch(received, patch)["spec"]


@settings(max_examples=100)
@given(OBJECTS, OBJECTS)
def test_the_patch_turns_any_object_into_the_edited_one(before, after):
    patched = jsonpatch.apply_patch(before, json_patch(msgspec.json.encode(before), before, after))
    assert msgspec.json.encode(patched, order="sorted") == msgspec.json.encode(after, order="sorted")


def test_no_edit_is_no_patch_whatever_the_type_omits_or_fills_in():
    spec = {"colour": "", "parts": [{"name": "p", "count": 1, "unknown": True}], "unknown": {}}
    assert patch_of(spec, lambda spec: None)[0] == []


def test_setting_a_field_to_its_default_writes_the_value():
    patch, _ = patch_of({"size": 0}, lambda spec: setattr(spec, "size", 3))
    assert patch == [{"op": "replace", "path": "/spec/size", "value": 3}]


def test_an_inserted_item_is_one_operation():
    parts = [{"name": name, "unknown": name} for name in "abc"]
    patch, _ = patch_of({"parts": parts}, lambda spec: spec.parts.insert(1, Part("new")))
    assert patch == [{"op": "add", "path": "/spec/parts/1", "value": {"name": "new", "count": 1}}]


def test_a_list_with_very_many_edits_is_replaced_whole_and_keeps_its_unknown_fields():
    def thin_out(spec):
        del spec.parts[1::2]

    parts = [{"name": str(number), "unknown": number} for number in range(400)]
    patch, spec = patch_of({"parts": parts}, thin_out)
    assert ([each["path"] for each in patch], list(spec["parts"])) == (["/spec/parts"], parts[::2])
    assert patch_of({"parts": parts}, lambda spec: spec.parts.pop(7))[0] == [
        {"op": "remove", "path": "/spec/parts/7"}
    ]


def test_unknown_fields_move_with_their_item_and_go_with_it():
    def edit(spec):
        spec.parts.reverse()
        spec.parts[0].count = 7
        spec.parts[1] = Part("new")
        spec.parts.append(Part("newer"))

    _, spec = patch_of({"parts": [{"name": name, "unknown": name} for name in "abc"]}, edit)
    assert spec["parts"] == [
        {"name": "c", "count": 7, "unknown": "c"},
        {"name": "new", "count": 1},
        {"name": "a", "unknown": "a"},
        {"name": "newer", "count": 1},
    ]

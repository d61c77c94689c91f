import pytest
from hypothesis import given
from hypothesis import strategies as st

from quiesce.controller import ConfigMap, Requirement, Selector, as_label_value, is_label_value
from tests.controller.support import config_map

words = st.sampled_from(["a", "in", "b.c", "notin"])
keys = words | st.just("example.com/k")
requirements = st.builds(
    Requirement, keys, st.sampled_from(["In", "NotIn"]), st.lists(words | st.just(""), min_size=1).map(tuple)
) | st.builds(Requirement, keys, st.sampled_from(["Exists", "DoesNotExist"]))


@given(st.lists(requirements, max_size=4))
def test_a_selector_reads_back_from_its_own_spelling(terms):
    selector = Selector(tuple(sorted(terms)))
    assert Selector.parse(str(selector)) == selector


@pytest.mark.parametrize("text", ["a b", "a in b", "!a=b", "a=b c", "a in (b", ",", "=b", "a>1"])
def test_bad_syntax_is_refused(text):
    with pytest.raises(ValueError, match="label"):
        Selector.parse(text)


@pytest.mark.parametrize("labels", [{"a": "b,c=d"}, {"a,b": "c"}, {"a": "b)"}, {"a": "b\n"}, {"a": 1}])
def test_text_cannot_add_a_term(labels):
    with pytest.raises(ValueError, match="not a valid label"):
        Selector.of({"matchLabels": labels})


def test_a_misspelt_field_does_not_select_everything():
    with pytest.raises(ValueError, match="matchLabel'"):
        Selector.of({"matchLabel": {"a": "b"}})


async def test_it_matches_as_the_server_does(cluster):
    sets = [{}, {"a": ""}, {"a": "x"}, {"a": "y", "b": "x"}, {"b": "y"}]
    made = [await config_map(cluster, f"c{n}", labels) for n, labels in enumerate(sets)]
    for text in ["a", "!a", "a=", "a==x", "a!=x", "a in (x, y)", "a notin (x),b", " a = y , b != y "]:
        by_server = (
            await cluster.kubectl("get", "cm", "-n", cluster.namespace, "-l", text, "-oname")
        ).stdout.split()
        locally = [each.name for each in made if Selector.parse(text).matches(each.labels)]
        assert [f"configmap/{name}" for name in locally] == by_server
        assert [
            each.name for each in await cluster.client.list(ConfigMap, cluster.namespace, labels=text)
        ] == locally


@given(st.text(max_size=300) | st.text("a.-", min_size=50, max_size=80), st.text(min_size=1))
def test_any_name_gives_a_label_value_of_its_own(name, more):
    value = as_label_value(name)
    assert is_label_value(value) and value != as_label_value(name + more)
    assert (value == name) == is_label_value(name)

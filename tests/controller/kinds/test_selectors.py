import random
from urllib.parse import urlencode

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


@pytest.mark.parametrize(
    "text", ["a b", "a in b", "!a=b", "a=b c", "a in (b", ",", "=b", "a>1", "a,", "a..b/c", "a\xa0=b"]
)
def test_bad_syntax_is_refused(text):
    with pytest.raises(ValueError, match="label"):
        Selector.parse(text)


@pytest.mark.parametrize("labels", [{"a": "b,c=d"}, {"a,b": "c"}, {"a": "b)"}, {"a": "b\n"}, {"a": 1}])
def test_text_cannot_add_a_term(labels):
    with pytest.raises(ValueError, match="not a valid label"):
        Selector.of({"matchLabels": labels})


@pytest.mark.parametrize(
    ("selector", "cause"),
    [
        ({"matchLabels": ["a"]}, "matchLabels of a label selector must be a map"),
        ({"matchExpressions": {"key": "a"}}, "matchExpressions of a label selector must be a list"),
        ({"matchExpressions": ["a"]}, "each of matchExpressions must be a map"),
        (
            {"matchExpressions": [{"key": "a", "operator": "NotIn", "values": "prod"}]},
            "values .* must be a list",
        ),
        ({"matchExpressions": [{"key": "a", "operator": "Exists", "value": "x"}]}, "not 'value'"),
        ({"matchExpressions": [{"key": "a", "operator": ["In"]}]}, "not a selector operator"),
    ],
)
def test_a_selector_of_the_wrong_shape_names_the_field(selector, cause):
    with pytest.raises(ValueError, match=cause):
        Selector.of(selector)


async def test_it_takes_no_text_that_the_server_refuses(cluster):
    draw, taken = random.Random(0), 0
    pieces = [
        "a",
        "b",
        "in",
        " in ",
        " notin ",
        "=",
        "!=",
        "!",
        ",",
        "(",
        ")",
        "(a,b)",
        " ",
        ".",
        "/",
        "-",
        "A",
    ]
    for _ in range(3000):
        text = "".join(draw.choices(pieces, k=draw.randint(1, 6)))
        try:
            Selector.parse(text)
        except ValueError:
            continue
        taken += 1
        query = urlencode({"labelSelector": text})
        await cluster.client.transport.request("GET", f"/api/v1/namespaces/{cluster.namespace}/pods?{query}")
    assert taken > 100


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

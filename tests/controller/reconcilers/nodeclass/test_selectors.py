import pytest
from hypothesis import given
from hypothesis import strategies as st

from quiesce.controller.reconcilers.nodeclass.selectors import Search, selectors_of
from tests.controller.reconcilers.nodeclass.objects import node_class, template, typed

WORDS = st.sampled_from(["", " ", ",", "*", "a", "b, c", "subnet-1", "aws-ids", "aws::name", "aws::owners"])
MAPS = st.dictionaries(WORDS, WORDS, max_size=3)
FIELDS = dict.fromkeys(["id", "name", "owner", "alias", "ssmParameter"], WORDS)
TERMS = st.lists(st.fixed_dictionaries({}, optional={**FIELDS, "tags": MAPS}), min_size=1, max_size=3)


def read(obj):
    return selectors_of(typed(obj))


@given(TERMS, MAPS)
def test_no_selector_gives_a_search_for_everything(terms, selector):
    both = [
        *read(node_class("c", terms, terms, terms)),
        *read(template(subnetSelector=selector, securityGroupSelector=selector, amiSelector=selector)),
    ]
    for search in (search for each in both for search in each.searches):
        assert search.filters or "aws::owners" in selector
        assert all(name != "tag:" and values and all(values) for name, values in search.filters)


def test_the_order_of_terms_and_tags_makes_no_difference():
    terms = [{"id": "sg-2"}, {"tags": {"a": "1", "b": "2"}}, {"name": "x"}, {"id": "sg-1"}, {"name": "w"}]
    mirrored = [{"tags": {"b": "2", "a": "1"}} if "tags" in term else term for term in reversed(terms)]
    groups = read(node_class(groups=terms)).security_groups
    assert groups == read(node_class(groups=mirrored)).security_groups
    assert groups.ids == ("sg-1", "sg-2")
    assert groups.searches == (
        Search((("group-name", ("w", "x")),)),
        Search((("tag:a", ("1",)), ("tag:b", ("2",)))),
    )


@pytest.mark.parametrize(
    ("tags", "filters"),
    [
        ({"a": "1, 2"}, [("tag:a", ("1, 2",))]),
        ({"a": "*"}, [("tag-key", ("a",))]),
        ({"*": "*"}, [("tag-key", ("*",))]),
        ({"a": "*", "b*": "*"}, [("tag-key", ("b*",)), ("tag:a", ("*",))]),
    ],
)
def test_tags_become_filters(tags, filters):
    assert read(node_class(subnets=[{"tags": tags}])).subnets.searches == (Search(tuple(filters)),)


@pytest.mark.parametrize(
    ("term", "owners"),
    [
        ({"name": "n"}, ("amazon", "self")),
        ({"name": "n", "owner": "123456789012"}, ("123456789012",)),
        ({"tags": {"a": "1"}}, ()),
        ({"tags": {"a": "1"}, "owner": "self"}, ("self",)),
    ],
)
def test_the_owners_of_a_class_s_images(term, owners):
    assert read(node_class(amis=[term])).amis.searches[0].owners == owners


def test_each_item_of_a_template_s_lists_is_trimmed():
    subnets, groups, amis = read(
        template(
            subnetSelector={"aws-ids": "subnet-b, subnet-a ,"},
            securityGroupSelector={"aws::name": "a tag, here"},
            amiSelector={"aws::name": "x, y", "aws::owners": " 1 , self", "team": "red, blue"},
        )
    )
    assert subnets.ids == ("subnet-a", "subnet-b")
    assert groups.searches == (Search((("tag:aws::name", ("a tag", "here")),)),)
    assert amis.searches == (Search((("name", ("x", "y")), ("tag:team", ("blue", "red"))), ("1", "self")),)


def test_a_template_s_images_default_to_two_owners_or_to_al2():
    assert read(template(amiSelector={"a": "1"})).amis.searches[0].owners == ("amazon", "self")
    assert read(template(amiFamily=None)).amis.alias == "al2@latest"


@pytest.mark.parametrize(
    ("obj", "problem"),
    [
        (node_class(subnets=[{"tags": {}}]), "term 1 is empty, and selects nothing"),
        (node_class(groups=[{}]), "term 1 is empty, and selects nothing"),
        (node_class(amis=[{"owner": "amazon", "tags": {}}]), "term 1 is empty, and selects nothing"),
        (node_class(subnets=[{"tags": {"a": ""}}]), "term 1 has an empty key or value"),
        (node_class(subnetSelectorTerms=[]), "there are no terms"),
        (node_class(subnets=[{"id": "subnet-0*"}]), "'subnet-0*' is not an id like subnet-0123abcd"),
        (node_class(groups=[{"id": "my sg-1\n"}]), "'my sg-1\\n' is not an id like sg-0123abcd"),
        (node_class(amis=[{"alias": "al2@latest"}, {"id": "ami-1"}]), "an alias must be the only term"),
        (template(subnetSelector=None), "the selector is missing"),
        (template(subnetSelector={"a": " , "}), "the selector has an empty value"),
        (template(subnetSelector={"aws::ids": "subnet-1", "a": "1"}), "aws::ids must be the only key"),
        (template(amiFamily="Custom"), "amiFamily Custom needs an amiSelector"),
        (
            template(subnetSelector={"a": ",".join(map(str, range(200)))}),
            "the selector has more than 199 values",
        ),
    ],
)
def test_a_bad_selector_selects_nothing_and_says_why(obj, problem):
    (selector,) = (each for each in read(obj) if each.problems)
    assert selector.empty
    assert selector.problems == (problem,)


def test_of_a_mixed_term_the_first_field_wins_and_the_rest_is_reported():
    groups = read(node_class(groups=[{"tags": {"a": "1"}, "id": "sg-1"}])).security_groups
    assert (groups.ids, groups.searches) == (("sg-1",), ())
    assert groups.problems == ("term 1 has id, so its other fields are ignored",)

import io
import json

import pytest

from quiesce.controller.manifests import reading
from quiesce.controller.manifests.reading import ManifestError, parse_yaml, read_manifests

TEXT = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  note: |\n    é😀\n    two\n"
OBJECT = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"note": "é😀\ntwo\n"}}


@pytest.fixture
def read(tmp_path):
    def read(data):
        path = tmp_path / "in.yaml"
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return read_manifests(path)

    return read


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("2024-01-02", "2024-01-02"),
        ("2024-01-02T03:04:05Z", "2024-01-02T03:04:05Z"),
        ("1:30", "1:30"),
        ("=", "="),
        ("1.2.3", "1.2.3"),
        ("500m", "500m"),
        ("yes", True),
        ("n", False),
        ("OFF", False),
        ("oFF", "oFF"),
        ("'yes'", "yes"),
        ("!!str 5", "5"),
        ("!!binary aGk=", "hi"),
        ("~", None),
        ("", None),
        ("0644", 420),
        ("0o17", 15),
        ("-0x1F", -31),
        ("089", 89),
        ("1_000", 1000),
        ("1e3", 1000),
        ("1.0", 1),
        (".5", 0.5),
        ("9007199254740993", 9007199254740993),
        ("1e999", "1e999"),
    ],
)
def test_scalars_mean_what_they_do_to_kubectl(text, value):
    [document] = parse_yaml(f"key: {text}", "test")
    assert (document["key"], type(document["key"])) == (value, type(value))


def test_keys_become_strings():
    assert parse_yaml("{80: a, on: b, 1.5: c}", "test") == [{"80": "a", "true": "b", "1.5": "c"}]


@pytest.mark.parametrize(
    "saved",
    [
        TEXT,
        TEXT.replace("\n", "\r\n"),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        f"---\n# nothing\n---\n\ufeff{TEXT}...\n---\n",
        json.dumps(OBJECT, indent="\t"),
        json.dumps([OBJECT]),
        json.dumps({"apiVersion": "v1", "kind": "List", "items": [OBJECT]}),
        json.dumps(
            {
                "apiVersion": "v1",
                "kind": "ConfigMapList",
                "items": [{"metadata": OBJECT["metadata"], "data": OBJECT["data"]}],
            }
        ),
    ],
)
def test_every_way_to_save_a_file_gives_the_same_object(read, saved):
    assert read(saved) == [OBJECT]


def test_a_file_may_hold_many_objects_or_none(read):
    assert read(f"{TEXT}---\n{TEXT}") == read(f"{json.dumps(OBJECT)}\n" * 2) == [OBJECT, OBJECT]
    assert read("") == read("# nothing\n") == read("apiVersion: v1\nkind: List\nitems:\n") == []


def test_a_dash_is_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(TEXT.encode())))
    assert read_manifests("-") == [OBJECT]


def test_aliases_are_copies_and_merge():
    [document] = parse_yaml("a: &a {k: [1], j: 1}\nb: *a\nc: {j: 2, <<: *a}", "test")
    document["a"]["k"].append(2)
    assert (document["b"], document["c"]) == ({"k": [1], "j": 1}, {"k": [1], "j": 2})


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30))
ALIAS_CHAIN = "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200))


@pytest.mark.parametrize(
    ("saved", "line", "cause"),
    [
        ("a: 1\nb:\n\tc: 2\n", 3, "found a tab"),
        ("a: 1\nb: c: d\n", 2, "mapping values are not allowed"),
        ("a: 'open\nb: 2\n", 3, "starts on line 1"),
        (TEXT + TEXT, 9, 'the key "apiVersion" is repeated'),
        ('{"a": 1,\n"a": 2}', 2, 'the key "a" is repeated'),
        ("a: 1\nb: {{ .Name }}\n", 2, "needs quotes"),
        ('{"a": "\\ud800"}', 1, "invalid Unicode"),
        ("a:\xa0b\nc: d\n", 2, "no-break space"),
        ("```yaml\na: 1\n```\n", 1, "found '`'"),
        ('// exported\n{\n"a": 1}', 3, "if line 1 has a comment, start it with #"),
        ("a: .inf", 1, "not a JSON number"),
        ("a: &a [*a]", 1, "has no anchor"),
        ("a: 1\nb: \x01", 2, "control characters"),
        (b"a: 1\nb: \xe9\n", 2, "not valid UTF-8"),
        (f"{TEXT}---\nkind: Pod\n", 10, "has no apiVersion"),
        ("just text", 1, "expected a Kubernetes object"),
        ("{apiVersion: v1, kind: Pod, metadata: a}", 1, "metadata of the Pod is not a map"),
        pytest.param(BOMB, 7, "aliases expand", id="alias bomb"),
        pytest.param(ALIAS_CHAIN, 100, "levels deep", id="alias chain"),
        pytest.param("[" * 1_000_000, 1, "nest", id="endless nesting"),
        pytest.param("[" * 200 + "]" * 200, 1, "levels deep", id="deep JSON"),
    ],
)
def test_a_bad_file_gets_its_name_line_and_cause(read, saved, line, cause):
    with pytest.raises(ManifestError, match=rf"in\.yaml: line {line}: .*{cause}"):
        read(saved)


def test_a_missing_or_huge_file_is_named(read, tmp_path, monkeypatch):
    with pytest.raises(ManifestError, match=r"gone\.yaml: No such file"):
        read_manifests(tmp_path / "gone.yaml")
    monkeypatch.setattr(reading, "MAX_BYTES", 10)
    with pytest.raises(ManifestError, match="larger than"):
        read(TEXT)

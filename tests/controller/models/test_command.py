import ast
import importlib
import json
import subprocess
import sys
import uuid

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from quiesce.controller import (
    ConfigError,
    Kind,
    ObjectMeta,
    Options,
    Resource,
    as_kind,
    crd_of,
    manifest_of,
    read_manifests,
    to_yaml,
)
from quiesce.controller.codegen.custom import MAX_DEPTH, is_crd, module_for
from quiesce.controller.codegen.names import attribute_name
from quiesce.controller.runtime import install, loading
from tests.controller.support import outcomes, reconciling

TEXT, ANYTHING = {"type": "string"}, {"x-kubernetes-preserve-unknown-fields": True}


def fields(**properties):
    return {"type": "object", "properties": properties}


def crd(kind, root, group="printed.example.com", versions=("v1",), scope="Namespaced"):
    plural = f"{kind.lower()}z"
    listed = [
        {"name": name, "served": True, "storage": name == versions[-1], "schema": {"openAPIV3Schema": root}}
        for name in versions
    ]
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "names": {"kind": kind, "plural": plural},
            "scope": scope,
            "versions": listed,
        },
    }


GIZMO = crd(
    "Gizmo",
    fields(
        name=TEXT,
        spec=fields(
            size={"type": "integer", "default": 3},
            ratio={"type": "number"},
            mode={"type": "string", "enum": ["a", "b"]},
            port={"x-kubernetes-int-or-string": True},
            caBundle={"type": "string", "format": "byte"},
            notAfter={"type": "string", "format": "date-time"},
            peerURLs={"type": "array", "items": TEXT | {"nullable": True}},
            list={"type": "array", "items": fields(**{"from": TEXT, "foo-bar": TEXT, "fooBar": TEXT})},
            byZone={"type": "object", "additionalProperties": fields(str=TEXT, weight={"type": "integer"})},
            extra=ANYTHING,
            child={"type": "object", "x-kubernetes-embedded-resource": True, **ANYTHING},
        ),
    ),
)


def quiesce_models(*arguments, **options):
    command = [sys.executable, "-m", "quiesce.controller.cli", "models", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("printed")

    def load(source):
        name = f"printed_{uuid.uuid4().hex}"
        (folder / f"{name}.py").write_text(source)
        importlib.invalidate_caches()
        return importlib.import_module(name)

    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield load


def source(*crds):
    return module_for(crds).source("Printed.")


def kinds_in(module):
    found = (each for each in vars(module).values() if isinstance(each, type) and each is not Resource)
    return {each.__name__: as_kind(each) for each in found if issubclass(each, Resource)}


def example_of(schema):
    """A value with every field that the schema names."""
    if "properties" in schema:
        return {name: example_of(each) for name, each in schema["properties"].items()}
    if isinstance(schema.get("additionalProperties"), dict):
        return {"key": example_of(schema["additionalProperties"])}
    if schema.get("type") == "array":
        return [example_of(schema["items"])]
    if schema.get("format") == "date-time":
        return "2027-01-01T00:00:00Z"
    return {"integer": 1, "number": 0.5, "boolean": False, "object": {"a": 1}}.get(schema.get("type"), "text")


def assert_every_field_is_typed(module, crds):
    kinds = {kind.gvk: kind for kind in kinds_in(module).values()}
    for spec in (each["spec"] for each in crds):
        for version in filter(lambda each: each["served"], spec["versions"]):
            kind = kinds[f"{spec['group']}/{version['name']}", spec["names"]["kind"]]
            obj = example_of(version["schema"]["openAPIV3Schema"]) | kind.new("a")
            assert manifest_of(kind.decode(msgspec.json.encode(obj))) == obj


async def test_printed_classes_are_written_and_read_and_claim_no_default(cluster, load):
    await cluster.install(GIZMO)
    printed = load(quiesce_models("-", input=to_yaml(GIZMO), check=True).stdout)
    spec = printed.GizmoSpec(
        ratio=1.0,
        port="http",
        ca_bundle=b"\xff",
        peer_urls=["a", None],
        list_=[printed.GizmoSpecList(from_="a", foo_bar="b", foo_bar_="c")],
        by_zone={"z": printed.GizmoSpecByZone(str_="s", weight=0)},
        child={"apiVersion": "v1", "kind": "ConfigMap"},
    )
    gizmo = printed.Gizmo(metadata=ObjectMeta(name="g"), name_="other", spec=spec)
    async with reconciling(cluster, writes=[printed.Gizmo]) as (ctx, _):
        assert (await ctx.apply(gizmo)).spec == msgspec.structs.replace(spec, size=3)
    async with reconciling(cluster, writes=[printed.Gizmo]) as (ctx, manager):
        await ctx.apply(gizmo)
        assert outcomes(manager) == {"skipped": 1}
    live = await cluster.client.get(Kind("printed.example.com/v1", "Gizmo"), "g", cluster.namespace)
    assert (live["name"], live["spec"]["list"]) == ("other", [{"from": "a", "fooBar": "b", "foo-bar": "c"}])
    assert "f:size" not in live.metadata["managedFields"][0]["fieldsV1"]["f:spec"]


async def test_a_cluster_gives_the_same_module_as_files(cluster):
    first, second = (crd(kind, fields(spec=fields(b=TEXT, a=TEXT)), "held.example.com") for kind in "AB")
    await cluster.install(first, second)
    flags = "--from-cluster", "--kubeconfig", cluster.control_plane.kubeconfig
    for name, crds in (("az.held.example.com", [first]), ("held.example.com", [second, first])):
        expected = quiesce_models("-", input=json.dumps(crds), check=True).stdout
        assert quiesce_models(*flags, name, check=True).stdout == expected
    for name in ("example.com", "../az.held.example.com"):
        missing = quiesce_models(*flags, name)
        assert (missing.returncode, missing.stdout) == (1, "")
        assert f"no CRD or group of CRDs named {name}" in missing.stderr


def test_other_projects_crds_are_typed_whole(upstream, load):
    files = [
        each for each in upstream.rglob("*.yaml") if "kind: CustomResourceDefinition" in each.read_text()
    ]
    assert len(files) > 10
    for file in files:
        crds = list(filter(is_crd, read_manifests(file)))
        if crds:
            assert_every_field_is_typed(load(source(*crds)), crds)


def test_our_own_crds_are_typed_whole(load):
    crds = install.crds(loading.load((), list(loading.BUILT_IN)), Options())
    assert_every_field_is_typed(load(source(*crds)), crds)


def test_classes_are_named_for_their_kinds(load):
    root = fields(spec=fields(a=ANYTHING))
    printed = load(
        source(
            crd("Model", root, versions=("v1beta1", "v1"), scope="Cluster"),
            crd("ModelSpec", root),
            crd("None", {"type": "object", **ANYTHING}),
            *(crd(kind, root) for kind in ("Resource", "Any")),
            *(crd("Cluster", root, group) for group in ("a.io", "b.io", "b.io")),
        )
    )
    assert {name: (kind.kind, kind.version) for name, kind in kinds_in(printed).items()} == {
        **{name: (name, "v1") for name in ("Model", "ModelSpec", "Resource", "Any")},
        "ModelV1beta1": ("Model", "v1beta1"),
        "None_": ("None", "v1"),
        "ClusterAIo": ("Cluster", "v1"),
        "ClusterBIo": ("Cluster", "v1"),
    }
    assert as_kind(printed.Model).plural == "modelz"
    assert as_kind(printed.Model).decode(b'{"spec": {"a": [1]}}').spec == printed.ModelSpec_(a=[1])
    assert printed.None_(spec={"a": 1}).spec == {"a": 1}
    with pytest.raises(ConfigError):
        crd_of(printed.Model)


@pytest.mark.parametrize(
    ("field", "attribute"),
    [
        ("clusterIPs", "cluster_ips"),
        ("insecureSkipTLSVerify", "insecure_skip_tls_verify"),
        ("http01", "http01"),
        ("httpProtocolIPv6", "http_protocol_ipv6"),
        ("object-templates", "object_templates"),
        ("2fa", "field_2_fa"),
    ],
)
def test_attributes_are_in_snake_case(field, attribute):
    assert attribute_name(field) == attribute


AWKWARD = st.text() | st.sampled_from(
    [
        '"""',
        "')\nimport os\n#",
        "\\",
        "__class__",
        "class",
        "msgspec",
        "str",
        "\u2028",
        "\x1b[2J",
        "\U0001f600",
        "",
        "key",
    ]
)


@settings(max_examples=60)
@given(
    st.lists(AWKWARD, unique=True, max_size=6),
    st.sampled_from(["A", "a-b", "class", "resource", "True"]),
    AWKWARD,
)
def test_text_from_a_crd_stays_text(load, names, kind, other):
    leaf = {
        "type": other,
        "format": other,
        "description": other,
        "default": other,
        "enum": [other],
        "$ref": other,
    }
    nested = {"type": "object", "properties": dict.fromkeys(names, leaf) | {"ok": TEXT}}
    manifest = crd(kind, {"type": "object", "properties": dict.fromkeys([*names, "spec"], nested)})
    module = module_for([manifest])
    text = module.source("Printed.")
    assert text.isascii() and text.replace("\n", "").isprintable()
    nodes = list(ast.walk(ast.parse(text)))
    assert {ast.unparse(each.func) for each in nodes if isinstance(each, ast.Call)} <= {
        "resource",
        "msgspec.field",
    }
    assert {type(each) for each in nodes if isinstance(each, ast.stmt)} <= {
        *(ast.Expr, ast.Import, ast.ImportFrom, ast.ClassDef, ast.AnnAssign)
    }
    (found,) = kinds_in(load(text)).values()
    assert found.kind == kind
    obj = {"spec": dict.fromkeys(names, "x")}
    kept = manifest_of(found.decode(msgspec.json.encode(obj)))["spec"]
    assert kept.items() <= obj["spec"].items()
    assert (kept == obj["spec"]) == (not module.left_out)


def nested(depth):
    return {"type": "array", "items": nested(depth - 1)} if depth else TEXT


def test_the_deepest_schema_can_be_imported(load):
    deepest = crd("Deep", fields(spec=nested(MAX_DEPTH - 1)))
    assert_every_field_is_typed(load(source(deepest)), [deepest])


@pytest.mark.parametrize(
    ("crds", "cause"),
    [
        ([GIZMO | {"apiVersion": "apiextensions.k8s.io/v1beta1"}], "only apiextensions.k8s.io/v1 is read"),
        ([GIZMO | {"spec": {}}], "gizmoz.printed.example.com: Object missing required field `group`"),
        ([crd("A", fields(spec={"type": ["string"]}))], r"Expected `str \| null`, got `array` - at .*\.type"),
        ([crd("A", fields(), group='a")\n')], "is not an apiVersion"),
        *(
            ([crd(kind, fields())], "matching regex .* at .*kind")
            for kind in ("", "A.", "A\n", "A(B)", "\uff21")
        ),
        ([crd("A", fields(), versions=())], "serve no version"),
        ([crd("A", fields(spec=nested(MAX_DEPTH)))], "nested more than 100 levels"),
        ([crd("A", fields()), crd("A", fields(spec=TEXT))], "given twice"),
    ],
)
def test_a_bad_crd_is_refused_with_its_cause(crds, cause):
    with pytest.raises(ConfigError, match=cause):
        module_for(crds)


def test_a_bundle_as_windows_saves_it_gives_the_same_module(tmp_path):
    other = "apiVersion: v1\nkind: Namespace\nmetadata: {name: a}\n"
    bundle = tmp_path / "install.yaml"
    bundle.write_text(f"# ours\n{other}---\n---\n{to_yaml(GIZMO)}", encoding="utf-8-sig", newline="\r\n")
    assert quiesce_models(bundle, check=True).stdout == quiesce_models("-", input=json.dumps(GIZMO)).stdout
    none = quiesce_models("-", input=other)
    assert (none.returncode, none.stdout) == (1, "")
    assert "there is no CustomResourceDefinition" in none.stderr

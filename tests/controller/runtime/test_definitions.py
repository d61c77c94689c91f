"""A mistake in an operator's definition is named when it is loaded, and by every command."""

import subprocess
import sys

import pytest
import yaml

from quiesce.controller import ConfigError, Kind, Object
from quiesce.controller.kinds.kind import is_cluster_scoped
from quiesce.controller.runtime import install, loading
from quiesce.controller.runtime.options import Options

HEAD = "from quiesce.controller import *\n"
RECONCILE = "@c.reconcile\nasync def reconcile(obj, ctx): pass\n"
BARE = 'c = Controller("c", ConfigMap)\n'
WHOLE = BARE + RECONCILE


def controller(arguments):
    return f"c = Controller({arguments})\n{RECONCILE}"


def typed(field="size: int", arguments='"mistakes.example.com/v1"', status=""):
    return (
        f"class Spec(Model):\n    {field}\n@resource({arguments})\n"
        f"class Slip(Resource):\n    spec: Spec\n    {status}\n" + controller('"c", Slip')
    )


def load(tmp_path, text):
    (file := tmp_path / "operator.py").write_text(HEAD + text)
    components = loading.load([str(file)])
    install.rbac(components, Options(), "account")
    return install.crds(components, Options())


MISTAKES = {
    "no function marked": BARE,
    "two controllers are called c": WHOLE + "d = c\n" + WHOLE,
    "controller c is in no variable": WHOLE + controller('"d", Secret'),
    "SystemExit": "raise SystemExit\n",
    "never runs: remove its `yield`": BARE + "@c.reconcile\ndef f(obj, ctx): yield\n",
    "the last ctx": BARE + "@c.reconcile\nasync def f(ctx, obj): pass\n",
    "name the kind": WHOLE + "@c.watches\ndef f(obj): pass\n",
    "a mapper takes one argument": WHOLE + "@c.watches(Secret)\ndef f(obj, ctx): pass\n",
    "`when` takes two arguments": controller('"c", Secret, when=lambda obj: True'),
    "`when` is a plain def": "async def f(old, new): pass\n" + controller('"c", Secret, when=f'),
    "an Index is a plain def": "async def f(obj): pass\nIndex(Secret, f)\n" + WHOLE,
    "`partition_by` takes one argument": controller('"c", Secret, partition_by="spec.tenant"'),
    "cannot name a finalizer": WHOLE + 'c.finalize("clean up")\n',
    "name comes first": controller('Secret, "c"'),
    "`owns` is a list": controller('"c", Secret, owns=Pod'),
    "verbs of Pod are a list": controller('"c", Secret, writes={Pod: "patch"}'),
    "'write' is no verb": controller('"c", Secret, writes={Pod: ["write"]}'),
    "are numbers": controller('"c", Secret, timeout="5m"'),
    "singular": controller('"c", Kind("apps/v1", "deployments")'),
    "give @resource its apiVersion": "@resource\nclass Slip(Resource): pass\n",
    "needs a dot": typed(arguments='"mistakes/v1"'),
    r"no field at \.spec\.max_size": typed(
        "max_size: int", '"mistakes.example.com/v1", columns={"Size": ".spec.max_size"}'
    ),
    "Spec.size has no annotation": typed("size = 1"),
    "has no status yet": typed(status="status: Spec"),
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_mistake_is_named(tmp_path, cause):
    with pytest.raises(ConfigError, match=cause):
        load(tmp_path, MISTAKES[cause])


def test_what_only_looks_like_one_is_allowed(tmp_path):
    fields = "free: dict\n    MOST = 3\n    note: str = None\n    def twice(self): pass"
    columns = '{"A": ".spec.free.a", "B": ".metadata.labels.b", "C": ".spec[\'note\']"}'
    (crd,) = load(tmp_path, typed(fields, f'"mistakes.example.com/v1", columns={columns}'))
    assert len(crd["spec"]["versions"][0]["additionalPrinterColumns"]) == 4


def test_what_an_operator_prints_stays_out_of_its_manifests(tmp_path):
    (file := tmp_path / "operator.py").write_text(f"{HEAD}print('hello')\n{WHOLE}")
    command = [sys.executable, "-m", "quiesce.controller.cli", "rbac", file]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert next(yaml.safe_load_all(done.stdout))["kind"] == "ServiceAccount"
    assert done.stderr == "hello\n"


def test_a_dotted_path_is_not_taken_for_an_absent_field():
    with pytest.raises(ValueError, match=r"at\('spec', 'replicas'\)"):
        Object(kind="Deployment", metadata={}, spec={"replicas": 1}).at("spec.replicas")
    assert Object(metadata={"labels": {}}).at("metadata", "labels", "example.com/a") is None


async def test_the_scope_of_each_built_in_kind_is_known_with_no_server(cluster):
    rows = [
        each.split() for each in (await cluster.kubectl("api-resources", "--no-headers")).stdout.splitlines()
    ]
    built_in = [row[-3:] for row in rows if "." not in row[-3] or ".k8s.io/" in row[-3]]
    built_in = [row for row in built_in if "gateway" not in row[0]]
    assert len(built_in) > 50
    assert [
        kind for api, spaced, kind in built_in if is_cluster_scoped(Kind(api, kind)) == (spaced == "true")
    ] == []

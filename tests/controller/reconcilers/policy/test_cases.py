"""Small policies in `cases/`, each of which overwrites, deletes or misreports unless it runs as in Go."""

from pathlib import Path

import pytest

from quiesce.controller import Object, parse_yaml, read_manifests
from tests.controller.reconcilers.policy.support import dryrun

CASES = Path(__file__).with_name("cases")


def offline(case, *, resources=True):
    inputs = [CASES / case / "resources.yaml"] if resources else []
    return dryrun("-p", CASES / case / "policy.yaml", *inputs)


async def enforced(stage, case):
    """Create the case's objects, and then its policy, in the test's namespace. Returns the objects."""

    def read(name):
        text = (CASES / case / name).read_text()
        for spelling in ("namespace: default", '"default"'):
            text = text.replace(spelling, spelling.replace("default", stage.namespace))
        return parse_yaml(text, name)

    objects = [await stage.client.create(Object(each)) for each in read("resources.yaml")]
    await stage.apply(**(spec := read("policy.yaml")[0]["spec"]), raw=spec.get("object-templates-raw"))
    return objects


@pytest.mark.parametrize("case", ["binary-base64", "missing-lookup-nil", "time-and-semver-methods"])
def test_a_dry_run_finds_it_compliant(case):
    assert offline(case).exit_code == 0


def test_dig_fails_on_a_missing_object():
    result = offline("dig-on-missing", resources=False)
    assert result.exit_code == 1
    assert "error calling dig: interface conversion" in result.stderr


@pytest.mark.parametrize("case", ["binary-base64", "missing-lookup-nil", "yes-no-rendered"])
async def test_what_is_right_is_not_written(stage, case):
    objects = await enforced(stage, case)
    async with stage.running():
        await stage.says("ompliant")
        assert (await stage.settle())["compliant"] == "Compliant"
    assert [await stage.get(obj) for obj in objects] == objects
    if case == "yes-no-rendered":
        assert (await stage.get(stage.config_map("words-plain")))["data"] == {"cache": "off"}


async def test_nothing_is_pruned_when_dig_loses_its_object(stage):
    [switches] = await enforced(stage, "dig-on-missing")
    async with stage.running():
        await stage.says("[feature] found as specified")
        await stage.client.delete(switches)
        assert (await stage.says("error calling dig: interface conversion"))["compliant"] == "NonCompliant"
    assert await stage.names() == ["feature"]


async def test_null_is_sent(stage):
    await stage.cluster.install(*read_manifests(CASES / "null-dropped" / "crd.yaml"))
    dials = await enforced(stage, "null-dropped")
    async with stage.running():
        await stage.says("ompliant")
        assert (await stage.settle())["compliant"] == "Compliant"
    assert [(await stage.get(dial))["spec"] for dial in dials] == [
        {"rank": 1, "limit": None},
        {"rank": None, "limit": 5},
        {"rank": None, "limit": 5, "colour": "red"},
    ]
    await stage.assert_quiet()


async def test_a_recreated_object_has_no_diff(stage):
    [frozen] = await enforced(stage, "stale-diff-after-recreate")
    async with stage.running():
        await stage.says("found as specified")
        await stage.settle()
    properties = (await stage.related())["frozen"]["properties"]
    assert properties["uid"] == (await stage.get(frozen)).uid != frozen.uid
    assert "diff" not in properties

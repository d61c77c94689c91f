"""Verdicts and messages, on files. What needs a server is in `test_controllers.py` and its neighbours."""

import pytest

from quiesce.controller import Object, to_yaml
from quiesce.controller.reconcilers.policy.diff import REDACTED
from quiesce.controller.reconcilers.policy.dryrun import DryrunError
from quiesce.controller.reconcilers.policy.engine import DISABLE_TEMPLATES
from tests.controller.reconcilers.policy.support import config_map, judge, manifest, message, policy, template

NAMESPACES = [manifest("Namespace", name) for name in ("n1", "n2")]
BOTH = {"namespaceSelector": {"include": ["n?"]}}


def related(verdict):
    return {Object(each["object"]).key: each for each in verdict.status.get("relatedObjects", ())}


def pod(name="a", **spec):
    return manifest("Pod", name, "default", spec=spec)


async def test_names_with_the_same_namespaces_share_a_clause():
    objects = [
        config_map(name, place) for name, place in [("a", "n1"), ("a", "n2"), ("b", "n2"), ("c", "n2")]
    ]
    document = policy(template(config_map(None, None, data={"k": "v"}), objectSelector={}), **BOTH)
    assert await message(document, *NAMESPACES, *objects, config_map("fine", "n1", data={"k": "v"})) == (
        "NonCompliant; violation - configmaps [b, c] found but not as specified in namespace n2; "
        "configmaps [a] found but not as specified in namespaces: n1, n2"
    )


async def test_each_outcome_gives_a_reason():
    verdict = await judge(
        policy(template(config_map("a", None, data={"k": "v"})), **BOTH), *NAMESPACES, config_map("a", "n2")
    )
    [condition] = verdict.status["compliancyDetails"][0]["conditions"]
    assert condition["reason"] == "; ".join(["K8s does not have a `must have` object"] * 2)


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        (
            policy(),
            "Compliant; notification - test contains no object templates to check, and thus has no violations",
        ),
        (
            policy(template(pod(None), objectSelector={})),
            "No objects of kind Pod were matched from the policy objectSelector",
        ),
        (
            policy(template(pod("{{ skipObject }}{{ fail `x` }}"))),
            "All objects of kind Pod were skipped by the `skipObject`",
        ),
        (policy(template(manifest("Gadget", "{{ skipObject }}"))), "All objects of kind Gadget were skipped"),
        (policy(template(pod(" a "))), "pods [a] not found in namespace default"),
        (
            policy(template(manifest("Pod"))),
            "namespaced object of kind Pod has no namespace specified from the policy",
        ),
        (
            policy(template(manifest("Pod", "a", '{{ "n1" }}')), **BOTH),
            "namespace must match the result from the namespace selector",
        ),
        (
            policy(template(manifest("Namespace", '{{ "x" }}'), objectSelector={})),
            "name must match the result from the object selector",
        ),
        (
            policy(raw="- a: b: c"),
            "Error parsing object-templates-raw YAML: error converting YAML to JSON: yaml: line 1",
        ),
        (policy(template(pod()), evaluationInterval={"compliant": "soon"}), "invalid evaluationInterval"),
        (
            policy(template(pod()), evaluationInterval={"noncompliant": "never"}),
            "default. This policy will not be evaluated again due to "
            'spec.evaluationInterval.noncompliant being set to "never".',
        ),
    ],
)
async def test_other_outcomes(document, expected):
    assert expected in await message(document, *NAMESPACES)


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (
            policy(template(manifest("Gadget", "a"))),
            "couldn't find mapping resource with kind Gadget in API version v1",
        ),
        (
            policy(template(pod("{{hub .ManagedClusterName hub}}"))),
            "governance-standalone-hub-templating addon must be",
        ),
        (policy(template(manifest("Pod", "a", 5))), "Error parsing the namespace from the object definition"),
        (
            policy(template(pod(5))),
            r"Decoding error.* index \[0\] in policy `test` with error = `name is not a string`",
        ),
        (policy(template(pod(), "mayhave")), "complianceType must be"),
        (
            policy(template(manifest("Pod", "a")), namespaceSelector={"include": ["["]}),
            "Error filtering namespaces with",
        ),
        (
            policy(template(pod(None), objectSelector={"matchLabels": {"a b": "c"}})),
            "Error parsing provided objectSelector",
        ),
        (
            policy(template(pod("{{ fail `one` }}")), template(pod("{{ fail `two` }}"))),
            r": \[failed to .*one, failed to .*two\]",
        ),
    ],
)
async def test_failures(document, cause):
    with pytest.raises(DryrunError, match=f"unable to complete the dryrun reconcile.*{cause}"):
        await judge(document)


async def test_a_version_in_a_label_or_config_map_is_not_a_quantity():
    for field in ("labels", "data"):
        verdict = await judge(
            policy(template(config_map("a", **{field: {"v": "1.10"}}))),
            config_map("a", **{field: {"v": "1.1"}}),
        )
        assert verdict.status["compliant"] == "NonCompliant"


async def test_musthave_appends_a_near_miss_that_has_no_name():
    wanted, live = (
        pod(tolerations=[{"key": "a", "value": "new"}]),
        pod(tolerations=[{"key": "a", "value": "old"}]),
    )
    diff = related(await judge(policy(template(wanted)), live))["default/a"]["properties"]["diff"]
    assert "     value: old\n+  - key: a\n+    value: new\n" in diff


async def test_disable_templates_reads_raw_text_as_plain_yaml():
    raw = to_yaml([template(config_map("a", data={"k": "{{ x }}"}))])
    document = policy(raw=raw, annotations={DISABLE_TEMPLATES: "true"})
    assert "configmaps [a] found as specified" in await message(
        document, config_map("a", data={"k": "{{ x }}"})
    )


async def test_a_templated_name_reaches_every_selected_namespace():
    text = await message(policy(template(config_map('{{ "a" }}', None)), **BOTH), *NAMESPACES)
    assert text.endswith("configmaps [a] not found in namespaces: n1, n2")


async def test_names_are_selected_per_namespace():
    objects = [
        config_map("a", "n1", labels={"pick": "me"}),
        config_map("a", "n2"),
        config_map("b", "n2", labels={"pick": "me"}),
    ]
    selecting = {"objectSelector": {"matchLabels": {"pick": "me"}}}
    verdict = await judge(
        policy(template(config_map(None, None), **selecting), **BOTH), *NAMESPACES, *objects
    )
    assert list(related(verdict)) == ["n1/a", "n2/b"]
    verdict = await judge(
        policy(template(config_map(None, '{{ "n2" }}'), **selecting)), *NAMESPACES, *objects
    )
    assert list(related(verdict)) == ["n2/b"]


async def test_a_named_mustnothave_ignores_the_other_fields():
    assert "pods [a] found in" in await message(policy(template(pod(hostNetwork=True), "mustnothave")), pod())


@pytest.mark.parametrize(
    ("wanted", "live", "state"),
    [
        (pod(hostNetwork=False, tolerations=[]), pod(), "Compliant"),
        (
            pod(containers=[{"name": "b", "ports": []}]),
            pod(containers=[{"name": "a"}, {"name": "b"}]),
            "Compliant",
        ),
        (
            manifest("Secret", "a", stringData={"k": "v"}),
            manifest("Secret", "a", data={"k": "dg==", "j": ""}),
            "Compliant",
        ),
        (
            manifest("Secret", "a", data={"k": "dg=="}),
            manifest("Secret", "a", stringData={"k": "v"}),
            "Compliant",
        ),
        (pod(automountServiceAccountToken=False), pod(), "NonCompliant"),
        (pod(volumes=[{"name": "v", "emptyDir": {}}]), pod(volumes=[{"name": "v"}]), "NonCompliant"),
        (config_map("a", data={"k": ""}), config_map("a"), "NonCompliant"),
        (
            manifest("Widget", "a", api="example.com/v1", spec={"on": False}),
            manifest("Widget", "a", api="example.com/v1", spec={}),
            "NonCompliant",
        ),
    ],
)
async def test_offline_agrees_with_a_cluster_on_omitted_values(wanted, live, state):
    verdict = await judge(policy(template(wanted), namespaceSelector={"include": ["default"]}), live)
    assert verdict.status["compliant"] == state


async def test_a_missing_status_field_violates_though_the_server_check_finds_nothing():
    wanted = pod(hostNetwork=False) | {"status": {"phase": "Running"}}
    verdict = await judge(policy(template(wanted)), pod())
    assert verdict.status["compliant"] == "NonCompliant"
    assert "+  phase: Running" in related(verdict)["default/a"]["properties"]["diff"]


async def test_a_server_check_that_finds_nothing_gives_one_compliant_outcome():
    verdict = await judge(policy(template(pod(hostNetwork=False))), pod())
    assert verdict.messages == ["Compliant; notification - pods [a] found as specified in namespace default"]
    assert related(verdict)["default/a"]["properties"] == {
        "createdByPolicy": False,
        "matchesAfterDryRun": True,
    }


async def test_diffs_are_cut_redacted_or_left_out():
    wanted = config_map("a", data={f"k{number}": "v" for number in range(60)})

    async def diff(record, **options):
        verdict = await judge(policy(template(wanted, recordDiff=record)), config_map("a"), **options)
        return related(verdict)["default/a"]["properties"].get("diff")

    assert [await diff(record) for record in ("", "None", "Log")] == [REDACTED, None, None]
    cut, full = await diff("InStatus"), await diff("InStatus", full_diffs=True)
    pieces = full.split("\n")
    assert cut.split("\n") == [f"# Truncated: showing 50/{len(pieces)} diff lines:", *pieces[:53]]
    assert "+  k9: v\n+  k10: v\n" in full


@pytest.mark.parametrize(
    ("custom", "expected"),
    [
        ("{{ .Policy.metadata.name | upper }}", "NonCompliant; TEST"),
        ("{{ .DefaultMessage }}!", "NonCompliant; violation - pods [a] not found in namespace default!"),
        ("{{ range .Policy.status.relatedObjects }}{{ .object.kind }}{{ end }}", "NonCompliant; Pod"),
        ("{{ lookup }}", "default (failure processing the custom message: failed to parse custom template: "),
        ("{{ .Nothing }}", "default (failure processing the custom message: failed to execute: "),
        ('{{ repeat 5000 "é" }}', "éé...[truncated]"),
    ],
)
async def test_custom_messages(custom, expected):
    verdict = await judge(policy(template(pod()), customMessage={"noncompliant": custom, "compliant": "no"}))
    assert expected in verdict.messages[0]
    assert len(verdict.messages[0].encode()) <= 4096
    assert verdict.status["history"][0]["message"] == verdict.messages[0]
    assert (
        verdict.status["compliancyDetails"][0]["conditions"][0]["message"]
        == "pods [a] not found in namespace default"
    )


async def test_more_object_templates_than_a_status_can_hold_are_refused():
    text = await message(policy(*[template(pod())] * 3), max_templates=2)
    assert text.endswith("Policy has 3 object templates, and a status can hold 2: split it")

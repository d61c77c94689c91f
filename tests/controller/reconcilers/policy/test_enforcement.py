"""Enforcement against a real API server, with its defaults and normalised values."""

import copy

import pytest

from quiesce.controller import Object
from quiesce.controller.reconcilers.policy import check
from quiesce.controller.reconcilers.policy.diff import REDACTED
from quiesce.controller.testing import eventually
from quiesce.metrics import definitions as metrics
from tests.controller.reconcilers.policy.support import manifest, template

RBAC = "rbac.authorization.k8s.io/v1"


def deployment(namespace, *containers, name="web", selector="web", **pod):
    spec = {
        "selector": {"matchLabels": {"app": selector}},
        "template": {
            "metadata": {"labels": {"app": selector}},
            "spec": {"containers": list(containers), **pod},
        },
    }
    return manifest("Deployment", name, namespace, api="apps/v1", spec=spec)


def pod_spec(obj):
    return obj["spec"]["template"]["spec"]


def workload(namespace):
    app = {
        "name": "app",
        "image": "app:1",
        "args": ["--level", "1"],
        "ports": [{"containerPort": 80, "hostPort": 0}, {"containerPort": 443}],
        "env": [{"name": "EMPTY", "value": ""}],
        "resources": {"limits": {"cpu": 0.5, "memory": "1024Mi"}},
        "volumeMounts": [],
    }
    tolerations = [{"key": "a", "operator": "Equal", "value": ""}, {"key": "b", "operator": "Exists"}]
    rules = [
        {"apiGroups": [""], "resources": ["pods", "services"], "verbs": ["get", "list"], "resourceNames": []},
        {"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["watch"]},
    ]
    ports = [{"name": "http", "port": 80}, {"name": "https", "port": 443, "targetPort": "tls"}]
    return [
        deployment(
            namespace, app, {"name": "sidecar", "image": "s:1"}, tolerations=tolerations, hostNetwork=False
        ),
        manifest("Role", "reader", namespace, api=RBAC, rules=rules),
        manifest("Secret", "login", namespace, stringData={"password": "hunter22"}),
        manifest(
            "Service", "web", namespace, spec={"type": "NodePort", "selector": {"app": "web"}, "ports": ports}
        ),
        manifest("ServiceAccount", "robot", namespace),
    ]


def reversed_lists(value):
    if isinstance(value, dict):
        return {key: reversed_lists(item) for key, item in value.items()}
    return [reversed_lists(item) for item in reversed(value)] if isinstance(value, list) else value


def object_writes(stage, mark):
    writes = stage.cluster.audit.writes(mark)
    ours = ("configurationpolicies", "events")
    return [
        (each.verb, each.resource) for each in writes if not (each.dry_run or each.resource.startswith(ours))
    ]


@pytest.mark.parametrize("compliance", ["musthave", "mustonlyhave"])
async def test_creates_repairs_and_goes_quiet_whatever_the_order(stage, compliance):
    objects = workload(stage.namespace)
    web, role, secret, service, account = objects
    async with stage.running():
        await stage.enforce(*(template(obj, compliance) for obj in objects))
        status = await stage.settle()
        assert status["history"][0]["message"].count("found as specified") == 5, status["history"][0]

        mark = stage.cluster.audit.mark()
        await stage.enforce(*(template(reversed_lists(obj), compliance) for obj in objects))
        await stage.client.patch(account, {"secrets": [{"name": "token"}]})
        assert (await stage.settle())["compliant"] == "Compliant"
        assert object_writes(stage, mark) == []

        drifted = await stage.get(web)
        pod_spec(drifted)["containers"][0]["image"] = "app:evil"
        await stage.client.update(drifted)
        await stage.client.patch(role, {"rules": role["rules"][:1]})
        await stage.client.patch(secret, {"stringData": {"password": "changed"}})
        await stage.client.patch(service, {"spec": {"selector": {"app": "other"}}})
        status = await stage.settle()
    assert sorted(object_writes(stage, mark)) == [
        ("update", each) for each in ("deployments", "roles", "secrets", "services")
    ]
    repaired = pod_spec(await stage.get(web))
    assert [each["image"] for each in repaired["containers"]] == ["app:1", "s:1"]
    assert (repaired["containers"][0]["args"], len(repaired["tolerations"])) == (["--level", "1"], 2)
    assert len((await stage.get(role))["rules"]) == 2
    assert (await stage.get(secret))["data"] == {"password": "aHVudGVyMjI="}
    related = {each["object"]["kind"]: each["properties"] for each in status["relatedObjects"]}
    assert "-        image: app:evil\n+        image: app:1\n" in related["Deployment"]["diff"]
    assert related["Secret"]["diff"] == REDACTED
    assert all(each["createdByPolicy"] for each in related.values())
    await stage.assert_quiet()


async def test_an_update_keeps_the_live_order_and_appends(stage):
    def containers(*names):
        return [{"name": name, "image": "i:1"} for name in names]

    live = await stage.client.create(
        deployment(stage.namespace, *containers("app"), initContainers=containers("a", "b"))
    )
    async with stage.running():
        await stage.enforce(template(deployment(stage.namespace, initContainers=containers("c", "b"))))
        await stage.says("found as specified")
    assert [each["name"] for each in pod_spec(await stage.get(live))["initContainers"]] == ["a", "b", "c"]


async def test_the_server_decides_what_an_empty_value_or_another_spelling_means(stage):
    app = {"name": "app", "image": "i:1", "securityContext": {"runAsUser": 5}}
    live = await stage.client.create(
        deployment(stage.namespace, app, volumes=[{"name": "v", "secret": {"secretName": "s"}}])
    )
    cases = {
        "Compliant": [{"hostPID": False}, {"tolerations": []}],
        "NonCompliant": [
            {"volumes": [{"name": "v", "emptyDir": {}}]},
            {"containers": [{"name": "app", "securityContext": {"allowPrivilegeEscalation": False}}]},
        ],
    }
    templates = [template(deployment(stage.namespace, **pod)) for pods in cases.values() for pod in pods]
    templates[-1]["objectDefinition"]["spec"]["template"]["spec"] = cases["NonCompliant"][-1]
    async with stage.running():
        await stage.apply(*templates)
        status = await stage.settle()
    assert [each["Compliant"] for each in status["compliancyDetails"]] == ["Compliant"] * 2 + [
        "NonCompliant"
    ] * 2
    assert (await stage.get(live)).resource_version == live.resource_version


async def test_a_status_mismatch_violates_even_after_an_update(stage):
    wanted = deployment(stage.namespace, {"name": "app", "image": "i:1"}) | {"status": {"readyReplicas": 1}}
    async with stage.running():
        await stage.enforce(template(wanted))
        status = await stage.settle()
        assert "will be verified in the next evaluation" in status["history"][1]["message"]
        assert "found but not as specified" in status["history"][0]["message"]
        ready = {"status": {"replicas": 1, "readyReplicas": 1}}
        await stage.client.patch(Object(wanted), ready, subresource="status")
        await stage.says("Compliant; notification - deployments [web] found as specified")


async def test_bad_definitions_write_nothing_and_stop_no_other_template(stage):
    labelled = await stage.client.create(stage.config_map("labelled", labels={"keep": "me"}))
    strict = await stage.client.create(stage.config_map("strict"))
    async with stage.running():
        await stage.enforce(
            template(stage.config_map("labelled", labels={"on": True}), "mustonlyhave"),
            template(stage.config_map("strict", dta={"a": "b"})),
            template(manifest("Secret", "bad", stage.namespace, stringData={"bad key!": "hunter22"})),
            template(stage.config_map("good")),
        )
        status = await stage.says("configmaps [good] found as specified")
    messages = [each["conditions"][0]["message"] for each in status["compliancyDetails"]]
    assert messages[0].startswith("invalid label, error: contains non-string value")
    assert messages[1].startswith("Error validating the object strict, the error is `")
    assert messages[2].startswith(
        f"secrets [bad] in namespace {stage.namespace} is missing, and cannot be created"
    )
    assert "hunter22" not in str(status)
    assert [await stage.get(labelled), await stage.get(strict)] == [labelled, strict]


async def test_mustnothave_deletes_by_name_and_by_selector_only_what_also_matches(stage):
    picked = {"pick": "me"}
    for name, labels, data in [
        ("named", {}, {}),
        ("bad", picked, {"k": "v"}),
        ("innocent", picked, {}),
        ("other", {}, {"k": "v"}),
    ]:
        await stage.client.create(stage.config_map(name, labels=labels, data=data))
    forbidden = stage.config_map(data={"k": "v"})
    async with stage.running():
        await stage.enforce(
            template(stage.config_map("named", data={"never": "compared"}), "mustnothave"),
            template(forbidden, "mustnothave", objectSelector={"matchLabels": picked}),
            template(forbidden, "mustnothave"),
        )
        status = await stage.settle()
    assert await stage.names() == ["innocent", "other"]
    assert [
        each["conditions"][0]["message"].split(" in namespace")[0] for each in status["compliancyDetails"]
    ] == [
        "configmaps [named] missing as expected",
        "configmaps missing as expected",
        "configmaps [other] found",
    ]
    await stage.assert_quiet()


async def test_an_immutable_field_needs_recreate_option_which_keeps_created_by_policy(stage):
    app = {"name": "app", "image": "i:1"}
    old = await stage.client.create(deployment(stage.namespace, app))
    wanted = deployment(stage.namespace, app, selector="new")
    broken = copy.deepcopy(wanted)
    pod_spec(broken)["restartPolicy"] = "Sometimes"
    async with stage.running():
        await stage.enforce(template(wanted), prune="DeleteIfCreated")
        await stage.says("cannot be updated, likely due to immutable fields not matching")
        await stage.enforce(template(broken, recreateOption="IfRequired"), prune="DeleteIfCreated")
        await stage.says("failed to recreate with the error")
        assert (await stage.get(old)).uid == old.uid

        await stage.enforce(template(wanted, recreateOption="IfRequired"), prune="DeleteIfCreated")
        await stage.says("found as specified")
        new, properties = await stage.get(old), (await stage.related())["web"]["properties"]
        assert (properties["createdByPolicy"], properties["uid"]) == (False, new.uid)
        assert new.uid != old.uid
        await stage.delete_policy()
        assert not await stage.settle()
    assert await stage.get(old)


async def test_a_recreation_that_has_to_wait_still_keeps_created_by_policy(stage, monkeypatch):
    monkeypatch.setattr(check, "RECREATE_PAUSE", 0.01)
    held = stage.config_map("a", data={"old": "1"})
    held["metadata"]["finalizers"] = ["example.com/hold"]
    await stage.client.create(held)
    await stage.enforce(template(stage.config_map("a", data={"new": "1"}), recreateOption="Always"))
    async with stage.running():
        await stage.says("timed out waiting for the object to delete during recreate")
    await stage.client.patch(held, {"metadata": {"finalizers": None}})
    async with stage.running():
        await stage.says("found as specified")
    assert (await stage.get(held))["data"] == {"new": "1"}
    assert (await stage.related())["a"]["properties"]["createdByPolicy"] is False


async def test_a_conflict_renders_the_template_again_on_the_new_object(stage):
    live = await stage.client.create(stage.config_map("a", data={"first": "1"}))
    proxy = await stage.cluster.proxy()

    async def interfere(request):
        await stage.client.patch(live, {"data": {"second": "2"}})
        return await proxy.forward(request)

    proxy.intercept(interfere, "PUT", "configmaps/a", times=1)
    wanted = stage.config_map("a", data='{{ set .Object.data "ours" "3" | toJSON | toLiteral }}')
    async with stage.running(kubeconfig=proxy.kubeconfig):
        await stage.enforce(template(wanted, "mustonlyhave"))
        await stage.says("found as specified")
    assert (await stage.get(live))["data"] == {"first": "1", "second": "2", "ours": "3"}


async def test_a_policy_that_can_never_settle_is_slowed_down_and_starves_no_other(stage):
    mark = stage.cluster.audit.mark()
    async with stage.running(workers=1):
        await stage.enforce(template(stage.config_map("restless", data={"k": "{{ randAlpha 20 }}"})))
        await stage.enforce(template(stage.config_map("calm")), name="other")
        await eventually(lambda: stage.get(stage.config_map("calm")))
        await eventually(lambda: stage.manager.registry.total(metrics.SLOWED_KEYS) == 1)
    writes = stage.cluster.audit.writes(mark)
    assert len([write for write in writes if write.name == "restless" and not write.dry_run]) < 50

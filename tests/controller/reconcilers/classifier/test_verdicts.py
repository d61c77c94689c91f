"""Classifiers, judged on managed clusters."""

import time

import anyio.to_thread
import yaml

from quiesce.controller import Kind, Secret, ServiceAccount, read_manifests
from quiesce.controller.demo.classifier import CapiCluster, stand_in_crd
from quiesce.controller.reconcilers.classifier import evaluation, metrics
from quiesce.controller.testing import Cluster, ControlPlane, eventually
from tests.controller.reconcilers.classifier.fleet import CONTROLLERS, Fleet, Report, let_read_config_maps

ON = {"feature": "on"}


def report_on(cluster, classifier, name="by-hand", **spec):
    subject = {"clusterNamespace": cluster.namespace, "clusterName": cluster.name, "clusterType": "Sveltos"}
    return Report.new(
        name, cluster.namespace, spec={"classifierName": classifier, "match": True} | subject | spec
    )


async def reader_account(cluster, name):
    """A kubeconfig that may read ConfigMaps for as long as the account that is returned with it exists."""
    account = await cluster.client.create(ServiceAccount.new(name, cluster.namespace))
    await let_read_config_maps(cluster, name)
    return await cluster.kubeconfig_of(name), account


async def test_it_follows_a_second_control_plane_through_a_restart_and_a_new_credential(fleet, cluster):
    with ControlPlane() as plane:
        async with Cluster.on(plane) as managed, fleet.run():
            inside = Fleet(managed)
            kubeconfig, account = await reader_account(managed, "first")
            target = await fleet.add("edge", kubeconfig=kubeconfig)
            classifier = await fleet.classifier("c", ON, inside.select("g"), version=("GreaterThan", "1.29"))
            entry = await inside.entry("g")
            await fleet.expect(target, ON)
            await managed.client.delete(entry)
            await fleet.expect(target, {})
            await inside.entry("g")
            await fleet.expect(target, ON)

            mark = await fleet.mark()
            await managed.client.delete(
                account
            )  # An open watch outlives its token, so this bites after the restart.
            plane.processes["kube-apiserver"].kill()
            report = await fleet.expect_failure(classifier, "cannot reach the API server", target)
            assert (report["spec"]["match"], report["status"]["deploymentStatus"]) == (True, "Failed")
            await anyio.to_thread.run_sync(plane.start_apiserver)
            await fleet.expect_failure(classifier, "rejects the credentials", target)
            kubeconfig, _ = await reader_account(managed, "second")
            await fleet.set_kubeconfig("edge-sveltos-kubeconfig", kubeconfig)
            report = await fleet.expect_failure(classifier, "", target)
            assert report["status"]["deploymentStatus"] == "Provisioned"
            assert await fleet.label_writes(mark) == []

            await managed.client.delete(entry)
            await fleet.expect(target, {})
            await anyio.to_thread.run_sync(plane.start_apiserver)
            await inside.entry("g")
            await fleet.expect(target, ON)


async def test_every_selector_must_find_an_object_unless_a_script_decides(fleet, cluster):
    target = await fleet.add("a", CapiCluster)
    both = fleet.select("x"), fleet.select("y")
    fewer_than_two = "function evaluate() return {matching = #resources < 2} end"
    async with fleet.run() as manager:
        classifier = await fleet.classifier("both", {"both": ""}, *both)
        await fleet.classifier("few", {"few": ""}, *both, lua=fewer_than_two)
        await fleet.expect(target, {"few": ""})
        await fleet.entry("x")
        await cluster.converged(manager)
        report = await fleet.report(classifier, target)
        assert (report.name, report["spec"]["match"]) == ("capi--both--a", False)
        entry = await fleet.entry("y")
        await fleet.expect(target, {"both": ""})
        await cluster.converged(manager)
        assert manager.registry.total(metrics.MATCHES, classifier_name="both") == 1
        await fleet.client.delete(entry)
        await fleet.expect(target, {"few": ""})
    await cluster.assert_quiet(*CONTROLLERS)
    assert (await fleet.report(classifier, target))["status"].keys() == {"deploymentStatus", "hash"}


async def test_one_event_hands_a_key_to_another_classifier_in_one_write(fleet, cluster):
    target, entry = await fleet.add("a"), await fleet.entry("old")
    async with fleet.run():
        await fleet.classifier("a-old", {"version": "old"}, fleet.select("old"))
        await fleet.classifier("b-new", {"version": "new"}, fleet.select("new"))
        await fleet.expect(target, {"version": "old"})
        mark = await fleet.mark()
        await fleet.client.patch(entry, {"metadata": {"labels": {"group": "new"}}})
        await fleet.expect(target, {"version": "new"})
        assert len(await fleet.label_writes(mark)) == 1


async def test_new_labels_never_follow_a_verdict_on_old_criteria(fleet, cluster):
    target = await fleet.add("a")
    async with fleet.run():
        await fleet.classifier("c", {"v": "old"}, version=("GreaterThan", "1.0"))
        await fleet.expect(target, {"v": "old"})
        mark = await fleet.mark()
        await fleet.classifier("c", {"v": "new"}, version=("GreaterThan", "99"))
        await fleet.expect(target, {})
        assert len(await fleet.label_writes(mark)) == 1


async def test_only_a_vanished_clusters_own_reports_go_also_after_downtime(fleet, cluster):
    other = await cluster.new_namespace()
    gone_now, gone_later = await fleet.add("prod"), await fleet.add("later")
    namesakes = [await fleet.add("prod", namespace=other), await fleet.add("prod", CapiCluster)]
    agents_copy = await fleet.client.create(report_on(gone_now, "c", clusterNamespace=""))
    await fleet.classifier("c", ON)
    async with fleet.run(namespaces=[fleet.namespace, other]) as manager:
        for each in (gone_now, gone_later, *namesakes):
            await fleet.expect(each, ON)
        mark = await fleet.mark()
        await fleet.client.delete(gone_now)
        await cluster.converged(manager)
    await fleet.client.delete(gone_later)
    async with fleet.run(namespaces=[fleet.namespace, other]) as manager:
        await cluster.converged(manager)
    deleted = [(w.namespace, w.name) for w in cluster.audit.writes(mark) if w.verb == "delete"]
    assert deleted == [(fleet.namespace, "sveltos--c--prod"), (fleet.namespace, "sveltos--c--later")]
    assert await fleet.live(agents_copy) == agents_copy


async def test_a_cluster_being_deleted_loses_its_reports_and_keeps_its_labels(fleet, cluster):
    target = await fleet.add("a", metadata={"finalizers": ["example.com/hold"]})
    await fleet.classifier("c", ON)
    async with fleet.run() as manager:
        await fleet.expect(target, ON)
        await fleet.client.delete(target)
        await cluster.converged(manager)
    assert not await fleet.reports()
    await fleet.expect(target, ON)


async def test_a_paused_cluster_is_not_contacted_and_keeps_its_verdict(fleet, cluster):
    proxy = await cluster.proxy()
    target, entry = await fleet.add("a", kubeconfig=proxy.kubeconfig), await fleet.entry("g")
    async with fleet.run():
        classifier = await fleet.classifier("c", ON, fleet.select("g"))
        await fleet.expect(target, ON)
        await fleet.client.patch(target, {"spec": {"paused": True}})
        report = await fleet.expect_failure(classifier, "the cluster is paused", target)
        assert report["status"]["deploymentStatus"] == "Provisioning"
        await fleet.client.delete(entry)
        await fleet.classifier("c", {"feature": "edited"}, fleet.select("g"))
        await fleet.expect(target, {"feature": "edited"})
    proxy.requests.clear()
    await cluster.assert_quiet(*CONTROLLERS)
    assert proxy.requests == []
    async with fleet.run():
        await fleet.client.patch(target, {"spec": {"paused": False}})
        await fleet.expect(target, {})


async def test_a_paused_classifier_goes_on_as_it_was_and_holds_back_its_edit(fleet):
    target = await fleet.add("a")
    async with fleet.run():
        classifier = await fleet.classifier("c", ON, fleet.select("g"))
        await eventually(lambda: fleet.report(classifier, target))
        await fleet.client.patch(classifier, {"metadata": {"annotations": {"cluster.x-k8s.io/paused": ""}}})
        await fleet.entry("g")
        await fleet.expect(target, ON)
        await fleet.classifier("c", ON, fleet.select("other"))
        await fleet.expect_failure(classifier, "the Classifier is paused", target)
        await fleet.expect(target, ON)
        await fleet.client.patch(classifier, {"metadata": {"annotations": None}})
        await fleet.expect(target, {})


async def test_either_sign_of_readiness_counts_and_onboarding_is_honoured(fleet):
    marked = {"annotations": {"onboard": ""}}
    condition = {"conditions": [{"type": "ControlPlaneInitialized", "status": "True"}]}
    flag = {"initialization": {"controlPlaneInitialized": True}}
    outsider = await fleet.add("outsider", CapiCluster)
    async with fleet.run(flags={"capi-onboard-annotation": "onboard"}):
        classifier = await fleet.classifier("c", ON)
        for name, status in ("a", condition), ("b", flag):
            target = await fleet.add(name, CapiCluster, metadata=marked, status={})
            report = await fleet.expect_failure(classifier, "the cluster is not ready", target)
            assert report["spec"]["match"] is False
            await fleet.client.patch(target, {"status": status})
            await fleet.expect(target, ON)
        assert ("c", "outsider") not in await fleet.reports()
        await fleet.client.patch(outsider, {"metadata": marked})
        await fleet.expect(outsider, ON)


async def test_a_pull_mode_cluster_is_labelled_by_the_report_that_it_sends(fleet, cluster):
    target = await fleet.add("a", spec={"pullMode": True})
    victim = await fleet.add("a", namespace=await cluster.new_namespace(), spec={"pullMode": True})
    await fleet.classifier("c", ON, fleet.select("nothing-has-this"))
    mark = await fleet.mark()
    async with fleet.run(namespaces=[fleet.namespace, victim.namespace]):
        await fleet.client.create(report_on(target, "c", "forged", clusterNamespace=victim.namespace))
        report = await fleet.client.create(report_on(target, "c"))
        await fleet.expect(target, ON)
        await fleet.client.patch(report, {"spec": {"match": False}})
        await fleet.expect(target, {})
    assert {write.namespace for write in await fleet.label_writes(mark)} == {fleet.namespace}
    assert not [write for write in cluster.audit.writes(mark) if write.resource == "classifierreports"]


async def test_a_silent_cluster_delays_no_other_and_blocks_no_deletion(fleet, cluster):
    proxy = await cluster.proxy()
    silent, sound = await fleet.add("a", kubeconfig=proxy.kubeconfig), await fleet.add("b")
    entry = await fleet.entry("g")
    classifier = await fleet.classifier("c", ON, fleet.select("g"))
    async with fleet.run():
        await fleet.expect(silent, ON)
    hung = proxy.hang()
    async with fleet.run(workers=1):
        await eventually(lambda: hung.hits)
        await fleet.client.delete(entry)
        await fleet.expect(sound, {})
        await fleet.expect(silent, ON)
        await fleet.delete(classifier)
        await fleet.expect(silent, {})


async def test_a_kind_that_is_not_installed_has_no_objects_until_it_is(fleet, cluster):
    widget = Kind("example.com/v1", "Widget")
    target = await fleet.add("a")
    async with fleet.run():
        classifier = await fleet.classifier(
            "c", ON, {"group": "example.com", "version": "v1", "kind": "Widget"}
        )
        report = await eventually(lambda: fleet.report(classifier, target))
        assert (report["spec"]["match"], "quiesce.dev/failure" in report.annotations) == (False, False)
        await cluster.install(stand_in_crd(widget))
        await fleet.client.create(widget.new("w", fleet.namespace))
        await fleet.expect(target, ON)


async def test_a_gateway_that_answers_404_to_everything_unlabels_nothing(fleet, cluster):
    proxy = await cluster.proxy()
    target = await fleet.add("a", kubeconfig=proxy.kubeconfig)
    await fleet.entry("g")
    classifier = await fleet.classifier("c", ON, fleet.select("g"))
    async with fleet.run():
        await fleet.expect(target, ON)
        mark = await fleet.mark()
        proxy.fail(404)
        await proxy.end_watches()
        await fleet.expect_failure(classifier, "ConfigMap", target)
    async with fleet.run():
        await fleet.expect_failure(classifier, "404", target)
    assert await fleet.label_writes(mark) == []


async def test_the_kubeconfig_comes_from_a_fixed_key(fleet):
    await fleet.entry("g")
    capi = await fleet.add("a", CapiCluster)
    unnamed = await fleet.add("b")
    named = await fleet.add("c", spec={"kubeconfigName": "custom", "kubeconfigKeyName": "re-kubeconfig"})
    for name in ("a-kubeconfig", "b-sveltos-kubeconfig"):
        await fleet.client.patch(
            Secret.new(name, fleet.namespace), {"stringData": {"aaa": "junk", "zzz": "junk"}}
        )
    async with fleet.run():
        classifier = await fleet.classifier("c", ON, fleet.select("g"))
        await fleet.expect(capi, ON)
        await fleet.expect(unnamed, ON)
        await fleet.expect_failure(classifier, "Secret custom does not exist", named)
        await fleet.set_kubeconfig("custom")
        await fleet.expect_failure(classifier, "has no key 're-kubeconfig'", named)
        await fleet.set_kubeconfig("custom", key="re-kubeconfig")
        await fleet.expect(named, ON)


async def test_a_kubeconfig_saved_on_windows_works(fleet, cluster, tmp_path):
    (config,) = read_manifests(cluster.control_plane.kubeconfig_for("other"))
    saved = tmp_path / "kubeconfig"
    saved.write_text(f"# exported\n---\n{yaml.safe_dump(dict(config))}", encoding="utf-8-sig", newline="\r\n")
    await fleet.entry("g")
    await fleet.classifier("c", ON, fleet.select("g"))
    async with fleet.run():
        await fleet.expect(await fleet.add("a", kubeconfig=saved), ON)


async def test_a_kubeconfig_may_run_no_program_and_read_no_file(fleet, cluster, tmp_path):
    ran, token = tmp_path / "ran", tmp_path / "token"
    token.write_text(cluster.control_plane.tokens["other"])
    users = {
        "exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "touch", "args": [str(ran)]},
        "auth-provider": {"name": "oidc", "config": {}},
        "tokenFile": str(token),
        "client-key": str(token),
    }
    await fleet.entry("g")
    async with fleet.run():
        classifier = await fleet.classifier("c", ON, fleet.select("g"))
        for field, value in users.items():
            target = await fleet.add(
                field.lower(), kubeconfig=cluster.control_plane.kubeconfig_for({field: value})
            )
            await fleet.expect_failure(classifier, f"sets '{field}', which is refused", target)
        target = await fleet.add("cloud", spec={"workloadIdentity": {"provider": "AWS"}})
        await fleet.expect_failure(classifier, "workload identity is not supported", target)
    assert not ran.exists()


async def test_a_bad_version_or_script_fails_only_its_own_classifier(fleet):
    target = await fleet.add("a")
    await fleet.entry("g")
    async with fleet.run():
        version = await fleet.classifier("version", {"version": ""}, version=("GreaterThan", "1.0"))
        script = await fleet.classifier("script", {"script": ""}, fleet.select("g"))
        await fleet.expect(target, {"version": "", "script": ""})
        await fleet.classifier("version", {"version": ""}, version=("Equal", "latest"))
        await fleet.classifier(
            "script", {"script": ""}, fleet.select("g", evaluate="function evaluate() error('x') end")
        )
        await fleet.expect_failure(version, "version constraint 1: 'latest' is not a version", target)
        await fleet.expect_failure(script, "script:1: x", target)
        await fleet.classifier("sound", ON)
        await fleet.expect(target, {"version": "", "script": "", **ON})


async def test_a_script_that_reads_the_clock_runs_again_unprompted(fleet, monkeypatch):
    monkeypatch.setattr(evaluation, "CLOCK_INTERVAL", 0.1)
    target = await fleet.add("a")
    await fleet.entry("g")
    async with fleet.run():
        await fleet.classifier(
            "warm", {"warm": ""}, fleet.select("g"), lua="function evaluate() return {matching=true} end"
        )
        await fleet.expect(target, {"warm": ""})
        lua = f"function evaluate() return {{matching = os.time() > {time.time() + 1}}} end"
        await fleet.classifier("c", ON, fleet.select("g", evaluate=lua))
        await fleet.expect(target, {"warm": "", **ON})


async def test_the_status_of_an_older_release_moves_into_reports(fleet):
    target = await fleet.add("a", metadata={"labels": {"dropped": "1", **ON}})
    classifier = await fleet.classifier("c", ON)
    references = [
        {"kind": "SveltosCluster", "namespace": fleet.namespace, "name": n} for n in ("a", "vanished")
    ]
    status = {
        "machingClusterStatuses": [
            {"clusterRef": r, "managedLabels": ["feature", "dropped"]} for r in references
        ],
        "clusterInfo": [{"cluster": references[0], "hash": "AA=="}],
    }
    await fleet.client.patch(classifier, {"status": status}, subresource="status")
    async with fleet.run():
        await fleet.expect(target, ON)
    assert not (await fleet.live(classifier)).get("status")
    assert (await fleet.reports()).keys() == {("c", "a")}

"""ManagementClusterClassifiers, and the ownership of labels, on a real API server."""

from aiohttp import web

from quiesce.controller import Kind, Secret
from quiesce.controller.demo.classifier import REGISTRY_LUA, CapiCluster, stand_in_crd
from quiesce.controller.reconcilers.classifier import metrics
from quiesce.controller.reconcilers.classifier.reports import WITHDRAWN
from quiesce.controller.testing import eventually
from tests.controller.reconcilers.classifier.fleet import CONTROLLERS, MccReport, Report

ENV = {"env": "prod"}


def naming(*entries):
    return f"function evaluate() return {{{', '.join(entries)}}} end"


def lua_entry(namespace, name, kind="SveltosCluster"):
    return f"{{namespace='{namespace}', name='{name}', kind='{kind}'}}"


async def test_it_labels_both_kinds_of_cluster_and_then_goes_quiet(fleet, cluster):
    sveltos = await fleet.add("prod-eu1", metadata={"labels": {"team": "a"}}, spec={"paused": True})
    capi = await fleet.add("prod-eu1", CapiCluster, status={})
    await fleet.entry("tag-production-clust", "prod-eu1", "cLuStEr")
    entry = await fleet.entry("tag-production-clust", "prod-eu1")
    await fleet.mcc("tag-production-clusters", ENV)
    async with fleet.run() as manager:
        await fleet.expect(capi, ENV)
        await fleet.expect(sveltos, {"team": "a", **ENV})
        await cluster.converged(manager)
        assert manager.registry.total(metrics.MANAGEMENT_MATCHES) == 2

        await fleet.client.delete(entry)
        await fleet.expect(sveltos, {"team": "a"})
        await cluster.converged(manager)
    (report,) = await fleet.client.list(MccReport, fleet.namespace)
    assert report.name == "8c66adb00cce5c6ab373b22b22fd69e6"
    assert report["status"] == {"managedLabels": ["env"]}
    assert report.labels == {
        "projectsveltos.io/managementclusterclassifier-name": "tag-production-clusters",
        "classifier.projectsveltos.io/cluster-name": "prod-eu1",
        "classifier.projectsveltos.io/cluster-type": "capi",
    }
    await cluster.assert_quiet(*CONTROLLERS)


async def test_filters_rules_and_scripts_each_narrow_the_selection(fleet):
    clusters = {name: await fleet.add(name) for name in "abc"}
    for name in clusters:
        entry = await fleet.entry("all", name)
        extra = {"a": {"zone": "x"}, "b": {"zone": "y"}, "c": {}}[name]
        await fleet.client.patch(entry, {"metadata": {"labels": extra, "finalizers": ["example.com/hold"]}})
    lua = "function evaluate() return {matching = obj.data.cluster == 'c'} end"
    narrowings = {
        "equal": {"labelFilters": [{"key": "zone", "operation": "Equal", "value": "x"}]},
        "different": {"labelFilters": [{"key": "zone", "operation": "Different", "value": "x"}]},
        "has": {"labelFilters": [{"key": "zone", "operation": "Has"}]},
        "lacks": {"labelFilters": [{"key": "zone", "operation": "DoesNotHave"}]},
        "named": {"name": "all-b-sveltoscluster"},
        "either": {
            "evaluateCEL": [{"name": "x", "rule": "resource.metadata.labels.zone == 'x'"}],
            "evaluate": lua,
        },
        "deleting": {"name": "all-c-sveltoscluster", "includeDeletingResources": True},
    }
    for name, narrowing in narrowings.items():
        await fleet.mcc(name, {name: ""}, fleet.select("all", **narrowing))
    async with fleet.run():
        await fleet.expect(clusters["a"], dict.fromkeys(["equal", "has", "either"], ""))
        await fleet.expect(clusters["b"], dict.fromkeys(["different", "has", "named"], ""))
        await fleet.expect(clusters["c"], dict.fromkeys(["different", "lacks", "either", "deleting"], ""))
        await fleet.client.delete(entry)
        await fleet.expect(clusters["c"], {"deleting": ""})


async def test_an_event_for_one_object_tests_only_that_object(fleet, cluster):
    target = await fleet.add("a")
    entries = [await fleet.entry("g", name) for name in "abcdef"]
    selector = fleet.select("g", evaluate="function evaluate() return {matching = obj.data.on ~= nil} end")
    await fleet.mcc("m", ENV, selector)
    await fleet.classifier("c", {"c": ""}, selector)
    async with fleet.run() as manager:
        await fleet.client.patch(entries[0], {"data": {"on": ""}})
        await fleet.expect(target, {"c": "", **ENV})
        before = manager.registry.total(metrics.SCRIPT_RUNS, input="object")
        await fleet.client.patch(entries[0], {"data": {"on": None}})
        await fleet.expect(target, {})
        await cluster.converged(manager)
        assert manager.registry.total(metrics.SCRIPT_RUNS, input="object") == before + 2  # One for each kind.


async def test_edited_labels_are_rewritten_and_dropped_keys_removed(fleet):
    target = await fleet.add("a")
    await fleet.entry("m", "a")
    async with fleet.run():
        await fleet.mcc("m", {"env": "dev", "old": "1"})
        await fleet.classifier("c", {"first": "1"})
        await fleet.expect(target, {"env": "dev", "old": "1", "first": "1"})
        await fleet.mcc("m", {"env": "prod", "new": "1"})
        await fleet.classifier("c", {"second": "1"})
        await fleet.expect(target, {"env": "prod", "new": "1", "second": "1"})


async def test_the_line_of_claimants_survives_a_restart_and_moves_up_in_one_write(fleet, cluster):
    target = await fleet.add("a")
    # The oldest, and so the most senior, is the last to claim. Two claimants share a name.
    last = await fleet.mcc("early", {"env": "last"})
    async with fleet.run() as manager:
        await fleet.entry("x", "a")
        first = await fleet.mcc("x", {"env": "first"})
        await fleet.expect(target, {"env": "first"})
        second = await fleet.classifier("x", {"env": "second", "own": "1"})
        await fleet.expect(target, {"env": "first", "own": "1"})
        await fleet.entry("early", "a")
        await fleet.expect_failure(last, f"label 'env' on SveltosCluster {target.key} is managed by mgmt:x")
        await cluster.converged(manager)
        assert (
            manager.registry.total(metrics.CONFLICTS)
            == manager.registry.total(metrics.MANAGEMENT_CONFLICTS)
            == 1
        )
    status = (await fleet.report(second, target))["status"]
    assert (status["managedLabels"], [each["key"] for each in status["unmanagedLabels"]]) == (
        ["own"],
        ["env"],
    )

    mark = await fleet.mark()
    async with fleet.run() as manager:
        await cluster.converged(manager)
        assert cluster.audit.writes(mark) == []
        for leaving, left in (first, {"env": "second", "own": "1"}), (second, {"env": "last"}), (last, {}):
            mark = await fleet.mark()
            await fleet.delete(leaving)
            assert (await fleet.live(target)).labels == left
            assert len(await fleet.label_writes(mark)) == 1
    assert not await fleet.reports(Report) and not await fleet.reports(MccReport)


async def test_a_label_patch_that_comes_after_its_claim_has_gone_cannot_land(fleet, cluster):
    target, entry = await fleet.add("a"), await fleet.entry("m", "a")
    await fleet.mcc("m", ENV)
    proxy, held = await cluster.proxy(), []

    async def hold(request):
        held.append(await proxy.capture(request))
        return web.Response(status=504)

    proxy.intercept(hold, "PATCH", "/sveltosclusters/")
    async with fleet.run(kubeconfig=proxy.kubeconfig):
        await eventually(lambda: held)
    await fleet.client.delete(entry)
    # The successor cannot write the label first: it starts with the claim withdrawn.
    (report,) = (await fleet.reports(MccReport)).values()
    await fleet.client.patch(report, {"metadata": {"annotations": {WITHDRAWN: "true"}}})
    async with fleet.run() as manager:
        await cluster.converged(manager)
    assert not await fleet.reports(MccReport)
    async with await held[0]() as reply:
        assert reply.status == 409
    after = await fleet.live(target)
    assert (after.labels, after.annotations) == ({}, {})


async def test_it_follows_clusters_that_come_late_and_labels_edited_by_hand(fleet, cluster):
    later = f"{fleet.namespace}-later"
    async with fleet.run(namespaces=()) as manager:
        mcc = await fleet.mcc(
            "m", ENV, lua=naming(lua_entry(later, "a"), lua_entry(fleet.namespace, "never"))
        )
        await eventually(lambda: fleet.reports(MccReport))
        await cluster.converged(manager)
        await fleet.expect_failure(mcc, "")
        target = await fleet.add("a", namespace=await cluster.new_namespace(later))
        await fleet.expect(target, ENV)
        for edit in ("dev", None):
            await fleet.client.patch(target, {"metadata": {"labels": {"env": edit}}})
            await fleet.expect(target, ENV)
        await fleet.delete(mcc)
    assert not await fleet.reports(MccReport)


async def test_a_refused_label_is_shown_and_retried_and_holds_up_no_other(fleet, cluster):
    admission = "admissionregistration.k8s.io/v1"
    rule = {
        "apiGroups": ["*"],
        "apiVersions": ["*"],
        "operations": ["UPDATE"],
        "resources": ["sveltosclusters"],
    }
    check = {
        "expression": "!has(object.metadata.labels) || !('env' in object.metadata.labels)",
        "message": "no env",
    }
    policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": [check]}
    await fleet.client.create(Kind(admission, "ValidatingAdmissionPolicy").new("no-env", spec=policy))
    binding = Kind(admission, "ValidatingAdmissionPolicyBinding").new(
        "no-env", spec={"policyName": "no-env", "validationActions": ["Deny"]}
    )
    await fleet.client.create(binding)
    target = await fleet.add("a")

    async def enforced():
        trial = ["label", "sveltoscluster", "a", "-n", fleet.namespace, "env=x", "--dry-run=server"]
        return (await cluster.kubectl(*trial, check=False)).returncode

    await eventually(enforced)
    await fleet.entry("m", "a")
    async with fleet.run() as manager:
        mcc = await fleet.mcc("m", {"env": "prod", "fine": "1", "bad": "not valid!"})
        await fleet.expect_failure(mcc, "no env")
        await fleet.expect_failure(mcc, "'not valid!' is not a valid label value")
        await fleet.expect(target, {"fine": "1"})
        assert (await fleet.report(mcc, target))["status"]["managedLabels"] == ["fine"]
        await fleet.client.delete(binding)
        await fleet.expect(target, {"fine": "1", **ENV})
        await cluster.converged(manager)  # A new manager would seem idle while its script worker starts.
    await cluster.assert_quiet(*CONTROLLERS)


async def test_no_error_reads_as_no_match(fleet, cluster):
    target = await fleet.add("a")
    await fleet.entry("m", "a")
    plain, here = fleet.select("m"), fleet.namespace
    faults = {
        "does not compile": (plain | {"evaluateCEL": [{"name": "r", "rule": "resource.("}]}, REGISTRY_LUA),
        f"on ConfigMap {here}/m-a-sveltoscluster: script:1: attempt to index": (
            plain | {"evaluate": "function evaluate() return obj.spec.x end"},
            REGISTRY_LUA,
        ),
        "must return a list": (plain, f"function evaluate() return {lua_entry(here, 'a')} end"),
        "evaluate returned nil": (plain, "function evaluate() end"),
        "script:1:": (plain, "function ("),
        "defines no function evaluate": (plain, ""),
        "has no valid kind": (plain, naming(lua_entry(here, "a", "Clustre"))),
        "entry 1 has no valid namespace": (plain, naming("'a'")),
        "Widget": (plain | {"group": "example.com", "kind": "Widget"}, REGISTRY_LUA),
        "selector 1: 'a b' is not a valid label value": (fleet.select("a b"), REGISTRY_LUA),
    }
    async with fleet.run() as manager:
        mcc = await fleet.mcc("m", ENV)
        await fleet.expect(target, ENV)
        mark = await fleet.mark()
        for message, (selector, lua) in faults.items():
            await fleet.mcc("m", {"env": "edited"}, selector, lua=lua)
            await fleet.expect_failure(mcc, message)
        await fleet.mcc("m", ENV)
        await fleet.expect_failure(mcc, "")
        await cluster.converged(manager)
    assert {write.resource for write in cluster.audit.writes(mark)} == {"managementclusterclassifiers/status"}


async def test_a_bad_entry_holds_only_the_clusters_that_it_could_mean(fleet):
    a, b, c = [await fleet.add(name) for name in "abc"]
    here = fleet.namespace
    async with fleet.run():
        await fleet.mcc(
            "m", ENV, lua=naming(lua_entry(here, "a"), lua_entry(here, "b"), lua_entry(here, "b"))
        )
        await fleet.expect(a, ENV)
        await fleet.expect(b, ENV)
        mcc = await fleet.mcc(
            "m",
            ENV,
            lua=naming(lua_entry(here, "a", "Typo"), lua_entry(here, "c"), lua_entry("default", "d")),
        )
        await fleet.expect(c, ENV)
        await fleet.expect(b, {})
        await fleet.expect(a, ENV)
        await fleet.expect_failure(mcc, "'Typo'")
        await fleet.expect_failure(mcc, "SveltosCluster default/d: its namespace is not among")


async def test_a_script_cannot_put_a_secret_in_the_status(fleet):
    await fleet.client.create(Secret.new("s", fleet.namespace, stringData={"token": "hunter2"}))
    secrets = {"group": "", "version": "v1", "kind": "Secret", "name": "s"}
    token = "base64Decode(resources[1].data.token)"
    async with fleet.run():
        for body, message in (
            (f"error({token})", "could quote a Secret"),
            (f"return {{{{kind={token}}}}}", "entry 1"),
        ):
            mcc = await fleet.mcc("m", ENV, secrets, lua=f"function evaluate() {body} end")
            assert "hunter2" not in str((await fleet.expect_failure(mcc, message))["status"])


async def test_clusters_and_classifiers_with_long_names_get_their_labels(fleet):
    long = "n" * 100 + "." + "m" * 130
    target = await fleet.add(long)
    await fleet.entry(long[:20], long)
    async with fleet.run():
        await fleet.mcc(long, ENV)
        await fleet.classifier(long, {"a": "1"})
        await fleet.classifier(long[:-1], {"b": "1"})
        await fleet.expect(target, {"a": "1", "b": "1", **ENV})


async def test_a_runaway_script_holds_up_nothing_else_and_ends_with_its_edit(fleet):
    target = await fleet.add("a")
    await fleet.entry("sound", "a")
    pattern = "function evaluate() string.find(('a'):rep(300), ('.-'):rep(30) .. 'b') end"
    async with fleet.run(workers=1, flags={"script-time-limit": "1h"}):
        await fleet.mcc("runaway", {"runaway": "1"}, lua=pattern)
        await fleet.classifier("runaway", {"inside": "1"}, fleet.select("sound"), lua=pattern)
        await fleet.mcc("sound", ENV)
        await fleet.classifier("sound", {"sound": "1"}, fleet.select("sound"))
        await fleet.expect(target, {"sound": "1", **ENV})
        await fleet.mcc("runaway", {"runaway": "1"}, fleet.select("sound"))
        await fleet.expect(target, {"sound": "1", "runaway": "1", **ENV})
    async with fleet.run(flags={"script-time-limit": "200ms"}):
        mcc = await fleet.mcc("runaway", {"runaway": "1"}, lua=pattern)
        await fleet.expect_failure(mcc, "time limit of 0.2 s")
        await fleet.expect(target, {"sound": "1", "runaway": "1", **ENV})


async def test_cluster_api_may_be_absent_come_late_and_serve_only_v1beta1(fleet, cluster):
    await fleet.delete(stand_in_crd(CapiCluster))
    old = Kind("cluster.x-k8s.io/v1beta1", "Cluster")
    await fleet.entry("m", "a", "Cluster")
    await fleet.entry("unused", "a", "Cluster")
    async with fleet.run() as manager:
        await fleet.mcc("m", ENV)
        unused = await fleet.mcc("unused", {"x": "1"})
        await fleet.classifier("c", {"c": "1"})
        await eventually(lambda: fleet.report(unused, old.new("a", fleet.namespace)))
        await fleet.delete(unused)
        assert manager.problems() == []
        await cluster.install(stand_in_crd(old))
        await fleet.expect(await fleet.add("a", old), {"c": "1", **ENV})
    await fleet.delete(stand_in_crd(old))

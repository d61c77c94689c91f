import json
import ssl
import time
from base64 import b64decode, b64encode

import anyio.to_thread
import pytest
import time_machine
from cryptography import x509

from quiesce.controller import ConfigError, CustomResourceDefinition, Options, Secret, ServerError
from quiesce.controller.runtime.install import rbac
from quiesce.controller.testing import eventually
from quiesce.controller.webhooks import tls
from quiesce.controller.webhooks.names import CONFIGURATIONS, INJECT_ANNOTATION, Names
from quiesce.controller.webhooks.rotation import Pair
from quiesce.metrics import webhooks as metrics
from tests.controller.webhooks.gadgets import controller, hooks


@pytest.fixture
def names(cluster):
    return Names("quiesce", cluster.namespace)


async def stored(cluster, names):
    secret = await cluster.client.get(Secret, names.secret, names.namespace)
    return {name: b64decode(value) for name, value in (secret or {}).get("data", {}).items()}


async def bundles(cluster, names):
    targets = [await cluster.client.get(kind, name) for kind, name in hooks.trusting(names)]
    return {b64decode(each.get("caBundle", "")) for t in targets for each in names.client_configs(t)}


async def presented(manager):
    host, port = manager.addresses["webhooks"].split(":")
    return (await anyio.to_thread.run_sync(ssl.get_server_certificate, (host, int(port)))).encode()


async def works(cluster, gadget):
    """Whether a request that needs all three webhooks gets through."""
    try:
        await cluster.client.apply(gadget("probe", "v1", halfSize=1, colour=f"c{time.monotonic_ns()}"))
    except ServerError as error:
        raise AssertionError(error) from None
    return True


async def account(cluster, **options):
    options = Options(namespaces=[cluster.namespace], leader_election_namespace=cluster.namespace, **options)
    for manifest in rbac([controller, hooks], options, "gadgets"):
        await cluster.client.apply(manifest)
    return await cluster.kubeconfig_of("gadgets")


async def test_under_the_least_rbac_replicas_agree_on_one_certificate_and_mend_every_bundle(
    cluster, gadget, names
):
    kubeconfig = await account(cluster)
    async with (
        cluster.run(hooks, kubeconfig=kubeconfig) as one,
        cluster.run(hooks, kubeconfig=kubeconfig, shard_key="b") as other,
    ):
        leaked = await stored(cluster, names)
        await cluster.client.delete(Secret.new(names.secret, names.namespace))

        async def replaced():
            data = await stored(cluster, names)
            assert data and leaked["tls.crt"] not in data["ca.crt"]
            assert await bundles(cluster, names) == {data["ca.crt"]}
            assert {await presented(one), await presented(other)} == {data["tls.crt"]}
            return await works(cluster, gadget)

        await eventually(replaced)
        blank = json.dumps([{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}])
        await cluster.kubectl(
            "patch", CONFIGURATIONS["validate"].plural, names.configuration, "--type=json", "-p", blank
        )
        await eventually(replaced)
        assert one.problems() == []


async def test_no_review_fails_during_a_rotation(cluster, gadget, names):
    flags = {"webhook-cert-lifetime": "10s"}
    async with cluster.run(hooks, flags=flags) as one, cluster.run(hooks, flags=flags) as other:
        first = (await stored(cluster, names))["tls.crt"]
        while first in {await presented(one), await presented(other)}:
            assert await works(cluster, gadget)
            await anyio.sleep(0.1)  # paces the load
        successor = await presented(one)
        assert all(successor in bundle for bundle in await bundles(cluster, names))


async def test_an_empty_secret_is_filled_in(cluster, names):
    place = names.secret, names.namespace
    await cluster.client.create(
        Secret.new(*place, type="kubernetes.io/tls", data={"tls.crt": "", "tls.key": ""})
    )
    async with cluster.run(hooks) as manager:
        assert await presented(manager) == (await stored(cluster, names))["tls.crt"]


async def test_a_replica_with_a_wrong_clock_issues_by_the_servers(cluster, names):
    now = time.time()
    with time_machine.travel(now + 400 * 86_400):
        async with cluster.run(hooks):
            data = await eventually(lambda: stored(cluster, names))
    certificate = x509.load_pem_x509_certificate(data["tls.crt"])
    assert certificate.not_valid_before_utc.timestamp() < now < certificate.not_valid_after_utc.timestamp()


async def test_what_is_somebody_elses_is_never_written(cluster, gadget, names):
    pair = Pair.issue(names.hosts, time.time() - 3000, 3600)  # past halfway
    data = {
        name: b64encode(pem).decode()
        for name, pem in (pair.files("tls") | {"ca.crt": pair.certificate}).items()
    }
    await cluster.client.create(Secret.new(names.secret, names.namespace, data=data))
    await cluster.wire(hooks)
    theirs = {"service": {"name": "upstream"}, "caBundle": None}
    crd = CustomResourceDefinition.new(hooks.crd_name)
    injected = CONFIGURATIONS["mutate"].new(names.configuration)
    async with cluster.run(hooks) as manager:
        mark = cluster.audit.mark()
        assert await works(cluster, gadget)
        await cluster.client.patch(crd, {"spec": {"conversion": {"webhook": {"clientConfig": theirs}}}})
        entries = (await cluster.client.get(CONFIGURATIONS["mutate"], injected.name))["webhooks"]
        del entries[0]["clientConfig"]["caBundle"]
        await cluster.client.patch(
            injected, {"metadata": {"annotations": {INJECT_ANNOTATION: "a/b"}}, "webhooks": entries}
        )

        # Mending this one shows that a pass has seen the two above.
        blank = json.dumps([{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}])
        await cluster.kubectl(
            "patch", CONFIGURATIONS["validate"].plural, names.configuration, "--type=json", "-p", blank
        )
        await eventually(lambda: cluster.audit.writes(mark))
        assert await presented(manager) == pair.certificate
    assert {write.resource for write in cluster.audit.writes(mark)} == {"validatingwebhookconfigurations"}


async def test_without_access_to_the_secret_it_says_so_and_its_controllers_run(cluster, gadget):
    kubeconfig = await account(cluster, webhook_cert_dir="/certs")
    async with cluster.run(controller, hooks, kubeconfig=kubeconfig) as manager:
        await eventually(
            lambda: manager.host and manager.host.supervisor.runners and len(manager.problems()) == 1
        )
        assert "webhooks: no certificate: secrets" in manager.problems()[0]
        assert "forbidden" in manager.problems()[0]


async def test_a_folder_is_reloaded_live_and_a_bad_pair_keeps_the_last(
    cluster, gadget, names, tmp_path, monkeypatch
):
    monkeypatch.setattr(tls, "POLL_EVERY", 0.02)
    old, new = (Pair.issue(names.hosts, time.time(), 3600) for _ in range(2))
    for name, pem in (old.files("tls") | {"ca.crt": old.certificate + new.certificate}).items():
        (tmp_path / name).write_bytes(pem.replace(b"\n", b"\r\n"))
    mark = cluster.audit.mark()
    async with cluster.run(hooks, webhook_cert_dir=str(tmp_path)) as manager:
        assert await works(cluster, gadget)
        (tmp_path / "tls.crt").write_bytes(new.certificate)
        await eventually(lambda: manager.registry.total(metrics.CERTIFICATE_ERRORS))
        assert await presented(manager) == old.certificate

        (tmp_path / "tls.key").write_bytes(new.key)

        async def switched():
            return await presented(manager) == new.certificate

        await eventually(switched)
        assert await works(cluster, gadget)
    assert await stored(cluster, names) == {}
    assert all(write.dry_run for write in cluster.audit.writes(mark))

    (tmp_path / "tls.key").unlink()
    with pytest.raises(ConfigError, match=r"tls\.key: No such file"):
        async with cluster.run(hooks, webhook_cert_dir=str(tmp_path)):
            pass

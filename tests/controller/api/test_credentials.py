import asyncio
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
import yaml
from structlog.testing import capture_logs

from quiesce.controller import Client, ConfigError, Namespace, Unauthorized
from quiesce.controller.api import credentials, plugins, transport
from quiesce.controller.api.credentials import Credentials
from quiesce.controller.testing import eventually
from tests.controller.api.world import PLUGIN


class Plugin:
    """An exec plugin that prints what the test last gave it, and counts its runs."""

    def __init__(self, folder):
        self.answer, self.log = folder / "answer", folder / "runs"
        script = 'echo >> "$1"; cat "$0"'
        version = "client.authentication.k8s.io/v1"
        self.user = {
            "exec": {
                "apiVersion": version,
                "interactiveMode": "Never",
                "command": "sh",
                "args": ["-c", script, str(self.answer), str(self.log)],
            }
        }

    def give(self, token, lasts=3600):
        expiry = (datetime.now(UTC) + timedelta(seconds=lasts)).strftime("%Y-%m-%dT%H:%M:%SZ")
        status = {"token": token, "expirationTimestamp": expiry}
        version = self.user["exec"]["apiVersion"]
        self.answer.write_text(
            json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status})
        )

    @property
    def runs(self):
        return len(self.log.read_text())


async def test_exec_credentials_are_renewed_once_for_all_who_get_a_401(control_plane, tmp_path):
    plugin = Plugin(tmp_path)
    plugin.give("revoked")
    async with Client.connect(control_plane.kubeconfig_for(plugin.user)) as client:
        plugin.give(control_plane.tokens["other"])
        replies = await asyncio.gather(*(client.transport.request("GET", "/api/v1") for _ in range(10)))
    assert ({code for code, _ in replies}, plugin.runs) == ({200}, 2)


async def test_exec_credentials_are_renewed_before_they_expire(control_plane, tmp_path):
    plugin = Plugin(tmp_path)
    plugin.give(control_plane.tokens["other"], lasts=2)
    async with Client.connect(control_plane.kubeconfig_for(plugin.user)) as client:
        plugin.give(control_plane.tokens["other"])

        async def renewed():
            return await client.get(Namespace, "default") and plugin.runs == 2

        await eventually(renewed)
        await client.get(Namespace, "default")
    assert plugin.runs == 2


async def test_credentials_that_stay_wrong_raise(control_plane):
    async with Client.connect(control_plane.kubeconfig_for({"token": "wrong"})) as client:
        with pytest.raises(Unauthorized):
            await client.get(Namespace, "default")


async def test_a_service_account_token_is_read_again_from_disk(control_plane, tmp_path, monkeypatch):
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(control_plane.port))
    monkeypatch.setattr(credentials, "REREAD_AFTER", 0)
    monkeypatch.setattr(transport, "ROTATION_WAIT", 60)
    (tmp_path / "ca.crt").write_bytes(control_plane.ca_file.read_bytes())
    (tmp_path / "namespace").write_text("home\n")
    review = b'{"apiVersion":"authentication.k8s.io/v1","kind":"SelfSubjectReview"}'
    (tmp_path / "token").write_text(control_plane.tokens["admin"])
    async with Client.connect(Credentials.in_cluster(tmp_path)) as client:
        assert client.namespace == "home"
        for user in ("admin", "other"):
            (tmp_path / "token").write_text(control_plane.tokens[user] + "\n")
            _, reply = await client.transport.request(
                "POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", review
            )
            assert json.loads(reply)["status"]["userInfo"]["username"] == user


@pytest.mark.parametrize(
    "save", [lambda t: "\ufeff" + t, lambda t: "# mine\r\n---\r\n" + t.replace(", ", ",\r\n ")]
)
async def test_a_kubeconfig_as_people_save_it(control_plane, save):
    file = control_plane.kubeconfig_for("other")
    file.write_text(save(file.read_text()))
    async with Client.connect(file) as client:
        assert await client.get(Namespace, "default")


HEAD = "current-context: c\ncontexts: [{name: c, context: {cluster: c, user: u}}]\n"
CLUSTER = "clusters: [{name: c, cluster: {server: 'https://127.0.0.1:1'}}]\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        (HEAD + CLUSTER + "users: [{name: u, token: s3cret}]", "unknown field 'token'"),
        (HEAD + CLUSTER + "users: [{name: u, user: {token: s3cret]", "not valid YAML at line 4"),
        (HEAD + "users: [{name: u, user: {token: s3cret}}]", "no cluster named 'c'"),
        (
            HEAD + CLUSTER + "users: [{name: u, user: {token: s3cret, client-certificate: /no/such}}]",
            "/no/such",
        ),
    ],
)
async def test_a_bad_kubeconfig_names_the_cause_and_no_secret(tmp_path, text, cause):
    (tmp_path / "config").write_text(text)
    with pytest.raises(ConfigError, match=cause) as error:
        await Credentials.find(tmp_path / "config").reload(None)
    assert "s3cret" not in str(error.value)


@pytest.mark.parametrize(
    "field",
    ["exec", "auth-provider", "tokenFile", "client-key", "client-certificate", "certificate-authority"],
)
async def test_an_untrusted_kubeconfig_names_no_program_or_file(field):
    value = "{}" if field in ("exec", "auth-provider") else "x"
    text = f"{HEAD}{CLUSTER}users: [{{name: u, user: {{{field}: {value}}}}}]"
    if field == "certificate-authority":
        text = HEAD + CLUSTER.replace("{server", f"{{{field}: x, server")
    with pytest.raises(ConfigError, match=f"'{field}', which is refused"):
        await Credentials.untrusted(text.encode()).reload(None)


def test_connecting_imports_no_other_client_and_leaves_the_interpreter_alone(control_plane):
    program = """
import asyncio, sys
from quiesce.controller import Client
async def main():
    async with Client.connect(sys.argv[1]) as client:
        await client.version()
asyncio.run(main())
print({"kubernetes_asyncio", "aiohttp"} & set(sys.modules), sys.getrecursionlimit())
"""
    printed = subprocess.check_output([sys.executable, "-c", program, control_plane.kubeconfig], text=True)
    assert printed == "set() 1000\n"


async def test_threads_share_one_run_of_the_plugin_though_a_loop_is_blocked(control_plane, tmp_path):
    plugin = Plugin(tmp_path)
    plugin.give("first")
    shared = Credentials.find(control_plane.kubeconfig_for(plugin.user))
    stale = await shared.reload(None)
    plugin.give(control_plane.tokens["other"])
    ours = asyncio.create_task(shared.reload(stale))
    await asyncio.sleep(0)

    async def elsewhere():
        async with Client.connect(shared) as client:
            return await client.get(Namespace, "default")

    with ThreadPoolExecutor() as threads:
        assert threads.submit(asyncio.run, elsewhere()).result(60)  # this loop stands still meanwhile
    assert (await ours is shared.access, plugin.runs) == (True, 2)


async def test_files_are_read_again_without_running_the_plugin_or_changing_cluster(
    control_plane, tmp_path, monkeypatch
):
    monkeypatch.setattr(credentials, "REREAD_AFTER", 0)
    plugin = Plugin(tmp_path)
    plugin.give(control_plane.tokens["other"])
    file = control_plane.kubeconfig_for(plugin.user)
    async with Client.connect(file) as client:
        monkeypatch.setattr(transport, "ROTATION_WAIT", 60)
        found, config = client.transport.credentials, json.loads(file.read_text())
        file.write_text(json.dumps(config | {"current-context": "production"}))
        assert await found.reload(before := found.access, rejected=False) is not before
        config["clusters"][0]["cluster"]["server"] += "/production"
        file.write_text(json.dumps(config))
        with capture_logs() as logs:
            for _ in range(2):
                assert (await found.reload(found.access, rejected=False)).server == before.server
        assert ["now names another server" in log["error"] for log in logs] == [True]
        assert await client.get(Namespace, "default") and plugin.runs == 1
        file.unlink()
        await found.reload(found.access)
    assert plugin.runs == 2


async def test_a_slow_renewal_holds_up_no_request(control_plane, tmp_path):
    plugin = Plugin(tmp_path)
    plugin.give(control_plane.tokens["other"], lasts=0)
    async with Client.connect(control_plane.kubeconfig_for(plugin.user)) as client:
        answer, first = plugin.answer.read_text(), client.transport.credentials.access
        plugin.answer.unlink()
        os.mkfifo(plugin.answer)

        async def asked_again():
            return await client.get(Namespace, "default") and plugin.runs == 2

        await eventually(asked_again)
        plugin.answer.write_text(answer)
        await eventually(lambda: client.transport.credentials.access is not first)


def test_a_rotated_certificate_is_shown_at_the_next_request(world, monkeypatch):
    monkeypatch.setattr(credentials, "REREAD_AFTER", 0)
    monkeypatch.setattr(transport, "ROTATION_WAIT", 60)

    async def rotate(client):
        await client.transport.request("GET", "/")
        (world.home / "etc/alice.pem").write_bytes(world.pki.bob.pem + world.pki.middle.pem)
        (world.home / "etc/alice.key").write_bytes(world.pki.bob.key)
        await client.transport.request("GET", "/")

    world.use(user={"client-certificate": "alice.pem", "client-key": "alice.key"})
    assert [each["certificate"] for each in world.ask_us(rotate)[1]] == ["alice", "bob"]


def test_a_plugin_prompts_on_our_standard_error(world, capfd):
    world.use(user=world.plugin(env=[{"name": "PROMPT", "value": "Touch your key"}]))
    assert world.ask_us()[0] == "connected"
    assert "Touch your key" in capfd.readouterr().err


@pytest.mark.parametrize("mode", ["Always", "IfAvailable"])
def test_a_plugin_reads_the_terminal(world, mode):
    world.files["etc/bin/plugin"] = PLUGIN.replace("printf", "read -r ADDED; printf", 1)
    world.use(user=world.plugin(interactiveMode=mode))
    program = "import asyncio; from quiesce.controller.api.credentials import *; "
    program += "asyncio.run(Credentials.find().reload(None))"
    told = []
    for command in ([world.kubectl, "create", "configmap", "x"], [sys.executable, "-c", program]):
        keyboard, terminal = os.openpty()
        os.write(keyboard, b"123456\n")
        subprocess.run(command, env=world.lay_out(), cwd=world.home, stdin=terminal, check=True, timeout=120)
        os.close(keyboard)
        os.close(terminal)
        told.append(world.outcome(True)[2])
    assert told[0] == told[1] and "123456" in told[1][1] and told[1][0][0]["spec"]["interactive"]


def test_a_plugin_that_is_missing_or_silent_is_named(world, monkeypatch):
    world.use(user=world.plugin(command="no-such-plugin", installHint="Ask\nthe platform team."))
    world.ask_us()
    assert "no-such-plugin is not installed: Ask the platform team." in world.error
    monkeypatch.setattr(plugins, "TIMEOUT", 0.1)
    world.use(user=world.plugin(command="sleep", args=["600"]))
    world.ask_us()
    assert "sleep gave no answer in 0.1 s" in world.error


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda w: w.use(user={"token": "t", "As": "viewer"}), "user 'a' has the unknown field 'As'"),
        (lambda w: w.use(user={"token": "t", "password:s3cret": 1}), "unknown field 'password'"),
        (lambda w: w.use({"proxy": "x"}), "cluster 'a' has the unknown field 'proxy'"),
        (lambda w: w.use(context={"namespaces": "x"}), "unknown field 'namespaces'"),
        (lambda w: w.use(user=w.plugin(arguments=[])), "unknown field 'arguments'"),
        (lambda w: w.use(user=w.plugin(env=[{"name": "A", "valueFrom": {}}])), "unknown field 'valueFrom'"),
        (lambda w: w.use(currentContext="b"), "unknown field 'currentContext'"),
        (lambda w: w.files.update({"etc/config": yaml.safe_dump_all([w.config()] * 2)}), "2 YAML documents"),
        (lambda w: w.files.update({"etc/config": yaml.safe_dump(w.config()) * 2}), "a key is repeated"),
    ],
)
def test_what_kubectl_ignores_is_refused_by_name(world, change, cause):
    change(world)
    assert (world.ask_kubectl()[0], world.ask_us()[0]) == ("connected", "refused")
    assert cause in world.error


def test_credentials_go_over_plain_http_to_loopback_where_kubectl_sends_none(world):
    world.use({"server": world.plain.url})
    assert "s3cret" not in str(world.ask_kubectl()) and "Bearer s3cret-a" in str(world.ask_us())

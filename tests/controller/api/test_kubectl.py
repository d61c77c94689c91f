"""A kubeconfig means to us what it means to kubectl: the same stand-ins see the same identity, or both refuse."""

import asyncio
import json
import random
import shutil
import subprocess

import msgspec
import pytest
import yaml

from quiesce.controller.api import credentials, kubeconfig
from quiesce.controller.api.access import Address
from quiesce.controller.api.proxies import proxy_for
from tests.controller.api.standins import NAME, b64, jwt
from tests.controller.api.world import EXEC_BETA

CA, CA_DATA, INSECURE = "certificate-authority", "certificate-authority-data", "insecure-skip-tls-verify"
EXTENSIONS = [{"name": "tool", "extension": {"a": [1, None]}}]
FOR_PLUGIN = [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "x", "none": None}}]
YES, NO = "connected", "refused"


def pair(certificate, chain=b""):
    return {"client-certificate-data": b64(certificate.pem + chain), "client-key-data": b64(certificate.key)}


def oidc(w, issuer=None, **config):
    usual = {"idp-issuer-url": (issuer or w.issuer).url, "client-id": "me", "client-secret": "a b/c"}
    usual |= {"refresh-token": "first", "idp-certificate-authority-data": b64(w.pki.root.pem)}
    given = usual | {key.replace("_", "-"): value for key, value in config.items()}
    return {"auth-provider": {"name": "oidc", "config": {k: v for k, v in given.items() if v is not None}}}


def named(w):
    return f"https://{NAME}:{w.server.port}"


def by_name(server):
    return server.url.replace("127.0.0.1", "localhost")


def proxy(w, scheme, login=""):
    return f"{scheme}://{login}127.0.0.1:{(w.tls_proxy if scheme == 'https' else w.proxy).port}"


CLUSTERS = {
    "usual": (YES, lambda w: {}),
    "a name": (YES, lambda w: {"server": by_name(w.server)}),
    "a path": (YES, lambda w: {"server": f"{w.server.url}/k8s/clusters/c-1/"}),
    "a path with a space": (YES, lambda w: {"server": f"{w.server.url}/a b"}),
    "a query": (YES, lambda w: {"server": f"{w.server.url}/?a=b#c"}),
    "a login in the URL": (YES, lambda w: {"server": w.server.url.replace("//", "//me:p%40ss@")}),
    "a scheme in capitals": (YES, lambda w: {"server": w.server.url.replace("https", "HTTPS")}),
    "no server": (NO, lambda w: {"server": None}),
    "another scheme": (NO, lambda w: {"server": w.server.url.replace("https", "ftp")}),
    "no scheme": (NO, lambda w: {"server": f"127.0.0.1:{w.server.port}"}),
    "a bad port": (NO, lambda w: {"server": "https://127.0.0.1:port"}),
    "a relative CA": (YES, lambda w: {CA: "ca.pem", CA_DATA: None}),
    "a CA by way of a missing folder": (YES, lambda w: {CA: "no/../ca.pem", CA_DATA: None}),
    "an absolute CA": (YES, lambda w: {CA: str(w.home / "etc/ca.pem"), CA_DATA: None}),
    "a missing CA": (NO, lambda w: {CA: "gone.pem", CA_DATA: None}),
    "a CA twice": (NO, lambda w: {CA: "ca.pem"}),
    "no CA": (NO, lambda w: {CA_DATA: None}),
    "the wrong CA": (NO, lambda w: {CA_DATA: b64(w.pki.stranger.pem)}),
    "an intermediate CA": (YES, lambda w: {CA_DATA: b64(w.pki.middle.pem)}),
    "a pinned leaf": (YES, lambda w: {CA_DATA: b64(w.pki.leaf.pem)}),
    "a bundle": (
        YES,
        lambda w: {CA_DATA: b64(w.pki.stranger.pem + "# Főtanúsítvány\n".encode() + w.pki.root.pem)},
    ),
    "a CA with CRLF": (YES, lambda w: {CA_DATA: b64(w.pki.root.pem.replace(b"\n", b"\r\n"))}),
    "wrapped base64": (YES, lambda w: {CA_DATA: "\n".join(b64(w.pki.root.pem).partition("0t"))}),
    "a CA that is no PEM": (NO, lambda w: {CA_DATA: b64("text")}),
    "a CA that is no base64": (NO, lambda w: {CA_DATA: w.pki.root.pem.decode()}),
    "no chain": (NO, lambda w: {"server": w.odd["no chain"].url}),
    "the chain is ours": (YES, lambda w: {"server": w.odd["no chain"].url, CA_DATA: b64(w.pki.middle.pem)}),
    "expired": (NO, lambda w: {"server": w.odd["expired"].url}),
    "another name": (NO, lambda w: {"server": w.odd["other name"].url}),
    "only a common name": (NO, lambda w: {"server": by_name(w.odd["common name"])}),
    "tls-server-name": (YES, lambda w: {"server": w.odd["other name"].url, "tls-server-name": "other.test"}),
    "a wrong tls-server-name": (NO, lambda w: {"tls-server-name": "other.test"}),
    "insecure": (YES, lambda w: {"server": w.odd["expired"].url, INSECURE: True, CA_DATA: None}),
    "insecure with a CA": (NO, lambda w: {INSECURE: True}),
    "insecure as text": (NO, lambda w: {INSECURE: "true", CA_DATA: None}),
    "no compression": (YES, lambda w: {"disable-compression": True}),
    "extensions": (YES, lambda w: {"extensions": EXTENSIONS + FOR_PLUGIN}),
    "an empty proxy": (YES, lambda w: {"proxy-url": ""}),
    "an http proxy": (YES, lambda w: {"proxy-url": proxy(w, "http")}),
    "an http proxy, by name": (
        YES,
        lambda w: {"server": named(w), "proxy-url": proxy(w, "http", "me:p%40ss@")},
    ),
    "an https proxy": (YES, lambda w: {"server": named(w), "proxy-url": proxy(w, "https", "me:pass@")}),
    "an https proxy and a name": (YES, lambda w: {"tls-server-name": NAME, "proxy-url": proxy(w, "https")}),
    "a socks proxy": (YES, lambda w: {"proxy-url": proxy(w, "socks5")}),
    "a socks proxy, by name": (
        YES,
        lambda w: {"server": named(w), "proxy-url": proxy(w, "socks5", "me:p%40ss@")},
    ),
    "an http proxy refuses": (NO, lambda w: {"proxy-url": proxy(w, "http", "me:wrong@")}),
    "a socks proxy refuses": (NO, lambda w: {"proxy-url": proxy(w, "socks5", "me:wrong@")}),
    "socks5h": (NO, lambda w: {"proxy-url": proxy(w, "socks5h", "me:s3cret@")}),
    "a proxy with no scheme": (NO, lambda w: {"proxy-url": f"localhost:{w.proxy.port}"}),
    "plain HTTP by a proxy": (
        YES,
        lambda w: {"server": f"http://{NAME}:{w.plain.port}/p", "proxy-url": proxy(w, "http", "me:pass@")},
    ),
    "plain HTTP by socks": (
        YES,
        lambda w: {"server": f"{NAME}:{w.plain.port}", "proxy-url": proxy(w, "socks5")},
    ),
}
FILES = {"client-certificate": "alice.pem", "client-key": "alice.key"}
USERS = {
    "a token": (YES, lambda w: {"token": "s3cret", "extensions": EXTENSIONS}),
    "nulls": (YES, lambda w: {"token": "s3cret", "exec": None, "as": None, "as-groups": None}),
    "a number for a token": (NO, lambda w: {"token": 12345}),
    "a token with a line break": (NO, lambda w: {"token": "s3cret\n"}),
    "nothing": (NO, lambda w: {}),
    "a token file": (YES, lambda w: {"tokenFile": "token"}),
    "a token and a file": (YES, lambda w: {"token": "s3cret", "tokenFile": "token"}),
    "a token and a missing file": (YES, lambda w: {"token": "s3cret", "tokenFile": "gone"}),
    "a missing token file": (NO, lambda w: {"tokenFile": "gone"}),
    "an empty token file": (NO, lambda w: {"tokenFile": "/dev/null"}),
    "a password": (YES, lambda w: {"username": "mé", "password": "s3cret:"}),
    "only a username": (YES, lambda w: {"username": "me"}),
    "only a password": (NO, lambda w: {"password": "s3cret"}),
    "a password and a token": (NO, lambda w: {"username": "me", "password": "s3cret", "token": "s3cret"}),
    "a password and a token file": (
        NO,
        lambda w: {"username": "me", "password": "s3cret", "tokenFile": "token"},
    ),
    "a certificate": (YES, lambda w: pair(w.pki.alice)),
    "a chain": (YES, lambda w: pair(w.pki.bob, w.pki.middle.pem)),
    "a broken chain": (NO, lambda w: pair(w.pki.bob)),
    "certificate files": (YES, lambda w: FILES),
    "a file and data": (
        YES,
        lambda w: {"client-certificate": "alice.pem", "client-key-data": b64(w.pki.alice.key)},
    ),
    "both in both": (YES, lambda w: dict.fromkeys(pair(w.pki.alice), b64(w.pki.alice.key + w.pki.alice.pem))),
    "a certificate twice": (NO, lambda w: pair(w.pki.alice) | {"client-certificate": "alice.pem"}),
    "a key twice": (NO, lambda w: pair(w.pki.alice) | {"client-key": "alice.key"}),
    "no key": (NO, lambda w: {"client-certificate": "alice.pem", "token": "s3cret"}),
    "only a key": (YES, lambda w: {"client-key": "alice.key", "token": "s3cret"}),
    "the wrong key": (NO, lambda w: pair(w.pki.alice) | {"client-key-data": b64(w.pki.bob.key)}),
    "a certificate and a token": (YES, lambda w: FILES | {"token": "s3cret"}),
    "as": (YES, lambda w: {"token": "s3cret", "as": "viewer"}),
    "as, in full": (
        YES,
        lambda w: (
            FILES
            | {"as": "zoë", "as-uid": "7", "as-groups": ["b", "a, c"]}
            | {"as-user-extra": {"example.com/Scope é%": ["x", "w"], "a+b": ["z"], "none": []}}
        ),
    ),
    "as with a line break": (NO, lambda w: {"token": "s3cret", "as": "a\r\nImpersonate-Group: b"}),
    "groups of nobody": (NO, lambda w: {"token": "s3cret", "as-groups": ["a"]}),
    "the uid of nobody": (NO, lambda w: {"token": "s3cret", "as-uid": "7"}),
    "extras of nobody": (NO, lambda w: {"token": "s3cret", "as-user-extra": {"a": ["b"]}}),
    "a plugin": (YES, lambda w: w.plugin(args=["a b", "$HOME"], env=[{"name": "ADDED", "value": "x"}])),
    "a plugin in a folder": (YES, lambda w: w.plugin(command="bin/plugin", env=None) | {"as": "viewer"}),
    "a plugin on the path": (YES, lambda w: w.plugin(command="on-path", interactiveMode="IfAvailable")),
    "a plugin with cluster info": (YES, lambda w: w.plugin(provideClusterInfo=True)),
    "a plugin's own info": (YES, lambda w: w.plugin(env=[{"name": "KUBERNETES_EXEC_INFO", "value": "{}"}])),
    "a plugin and a token": (YES, lambda w: w.plugin() | {"token": "s3cret"}),
    "a plugin and a password": (YES, lambda w: w.plugin() | {"username": "me", "password": "s3cret"}),
    "a plugin and a certificate": (YES, lambda w: w.plugin() | FILES),
    "a plugin and a provider": (NO, lambda w: w.plugin() | oidc(w)),
    "a missing plugin": (NO, lambda w: w.plugin(command="no-such-plugin", installHint="Ask for it.")),
    "a plugin that fails": (NO, lambda w: w.plugin(env=[{"name": "CODE", "value": "3"}])),
    "a plugin with no command": (NO, lambda w: w.plugin(command=None)),
    "a plugin with no mode": (NO, lambda w: w.plugin(interactiveMode=None)),
    "a plugin with a bad mode": (NO, lambda w: w.plugin(interactiveMode="never")),
    "a plugin that needs a terminal": (NO, lambda w: w.plugin(interactiveMode="Always")),
    "a plugin with no version": (NO, lambda w: w.plugin(apiVersion=None)),
    "an alpha plugin": (NO, lambda w: w.plugin(apiVersion="client.authentication.k8s.io/v1alpha1")),
    "a plugin of another version": (NO, lambda w: w.plugin(apiVersion=EXEC_BETA)),
    "a nameless variable": (NO, lambda w: w.plugin(env=[{"value": "x"}])),
    "oidc, fresh": (YES, lambda w: oidc(w, id_token=jwt("me", 3600), extra_scopes="groups")),
    "oidc, expired": (YES, lambda w: oidc(w, id_token=jwt("me", -1))),
    "oidc, with no token yet": (YES, lambda w: oidc(w)),
    "oidc, a public client": (YES, lambda w: oidc(w, client_secret=None)),
    "oidc, secret in the form": (YES, lambda w: oidc(w, w.form_issuer)),
    "oidc, a CA file": (
        YES,
        lambda w: oidc(w, idp_certificate_authority="etc/ca.pem", idp_certificate_authority_data=None),
    ),
    "oidc and a token": (YES, lambda w: oidc(w) | {"token": "s3cret"}),
    "oidc, an untrusted issuer": (NO, lambda w: oidc(w, idp_certificate_authority_data=None)),
    "oidc, a spent token": (NO, lambda w: oidc(w, refresh_token="s3cret")),
    "oidc, nothing to refresh": (NO, lambda w: oidc(w, refresh_token=None)),
    "oidc, no JWT": (NO, lambda w: oidc(w, id_token="s3cret")),
    "oidc, no client": (NO, lambda w: oidc(w, client_id=None, id_token=jwt("me", 3600))),
    "another provider": (NO, lambda w: {"auth-provider": {"name": "no-such-provider"}}),
}
CONTEXTS = {
    "usual": (YES, lambda w: {}),
    "a namespace": (YES, lambda w: {"namespace": "team-a", "extensions": EXTENSIONS}),
    "an odd namespace": (YES, lambda w: {"namespace": "Team.A"}),
    "a missing cluster": (NO, lambda w: {"cluster": "gone"}),
    "a missing user": (NO, lambda w: {"user": "gone"}),
    "no user": (NO, lambda w: {"user": None}),
}
PARTS = {"cluster": CLUSTERS, "user": USERS, "context": CONTEXTS}


@pytest.mark.parametrize(("part", "case"), [(part, case) for part in PARTS for case in PARTS[part]])
def test_each_field(world, part, case):
    expected, fields = PARTS[part][case]
    world.use(**{part: fields(world)})
    assert world.agreed() == expected


def test_the_cases_cover_every_field_of_the_format(world):
    given = {part: [fields(world) for _, fields in cases.values()] for part, cases in PARTS.items()}
    given["context"].append({"cluster": "a"})
    given |= {
        part: [user[part] for user in given["user"] if user.get(part)] for part in ("exec", "auth-provider")
    }
    shapes = kubeconfig.Cluster, kubeconfig.User, kubeconfig.Context, kubeconfig.Exec, kubeconfig.AuthProvider
    for shape, cases in zip(shapes, given.values(), strict=True):
        assert {field.encode_name for field in msgspec.structs.fields(shape)} == set().union(*cases)


@pytest.mark.parametrize("seed", range(120))
def test_generated_merges(world, seed):
    """Up to three files in different folders, whose entries have clashing names and are mostly sound."""
    draw = random.Random(seed)

    def entry(part):
        sound = draw.random() < 0.9
        cases = [name for name, (result, _) in PARTS[part].items() if result == YES or not sound]
        return PARTS[part][draw.choice(cases)][1](world)

    folders = draw.sample(["etc", "one", "two/deep"], draw.randint(1, 3))
    for folder in folders:
        world.files |= {
            f"{folder}/{name[4:]}": data for name, data in world.files.items() if name[:4] == "etc/"
        }
    for folder in folders:
        world.files[f"{folder}/token"] = f"token-in-{folder}"
        halves = [
            world.config(
                entry("cluster"), entry("user"), {"user": draw.choice("ab")} | entry("context"), name
            )
            for name in "ab"
        ]
        config = {"current-context": draw.choice(["a", "b", "a", "b", ""]), "preferences": {"colors": True}}
        for part in ("clusters", "users", "contexts"):
            config[part] = [half[part][0] for half in halves if draw.random() < 0.9]
        world.files[f"{folder}/config"] = draw.choice([yaml.safe_dump, json.dumps])(config)
    world.files["empty"] = ""
    listed = [f"{folder}/config" for folder in folders] + draw.sample(
        ["", "gone", "empty"], draw.randint(0, 2)
    )
    draw.shuffle(listed)
    world.env["KUBECONFIG"] = ":".join(listed)
    world.context = draw.choice([None, None, "a", "b"])
    world.agreed()


def in_plugin(certificate):
    return {"clientCertificateData": certificate.pem.decode(), "clientKeyData": certificate.key.decode()}


ANSWERS = {
    "a certificate": (YES, lambda w: w.answer(in_plugin(w.pki.alice))),
    "a certificate and a token": (YES, lambda w: w.answer(in_plugin(w.pki.alice) | {"token": "t"})),
    "an expiry": (
        YES,
        lambda w: w.answer({"token": "t", "expirationTimestamp": "2999-01-01T00:00:00+02:00"}),
    ),
    "more than is asked": (
        YES,
        lambda w: w.answer({"token": "t", "more": 1}, spec={}, expirationTimestamp=1),
    ),
    "nulls": (YES, lambda w: w.answer({"token": "t", "expirationTimestamp": None, "clientKeyData": None})),
    "YAML": (YES, lambda w: w.files.update({"plugin.answer": json.loads(w.files["plugin.answer"])})),
    "no kind": (YES, lambda w: w.answer({"token": "t"}, kind=None)),
    "no version": (NO, lambda w: w.answer({"token": "t"}, apiVersion=None)),
    "another kind": (NO, lambda w: w.answer({"token": "s3cret"}, kind="Secret")),
    "a bad expiry": (
        NO,
        lambda w: w.answer({"token": "s3cret", "expirationTimestamp": "2999-01-01T00:00:00"}),
    ),
    "no status": (NO, lambda w: w.answer(None)),
    "an empty status": (NO, lambda w: w.answer({})),
    "no key": (NO, lambda w: w.answer(in_plugin(w.pki.alice) | {"clientKeyData": "", "token": "s3cret"})),
    "a bad key": (NO, lambda w: w.answer(in_plugin(w.pki.alice) | {"clientKeyData": "s3cret"})),
    "a line break": (NO, lambda w: w.answer({"token": "s3cret\n"})),
    "a bare token": (NO, lambda w: w.files.update({"plugin.answer": "s3cret"})),
    "nothing": (NO, lambda w: w.files.update({"plugin.answer": ""})),
}


@pytest.mark.parametrize("case", ANSWERS)
def test_what_a_plugin_answers(world, case):
    world.use(user=world.plugin())
    ANSWERS[case][1](world)
    assert world.agreed() == ANSWERS[case][0]


def test_a_beta_plugin_is_told_all_about_the_cluster(world):
    cluster = {CA: "ca.pem", CA_DATA: None, "tls-server-name": NAME, "proxy-url": proxy(world, "http")}
    cluster |= {"disable-compression": True, "extensions": EXTENSIONS + FOR_PLUGIN}
    world.use(cluster, world.plugin(apiVersion=EXEC_BETA, interactiveMode=None, provideClusterInfo=True))
    world.answer({"token": "t"}, apiVersion=EXEC_BETA)
    assert world.agreed() == YES


@pytest.mark.parametrize(
    ("expected", "listed", "flag", "context"),
    [
        (YES, "staging:production", None, None),
        (YES, "production:staging", None, "staging"),
        (YES, "empty::gone:comment:staging:staging", None, None),
        (YES, "no-current:production", None, None),
        (YES, "staging", "production", None),
        (YES, "", None, None),
        (YES, None, None, None),
        (NO, "gone", None, None),
        (NO, "no-current", None, None),
        (NO, "staging:broken", None, None),
        (NO, "staging:etc", None, None),
        (NO, "staging", None, "production"),
        (NO, "staging", "gone", None),
        (NO, "staging", "empty", None),
        (NO, None, "staging:production", None),
        (NO, "~/staging", None, None),
    ],
)
def test_which_files_are_read(world, expected, listed, flag, context):
    world.files |= {name: world.config(name=name) for name in ("staging", "production", ".kube/config")}
    world.files |= {
        "empty": "",
        "comment": "# none\n",
        "broken": "a: [",
        "no-current": world.config(current_context=None),
    }
    world.env = {} if listed is None else {"KUBECONFIG": listed}
    world.kubeconfig, world.context = flag, context
    assert world.agreed() == expected


def twice(config, part):
    return config | {part: config[part] * 2}


@pytest.mark.parametrize(
    ("expected", "save"),
    [
        (YES, lambda c: "\ufeff" + yaml.safe_dump(c).replace("\n", "\r\n")),
        (YES, lambda c: "\ufeff" + json.dumps(c, indent="\t")),
        (YES, lambda c: yaml.safe_dump(c).encode("utf-16")),
        (YES, lambda c: f"# mine\n---\n{yaml.safe_dump(c)}---\n"),
        (YES, lambda c: c | {"kind": "", "apiVersion": None, "preferences": None, "extensions": EXTENSIONS}),
        (
            YES,
            lambda c: (
                c | {"users": [*c["users"], {"name": "unused", "user": {"novel": 1, "tokenFile": "gone"}}]}
            ),
        ),
        (NO, lambda c: c | {"users": [*c["users"], {"name": "unused", "user": {"token": []}}]}),
        (NO, lambda c: c | {"kind": "Secret"}),
        (NO, lambda c: c | {"apiVersion": "v2"}),
        (NO, lambda c: c | {"users": {"a": {"token": "s3cret"}}}),
        (NO, lambda c: twice(c, "users")),
        (NO, lambda c: twice(c, "clusters")),
        (NO, lambda c: twice(c, "contexts")),
        (NO, lambda c: b64(yaml.safe_dump(c))),
        (NO, lambda c: yaml.safe_dump(c).replace("s3cret-a", "*s3cret")),
    ],
)
def test_how_a_file_is_saved(world, expected, save):
    world.files["etc/config"] = save(world.config())
    assert world.agreed() == expected


def test_the_systems_authorities_serve_when_none_is_named(world):
    world.files["system.pem"] = world.pki.root.pem
    world.use({CA_DATA: None})
    assert world.agreed() == YES


def test_a_refreshed_oidc_token_is_saved_in_its_own_file(world):
    world.files["first"] = world.config(users=None)
    world.env["KUBECONFIG"] = "first:etc/config"
    world.use(user=oidc(world))
    saved = []
    for ask in (world.ask_kubectl, world.ask_us):
        assert ask()[0] == YES
        file = world.home / "etc/config"
        saved.append(
            (yaml.safe_load(file.read_text())["users"], file.stat().st_mode, sorted(file.parent.iterdir()))
        )
    assert saved[0] == saved[1] and "second" in str(saved[1])


def test_no_refresh_token_is_spent_while_the_file_is_locked(world, monkeypatch):
    monkeypatch.setattr("quiesce.controller.api.oidc.LOCK_WAIT", 0)
    world.files["etc/config.lock"] = ""
    world.use(user=oidc(world))
    assert world.ask_us() == (NO, []) and "config.lock: File exists" in world.error


@pytest.mark.parametrize("scheme", ["http", "https", "socks5", "socks5h", ""])
@pytest.mark.parametrize("variable", ["HTTPS_PROXY", "https_proxy"])
def test_a_proxy_from_the_environment(world, variable, scheme):
    world.env |= {"https_proxy": proxy(world, "http", "me:wrong@"), "NO_PROXY": "other.test"}
    world.env[variable] = proxy(world, scheme, "me:pass@").removeprefix("://")
    world.use({"server": named(world)})
    assert world.agreed() == YES
    assert world.ask_us(run=asyncio.run) == world.ask_us()


def test_proxy_url_beats_the_environment_and_loopback_is_not_proxied(world):
    world.env |= {"HTTPS_PROXY": proxy(world, "http", "me:wrong@")}
    world.use()
    assert world.agreed() == YES
    world.env["NO_PROXY"] = "*"
    world.use({"server": named(world), "proxy-url": proxy(world, "socks5")})
    assert world.agreed() == YES


def unshare(*flags):
    command = [shutil.which("unshare") or "", "--map-root-user", *flags]
    if not command[0] or subprocess.run([*command, "true"], capture_output=True).returncode:
        pytest.skip("it needs Linux namespaces")
    return command


@pytest.mark.parametrize(
    ("server", "no_proxy"),
    [
        *(
            ("https://a.b.test", each)
            for each in ("", "*", "b.test", ".b.test", "*.b.test", " x , A.B.test ")
        ),
        *(("https://a.b.test", each) for each in (".a.b.test", "test:443", "b.test:6443", "*b.test", ":443")),
        *(("https://ab.test", each) for each in ("b.test", "ab.test:", "https://ab.test", "192.0.2.0/24")),
        *(("https://192.0.2.7:6443", each) for each in ("192.0.2.9/24", "192.0.2.8/29", "2.7", "192.0.2.7")),
        *(
            ("https://192.0.2.7:6443", each)
            for each in ("192.0.2.7:6443", "192.0.2.7:443", "192.0.2.*", "::/0")
        ),
        *(
            ("https://[2001:db8::1]", each)
            for each in ("2001:db8::/32", "2001:DB8:0::1", "[2001:db8::1]:443")
        ),
        *(
            (each, "")
            for each in ("https://localhost", "https://127.0.0.9", "https://[::1]", "http://a.test")
        ),
    ],
)
def test_no_proxy(world, monkeypatch, server, no_proxy):
    """kubectl runs with no network at all, and its error tells whether it tried the proxy."""
    world.env |= {"HTTPS_PROXY": world.proxy.url, "no_proxy": no_proxy}
    world.use({"server": server})
    world.ask_kubectl(wrapper=unshare("--net"))
    for name, value in world.env.items():
        monkeypatch.setenv(name, value)
    assert "dial " in world.said
    assert bool(proxy_for(Address.parse(server, "it"))) == ("proxyconnect" in world.said)


@pytest.mark.parametrize(
    ("expected", "listed", "flag", "context"),
    [
        (YES, None, None, None),
        (YES, "gone:empty", None, None),
        (YES, None, "empty", None),
        (YES, "etc/config", None, None),
        (YES, "home", None, None),
        (NO, None, "gone", None),
        (NO, None, None, "a"),
        (NO, "broken", None, None),
    ],
)
def test_in_a_pod(world, monkeypatch, expected, listed, flag, context):
    world.use(context={"namespace": "mine"})
    world.files |= {"pod/token": "of-pod", "pod/ca.crt": world.pki.root.pem, "pod/namespace": "its\n"}
    world.files |= {"empty": "", "broken": "a: ["}
    world.env = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(world.second.port)}
    if listed == "home":
        world.files[".kube/config"] = world.files["etc/config"]
    elif listed:
        world.env["KUBECONFIG"] = listed
    world.kubeconfig, world.context = flag, context
    place = credentials.SERVICE_ACCOUNT
    mount = f'mount -t tmpfs tmpfs /var/run && mkdir -p {place} && cp pod/* {place} && exec "$@"'
    theirs = world.ask_kubectl(wrapper=[*unshare("--mount"), "sh", "-c", mount, "sh"])
    monkeypatch.setattr(credentials, "SERVICE_ACCOUNT", world.home / "pod")
    assert world.ask_us() == theirs, world.said + world.error
    assert theirs[0] == expected

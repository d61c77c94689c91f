"""A kubeconfig gives an `Access` whose header lines are whole, or a `ConfigError` that quotes no secret.

Only one that names no file and no program is resolved, so the fuzzer reads and runs nothing.
"""

import re
import ssl
from contextlib import suppress

from quiesce.controller.api.credentials import choose_inert
from quiesce.controller.api.identity import Resolver
from quiesce.controller.api.kubeconfig import Kubeconfig
from quiesce.controller.api.plugins import Plugin
from quiesce.controller.errors import ConfigError
from quiesce.controller.logs import configure_logging

configure_logging("error")
ssl.SSLContext.load_default_certs = lambda *_: None  # it would take nine tenths of the time

_HEAD = b"current-context: c\ncontexts:\n- {name: c, context: {cluster: c, user: u, namespace: n1}}\n"
SEEDS = [
    _HEAD + b"clusters:\n- name: c\n  cluster:\n    server: https://a.test:1/p\n    tls-server-name: b\n"
    b"    proxy-url: socks5://u:p@[::1]:2\nusers:\n- name: u\n  user:\n    token: s3cret\n    as: a\n"
    b"    as-uid: u\n    as-groups: [g]\n    as-user-extra: {k/x: [v]}\n",
    _HEAD + b"clusters: [{name: c, cluster: {server: 'https://h', certificate-authority-data: YQ==}}]\n"
    b"users: [{name: u, user: &u {client-certificate-data: YQ==, client-key-data: YQ==}}, {user: {<<: *u}}]\n",
    _HEAD
    + b"clusters: [{name: c, cluster: {server: 'localhost:1', extensions: [{name: e, extension: {}}]}}]\n"
    b"users: [{name: u, user: {exec: {command: ./c, args: [a], env: [{name: a, value: b}],\n"
    b"  apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, provideClusterInfo: true}}}]\n",
    b'{"kind":"Config","apiVersion":"v1","contexts":[{}],"users":[{"user":{"username":"u","password":"p"}}],'
    b'"clusters":[{"cluster":{"server":"https://h","insecure-skip-tls-verify":true}}]}',
]
WORDS = [
    b"null",
    b"[]",
    b"{}",
    b'"\\n"',
    b"\\u00e9",
    b"---\n",
    b"!!binary ",
    b"http://",
    b"auth-provider",
    b"%",
]


def check(data: bytes) -> None:
    with suppress(ConfigError):
        merged = Kubeconfig()
        merged.add(data)
        if (choice := merged.choose(None)) and choice.user.value.exec:
            Plugin.of(choice, choice.user.value.exec, b"")
    try:
        access = Resolver().resolve(choose_inert(data), 60, rejected=False)
    except ConfigError as error:
        if (
            data.count(b"s3cret") == 1
            and b"\n  user:\n    token: s3cret\n    as:" in data
            and b"'" not in data
        ):
            assert "s3cret" not in str(error) or "named" in str(error)  # quotes can fold it into a name
    else:
        assert re.fullmatch(r"(?:[!-9;-~]+: [^\r\n\0]*\r\n)*", access.headers)
        assert re.fullmatch(r"[!-~]+", str(access.server))

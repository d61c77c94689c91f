"""Turns a kubeconfig's cluster and user into an `Access`, and refuses what kubectl refuses."""

import time
from contextlib import suppress
from ssl import SSLContext
from urllib.parse import quote

from quiesce.controller.api.access import Access, Address, basic, header, host_name
from quiesce.controller.api.kubeconfig import Choice, Entry, User, read_file
from quiesce.controller.api.plugins import Grant, Plugin
from quiesce.controller.api.proxies import proxy_for
from quiesce.controller.api.tls import Material
from quiesce.controller.errors import ConfigError
from quiesce.controller.logs import log


class Resolver:
    """Between loads it keeps what is dear to make again: a plugin's answer, and the TLS context."""

    def __init__(self) -> None:
        self._granted: tuple[Plugin, Grant] | None = None
        self._tls: tuple[Material, SSLContext] | None = None
        self._warned = False

    def resolve(self, choice: Choice, lasts: float, rejected: bool) -> Access:
        """`rejected` says that the server refused the last credentials, so a plugin must be asked again."""
        cluster, user = choice.cluster.value, choice.user.value
        server = server_of(choice)
        proxy = proxy_for(server, cluster.proxy_url)
        _check(choice)
        authority = choice.cluster.content(
            "certificate-authority", cluster.certificate_authority, cluster.certificate_authority_data
        )
        if authority and cluster.insecure_skip_tls_verify and server.scheme == "https":
            raise ConfigError(
                f"{choice.cluster.name!r} sets both insecure-skip-tls-verify and a certificate-authority"
            )
        plugin = user.exec and Plugin.of(choice, user.exec, authority)
        certificate, key = _key_pair(choice.user)
        near = server.is_loopback and not proxy
        authorization, grant = "", Grant()
        if server.scheme == "https" or near:
            authorization = _static_authorization(choice.user)
            if user.auth_provider:
                grant = _provide(choice.user, needed=not (authorization or server.login))
            elif plugin and not (authorization or certificate):
                grant = self._run(plugin, rejected)
            elif server.scheme == "https" and not (authorization or certificate):
                raise ConfigError(f"the user {choice.user.name!r} is missing, or has no credentials")
        elif not self._warned and (
            user.token or user.token_file or user.username or plugin or user.auth_provider
        ):
            self._warned = True
            log.warning("credentials are not sent over plain HTTP", server=str(server))
        if server.login:
            authorization = basic(*server.login)
        elif grant.token:
            authorization = f"Bearer {grant.token}"
        material = Material(
            authority, cluster.insecure_skip_tls_verify, certificate or grant.certificate, key or grant.key
        )
        return Access(
            server=server,
            tls=self._context(material) if "https" in (server.scheme, proxy and proxy.scheme) else None,
            server_name=_server_name(cluster.tls_server_name),
            proxy=proxy,
            headers=(authorization and header("Authorization", authorization, "the token"))
            + _impersonation(user),
            compress=not (cluster.disable_compression or near),
            namespace=choice.namespace or "default",
            reload_at=min(time.monotonic() + lasts, grant.renew_at),
        )

    def _run(self, plugin: Plugin, rejected: bool) -> Grant:
        last = self._granted
        if rejected or not last or last[0] != plugin or time.monotonic() >= last[1].renew_at:
            last = self._granted = plugin, plugin.run()
        return last[1]

    def _context(self, material: Material) -> SSLContext:
        if not self._tls or self._tls[0] != material:  # pooled connections belong to their context
            self._tls = material, material.context()
        return self._tls[1]


def server_of(choice: Choice) -> Address:
    url = choice.cluster.value.server
    if not url:
        raise ConfigError(f"the cluster {choice.cluster.name!r} has no server")
    subject = f"the server of cluster {choice.cluster.name!r}"
    if "://" in url:
        return Address.parse(url, subject)
    bare = Address.parse(f"http://{url}", subject)
    return Address.parse(url, subject) if bare.path else bare


def _check(choice: Choice) -> None:
    user, subject = choice.user.value, f"the user {choice.user.name!r}"
    if user.token and (user.username or user.password):
        raise ConfigError(f"{subject} sets both a token and a username or password: remove one")
    if user.exec and user.auth_provider:
        raise ConfigError(f"{subject} sets both exec and auth-provider: remove one")
    if (user.as_uid or user.as_groups or user.as_user_extra) and not user.as_user:
        raise ConfigError(f"{subject} sets as-uid, as-groups or as-user-extra without `as`")


def _key_pair(entry: Entry[User]) -> tuple[bytes, bytes]:
    user = entry.value
    if not (user.client_certificate or user.client_certificate_data):
        return b"", b""
    certificate = entry.content("client-certificate", user.client_certificate, user.client_certificate_data)
    key = entry.content("client-key", user.client_key, user.client_key_data)
    if not (certificate and key):
        raise ConfigError(f"the user {entry.name!r} needs both a client-certificate and a client-key")
    return certificate, key


def _static_authorization(entry: Entry[User]) -> str:
    user = entry.value
    token = user.token
    if user.token_file:
        with suppress(*([ConfigError] if token else [])):
            path = entry.path(user.token_file)
            if not (read := read_file(path, "the token").decode(errors="replace").strip()):
                raise ConfigError(f"the token file {path} is empty")
            token = read
    if token and user.username:
        raise ConfigError(f"the user {entry.name!r} sets both a tokenFile and a username: remove one")
    return f"Bearer {token}" if token else user.username and basic(user.username, user.password)


def _provide(entry: Entry[User], needed: bool) -> Grant:
    from quiesce.controller.api import oidc

    provider = entry.value.auth_provider
    assert provider
    if provider.name != "oidc":
        raise ConfigError(
            f"the auth-provider {provider.name!r} is not supported: use the vendor's exec plugin"
        )
    oidc.check(provider.config)
    return oidc.grant(entry, provider.config) if needed else Grant()


def _server_name(text: str) -> str:
    try:
        return text and host_name(text)
    except ValueError:
        raise ConfigError("the tls-server-name is not a host name") from None


def _impersonation(user: User) -> str:
    lines = [header("Impersonate-User", user.as_user, "`as`")] if user.as_user else []
    lines += [header("Impersonate-Uid", user.as_uid, "as-uid")] if user.as_uid else []
    lines += [header("Impersonate-Group", group, "as-groups") for group in user.as_groups]
    for key, values in user.as_user_extra.items():
        name = "Impersonate-Extra-" + quote(key, safe="!#$&'*+^`|")
        lines += [header(name, value, "as-user-extra") for value in values]
    return "".join(lines)

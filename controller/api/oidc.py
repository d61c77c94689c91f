"""The `oidc` auth provider: an ID token from the kubeconfig, refreshed at its issuer when it has expired.

It blocks, so it runs on the loader's thread.
"""

import asyncio
import os
import tempfile
import time
from base64 import urlsafe_b64decode
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote_plus, urlencode, urlsplit

import msgspec

from quiesce.controller.api.access import Access, Address, basic, header
from quiesce.controller.api.connections import USER_AGENT, Pool
from quiesce.controller.api.dialing import cause_of
from quiesce.controller.api.kubeconfig import Entry, User, decode_base64, document_of, read_file
from quiesce.controller.api.plugins import Grant
from quiesce.controller.api.proxies import proxy_for
from quiesce.controller.api.replies import Reply
from quiesce.controller.api.tls import Material
from quiesce.controller.errors import ConfigError
from quiesce.controller.manifests.yamltext import to_yaml

EARLY = 10.0
"""A token counts as expired this long before it is."""
TIMEOUT = 30.0
LOCK_WAIT = 2.0
_KEYS = {
    *("idp-issuer-url", "client-id", "client-secret", "id-token", "refresh-token"),
    *("idp-certificate-authority", "idp-certificate-authority-data"),
    "extra-scopes",  # for the tool that first signed in: a refresh cannot add scopes
}


def check(config: dict[str, str]) -> None:
    if unknown := config.keys() - _KEYS:
        raise ConfigError(f"the oidc auth-provider has the unknown field {min(unknown).split(':')[0][:40]!r}")
    for key in ("idp-issuer-url", "client-id"):
        if not config.get(key):
            raise ConfigError(f"the oidc auth-provider has no {key}")


def grant(user: Entry[User], config: dict[str, str]) -> Grant:
    token = config.get("id-token", "")
    if not token or _lasts(token) <= 0:
        if not config.get("refresh-token"):
            raise ConfigError("the oidc id-token has expired, and there is no refresh-token: sign in again")
        assert user.file
        # An issuer may take each refresh token only once, so none is spent unless its successor can be kept.
        with _locked(user.file):
            pass
        tokens = asyncio.run(_refresh(config))
        with _locked(user.file):
            _save(user.file, user.name, tokens)
        token = tokens["id-token"]
    return Grant(token, renew_at=time.monotonic() + max(1.0, _lasts(token)))


def _lasts(token: str) -> float:
    try:
        _, claims, _ = token.split(".")
        expiry = msgspec.json.decode(urlsafe_b64decode(claims + "=="), type=dict).get("exp", 0)
        return float(expiry) - EARLY - time.time()
    except (ValueError, TypeError, OverflowError, RecursionError, msgspec.DecodeError):
        raise ConfigError("the oidc id-token is not a JWT") from None


async def _refresh(config: dict[str, str]) -> dict[str, str]:
    material = Material(_authority(config))
    found = await _ask(f"{config['idp-issuer-url'].rstrip('/')}/.well-known/openid-configuration", material)
    if not (endpoint := _texts(found).get("token_endpoint")):
        raise ConfigError(f"the oidc issuer names no token_endpoint (HTTP {found.code})")
    form = {"grant_type": "refresh_token", "refresh_token": config["refresh-token"]}
    client, secret = config["client-id"], config.get("client-secret", "")
    login = header("Authorization", basic(quote_plus(client), quote_plus(secret)), "client-id")
    reply = await _ask(endpoint, material, form, login)
    if reply.code != 200:  # OAuth lets an issuer take the client's name in the form instead
        form |= {"client_id": client} | ({"client_secret": secret} if secret else {})
        reply = await _ask(endpoint, material, form)
    tokens = _texts(reply)
    if not tokens.get("id_token"):
        raise ConfigError(
            f"the oidc issuer gave no id_token for the refresh-token (HTTP {reply.code}): sign in again"
        )
    return {
        "id-token": tokens["id_token"],
        "refresh-token": tokens.get("refresh_token") or form["refresh_token"],
    }


def _authority(config: dict[str, str]) -> bytes:
    if data := config.get("idp-certificate-authority-data"):
        try:
            return decode_base64(data)
        except ValueError:
            raise ConfigError("the idp-certificate-authority-data is not base64") from None
    path = config.get("idp-certificate-authority")
    return read_file(Path(path), "the idp-certificate-authority") if path else b""


def _texts(reply: Reply) -> dict[str, str]:
    with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        fields = msgspec.json.decode(reply.body if reply.code == 200 else b"{}", type=dict[str, Any])
        return {name: value for name, value in fields.items() if isinstance(value, str)}
    return {}


async def _ask(url: str, material: Material, form: dict[str, str] | None = None, login: str = "") -> Reply:
    target = Address.parse(url, "the oidc issuer's address")
    if target.scheme != "https" and not target.is_loopback:
        raise ConfigError(f"the oidc issuer at {target.origin} is not on https")
    parts = urlsplit(url)
    path = ("/" if parts.path.endswith("/") else "") + (f"?{parts.query}" if parts.query else "")
    deadline = time.monotonic() + TIMEOUT
    with closing(Pool(Access(target, material.context(), proxy=proxy_for(target), headers=login))) as pool:
        body, content_type = urlencode(form or {}).encode(), "application/x-www-form-urlencoded"
        request = pool.request(
            "POST" if form else "GET", path, body, content_type, "application/json", USER_AGENT
        )
        try:
            connection = await pool.connect(deadline)
            connection.expire_at(deadline)
            return await connection.exchange(request)
        except OSError as error:
            raise ConfigError(f"cannot reach the oidc issuer at {target.origin}: {cause_of(error)}") from None


@contextmanager
def _locked(file: Path) -> Iterator[None]:
    """Holds the lock that kubectl takes to write a kubeconfig."""
    lock, deadline = Path(f"{file}.lock"), time.monotonic() + LOCK_WAIT
    try:
        while lock.exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        lock.touch(0, exist_ok=False)
        try:
            yield
        finally:
            lock.unlink()
    except OSError as error:
        raise ConfigError(f"cannot save a refreshed oidc token: {error.filename}: {error.strerror}") from None


def _save(file: Path, user: str, tokens: dict[str, str]) -> None:
    document, real = document_of(read_file(file, "the kubeconfig"), str(file)), file.resolve()
    try:
        (entry,) = (each for each in document["users"] if (each.get("name") or "") == user)
        entry["user"]["auth-provider"]["config"] |= tokens
    except (KeyError, TypeError, ValueError, AttributeError):
        raise ConfigError(f"cannot save a refreshed oidc token: {file} no longer has its user") from None
    with tempfile.TemporaryDirectory(dir=real.parent) as folder:
        new, old = Path(folder, real.name), real.stat()
        new.write_text(to_yaml(document), encoding="utf-8")
        new.chmod(old.st_mode)
        with suppress(PermissionError, AttributeError):
            os.chown(new, old.st_uid, old.st_gid)
        new.replace(real)

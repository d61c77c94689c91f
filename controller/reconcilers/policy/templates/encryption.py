"""Decrypts the `$ocm_encrypted:` values that a hub puts into a policy."""

import re
from base64 import b64decode
from dataclasses import dataclass, field

from quiesce.controller import APIResource
from quiesce.controller.reconcilers.policy.cluster import FAILURES
from quiesce.controller.reconcilers.policy.reads import View
from quiesce.controller.reconcilers.policy.secrecy import Secrets
from quiesce.controller.reconcilers.policy.templates import TemplateError

KEY_SECRET = "policy-encryption-key"
_SECRETS = APIResource("secrets", "Secret", namespaced=True, api_version="v1")
_ENCRYPTED = re.compile(r"\$ocm_encrypted:([A-Za-z0-9+/=]+)")


@dataclass(frozen=True)
class Keys:
    iv: bytes
    keys: tuple[bytes, ...] = field(repr=False)
    """The current key, then the one before it."""

    @classmethod
    async def load(cls, view: View, namespace: str, annotation: str) -> "Keys":
        """Raises `ValueError`."""
        try:
            iv = b64decode(annotation, validate=True)
        except ValueError:
            iv = b""
        if len(iv) != 16:
            raise ValueError("the encryption-iv annotation must be 16 bytes in base64")
        problem = f"failed to get the encryption key from Secret {namespace}/{KEY_SECRET}"
        try:
            secret = await view.get(_SECRETS, namespace, KEY_SECRET)
        except FAILURES as error:
            raise ValueError(f"{problem}: {error}") from error
        if secret is None:
            raise ValueError(f'{problem}: secrets "{KEY_SECRET}" not found')
        key, previous = (
            b64decode(str(secret.at("data", name, default=""))) for name in ("key", "previousKey")
        )
        keys = (key, previous) if previous else (key,)
        if any(len(each) not in (16, 24, 32) for each in keys):
            raise ValueError(f"{problem}: an AES key is 16, 24 or 32 bytes long")
        return cls(iv, keys)

    def decrypt_all(self, text: str, secrets: Secrets) -> tuple[tuple[str, str], ...]:
        """Each encrypted value in `text`, the longest first, and what replaces it. Raises `TemplateError`."""
        plain = {found[0]: self._decrypt(found[1]) for found in _ENCRYPTED.finditer(text)}
        for value in plain.values():
            secrets.add(value)
        return tuple(
            (each, plain[each].replace("\n", "\\n")) for each in sorted(plain, key=len, reverse=True)
        )

    def _decrypt(self, value: str) -> str:
        # Imported late: it costs `dryrun` more than a small policy does.
        from cryptography.hazmat.primitives import ciphers, padding

        for key in self.keys:
            decryptor = ciphers.Cipher(ciphers.algorithms.AES(key), ciphers.modes.CBC(self.iv)).decryptor()
            unpadder = padding.PKCS7(128).unpadder()
            try:
                padded = decryptor.update(b64decode(value)) + decryptor.finalize()
                return (unpadder.update(padded) + unpadder.finalize()).decode()
            except ValueError:
                continue
        raise TemplateError("decryption failed: the value is damaged, or was encrypted with another key")

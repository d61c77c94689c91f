"""TLS settings that trust and refuse what Go's do."""

import os
import re
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from quiesce.controller.errors import ConfigError

_BLOCK = re.compile(rb"-----BEGIN ([A-Z ]++)-----[A-Za-z0-9+/=\s]++-----END \1-----")


@dataclass(frozen=True, repr=False)
class Material:
    """All in PEM. With no `authority`, the system's are trusted."""

    authority: bytes = b""
    insecure: bool = False
    certificate: bytes = b""
    key: bytes = b""

    def context(self) -> ssl.SSLContext:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # the cluster's CA may be an intermediate
        tls.hostname_checks_common_name = False
        if self.insecure:
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        elif self.authority:
            try:
                tls.load_verify_locations(cadata=_blocks(self.authority, b"CERTIFICATE").decode())
            except (ssl.SSLError, ValueError):
                raise ConfigError("the certificate-authority holds no valid certificate in PEM") from None
        else:
            tls.load_default_certs()
        if self.certificate:
            pem = _blocks(self.certificate, b"CERTIFICATE") + _blocks(self.key, b"PRIVATE KEY")
            try:
                with as_file(pem) as path:
                    tls.load_cert_chain(path, password="")
            except ssl.SSLError as error:
                cause = (error.reason or "not PEM, or encrypted").lower().replace("_", " ")
                raise ConfigError(
                    f"the client-certificate and client-key are no usable pair: {cause}"
                ) from None
        return tls


def _blocks(pem: bytes, label: bytes) -> bytes:
    """OpenSSL refuses some of the text that people keep between blocks."""
    return b"".join(block[0] + b"\n" for block in _BLOCK.finditer(pem) if block[1].endswith(label))


@contextmanager
def as_file(content: bytes) -> Iterator[str]:
    """`ssl` loads keys only from files. On Linux this one is in memory: a Pod may have no writable disk."""
    in_memory = hasattr(os, "memfd_create")
    with os.fdopen(os.memfd_create("tls"), "wb") if in_memory else tempfile.NamedTemporaryFile() as file:
        file.write(content)
        file.flush()
        yield f"/proc/self/fd/{file.fileno()}" if in_memory else file.name

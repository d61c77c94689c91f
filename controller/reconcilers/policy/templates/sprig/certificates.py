"""Private keys and X.509 certificates, in PEM."""

import ipaddress
from datetime import UTC, datetime, timedelta
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import dsa, ec, ed25519, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID

from ..go.fmt import show
from ..go.values import GoError, List, Struct, to_bytes, to_text
from .encodings import base64_bytes
from .registry import Functions

FUNCTIONS = Functions()
named = FUNCTIONS.named


class Certificate(Struct):
    go_type = name = "sprig.certificate"


def _pem(key: Any) -> str:
    formats = serialization.PrivateFormat
    form = formats.PKCS8 if isinstance(key, ed25519.Ed25519PrivateKey) else formats.TraditionalOpenSSL
    return to_text(key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()))


def _key(pem: str) -> Any:
    try:
        return serialization.load_pem_private_key(to_bytes(pem), None)
    except (TypeError, ValueError):
        raise GoError("parsing private key: no usable PEM data in input") from None


def _new_key() -> str:
    return _pem(rsa.generate_private_key(65537, 2048))


@named("genPrivateKey")
def private_key(kind: str) -> str:
    match kind:
        case "" | "rsa":
            return _pem(rsa.generate_private_key(65537, 4096))
        case "dsa":
            return _pem(dsa.generate_private_key(2048))
        case "ecdsa":
            return _pem(ec.generate_private_key(ec.SECP256R1()))
        case "ed25519":
            return _pem(ed25519.Ed25519PrivateKey.generate())
    return f"Unknown type {kind}"


@named("buildCustomCert")
def custom(certificate: str, key: str) -> Certificate:
    certificate, key = to_text(base64_bytes(certificate)), to_text(base64_bytes(key))
    x509.load_pem_x509_certificate(to_bytes(certificate))
    _key(key)
    return Certificate({"Cert": certificate, "Key": key})


@named("genCA")
def authority(name: str, days: int) -> Certificate:
    return authority_with_key(name, days, _new_key())


@named("genCAWithKey")
def authority_with_key(name: str, days: int, key: str) -> Certificate:
    return _issue(name, [], days, _key(key), is_authority=True)


@named("genSelfSignedCert")
def self_signed(name: str, addresses: List, hosts: List, days: int) -> Certificate:
    return self_signed_with_key(name, addresses, hosts, days, _new_key())


@named("genSelfSignedCertWithKey")
def self_signed_with_key(name: str, addresses: List, hosts: List, days: int, key: str) -> Certificate:
    return _issue(name, _names(addresses, hosts), days, _key(key))


@named("genSignedCert")
def signed(name: str, addresses: List, hosts: List, days: int, issuer: Certificate) -> Certificate:
    return signed_with_key(name, addresses, hosts, days, issuer, _new_key())


@named("genSignedCertWithKey")
def signed_with_key(
    name: str, addresses: List, hosts: List, days: int, issuer: Certificate, key: str
) -> Certificate:
    return _issue(name, _names(addresses, hosts), days, _key(key), issuer)


def _names(addresses: List, hosts: List) -> list[x509.GeneralName]:
    if odd := [each for each in (*addresses, *hosts) if not isinstance(each, str)]:
        raise GoError(f"error processing alternate name: {show(odd[0])} is not a string")
    return [*map(x509.DNSName, hosts), *(x509.IPAddress(ipaddress.ip_address(each)) for each in addresses)]


def _issue(
    name: str,
    names: list[x509.GeneralName],
    days: int,
    key: Any,
    issuer: Certificate | None = None,
    *,
    is_authority: bool = False,
) -> Certificate:
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)] if name else [])
    parent = issuer and x509.load_pem_x509_certificate(to_bytes(issuer.fields["Cert"]))
    signer, now = _key(issuer.fields["Key"]) if issuer else key, datetime.now(UTC)
    usage = x509.KeyUsage(True, False, True, False, False, is_authority, False, False, False)
    purposes = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
    builder = (
        x509.CertificateBuilder(parent.subject if parent else subject, subject, key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now)
        .not_valid_after(now + timedelta(days))
        .add_extension(usage, critical=True)
        .add_extension(x509.ExtendedKeyUsage(purposes), critical=False)
        .add_extension(x509.BasicConstraints(is_authority, None), critical=True)
    )
    if names:
        builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=not name)
    if is_authority:
        builder = builder.add_extension(
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False
        )
    if issuer:
        identifier = x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key())
        builder = builder.add_extension(identifier, critical=False)
    digest = None if isinstance(signer, ed25519.Ed25519PrivateKey) else hashes.SHA256()
    certificate = builder.sign(signer, digest).public_bytes(serialization.Encoding.PEM)
    return Certificate({"Cert": certificate.decode(), "Key": _pem(key)})

"""Random values, passwords and AES. The libraries are imported late: few templates need them."""

import hashlib
import hmac
import os
import random
import string
import uuid
from base64 import b64encode
from typing import Any

from ..go.calls import Callee
from ..go.values import GoError, Uint32, runes, to_bytes, to_text
from .encodings import base64_bytes
from .registry import Functions

FUNCTIONS = Functions()
named = FUNCTIONS.named

_RANDOM = random.SystemRandom()
_BLOCK = 16


def _random_text(alphabet: str) -> Callee:
    def text(count: int) -> str:
        return "".join(_RANDOM.choices(alphabet, k=count))

    return text


FUNCTIONS.update(
    randAlpha=_random_text(string.ascii_letters),
    randAlphaNum=_random_text(string.ascii_letters + string.digits),
    randNumeric=_random_text(string.digits),
    randAscii=_random_text("".join(map(chr, range(32, 127)))),
)


@named("randBytes")
def random_bytes(count: int) -> str:
    return b64encode(os.urandom(count)).decode()


@named("randInt")
def random_int(start: int, stop: int) -> int:
    return _RANDOM.randrange(start, stop)


@named("shuffle")
def shuffle(text: str) -> str:
    return "".join(_RANDOM.sample(runes(text), len(text)))


@named("uuidv4")
def uuid4() -> str:
    return str(uuid.uuid4())


@named("bcrypt")
def bcrypt_hash(password: str) -> str:
    import bcrypt

    if len(data := to_bytes(password)) > 72:
        return "failed to encrypt string with bcrypt: bcrypt: password length exceeds 72 bytes"
    return bcrypt.hashpw(data, bcrypt.gensalt(10, b"2a")).decode()


@named("htpasswd")
def htpasswd(user: str, password: str) -> str:
    return f"invalid username: {user}" if ":" in user else f"{user}:{bcrypt_hash(password)}"


# The tables of the Master Password algorithm: the shapes of each type of password, and what a letter stands for.
_LONG = "CvcvnoCvcvCvcv CvcvCvcvnoCvcv CvcvCvcvCvcvno CvccnoCvcvCvcv CvccCvcvnoCvcv CvccCvcvCvcvno"
_LONG += " CvcvnoCvccCvcv CvcvCvccnoCvcv CvcvCvccCvcvno CvcvnoCvcvCvcc CvcvCvcvnoCvcc CvcvCvcvCvccno"
_LONG += " CvccnoCvccCvcv CvccCvccnoCvcv CvccCvccCvcvno CvcvnoCvccCvcc CvcvCvccnoCvcc CvcvCvccCvccno"
_LONG += " CvccnoCvcvCvcc CvccCvcvnoCvcc CvccCvcvCvccno"
_SHAPES = {
    "maximum": "anoxxxxxxxxxxxxxxxxx axxxxxxxxxxxxxxxxxno",
    "long": _LONG,
    "medium": "CvcnoCvc CvcCvcno",
    "short": "Cvcn",
    "basic": "aaanaaan aannaaan aaannaaa",
    "pin": "nnnn",
}
_CONSONANTS = "bcdfghjklmnpqrstvwxyz"
_LETTERS = f"AEIOUaeiou{_CONSONANTS.upper()}{_CONSONANTS}"
_CLASSES = {
    "C": _CONSONANTS.upper(),
    "c": _CONSONANTS,
    "v": "aeiou",
    "a": _LETTERS,
    "n": string.digits,
    "o": "@&%?,=[]_:-+*$#!'^~;()/.",
    "x": f"{_LETTERS}{string.digits}!@#$%^&*()",
}


@named("derivePassword")
def derive_password(counter: Uint32, kind: str, password: str, user: str, site: str) -> str:
    def scoped(text: str) -> bytes:
        return b"com.lyndir.masterpassword" + len(data := to_bytes(text)).to_bytes(4) + data

    if kind not in _SHAPES:
        return f"cannot find password template {kind}"
    key = hashlib.scrypt(to_bytes(password), salt=scoped(user), n=32768, r=8, p=2, maxmem=64 << 20)
    choice, *seed = hmac.digest(key, scoped(site) + (counter % 2**32).to_bytes(4), "sha256")
    shapes = _SHAPES[kind].split()
    classes = (_CLASSES[letter] for letter in shapes[choice % len(shapes)])
    return "".join(each[byte % len(each)] for each, byte in zip(classes, seed, strict=False))


def _aes(password: str, iv: bytes) -> Any:
    from cryptography.hazmat.primitives import ciphers

    return ciphers.Cipher(
        ciphers.algorithms.AES(to_bytes(password)[:32].ljust(32, b"\0")), ciphers.modes.CBC(iv)
    )


@named("encryptAES")
def encrypt(password: str, text: str) -> str:
    data, iv = to_bytes(text), os.urandom(_BLOCK)
    padding = _BLOCK - len(data) % _BLOCK
    return (
        text
        and b64encode(iv + _aes(password, iv).encryptor().update(data + bytes([padding] * padding))).decode()
    )


@named("decryptAES")
def decrypt(password: str, text: str) -> str:
    if not text:
        return ""
    data = base64_bytes(text)
    if len(data) <= _BLOCK or len(data) % _BLOCK:
        raise GoError("crypto/cipher: input not full blocks")
    plain = _aes(password, data[:_BLOCK]).decryptor().update(data[_BLOCK:])
    if plain[-1] > len(plain):
        raise GoError("the password is wrong, or the text is damaged")
    return to_text(plain[: len(plain) - plain[-1]])

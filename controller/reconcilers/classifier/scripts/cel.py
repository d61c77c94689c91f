"""CEL rules: the standard library, and one variable, `resource`.

The library cuts a `str` or `bytes` that it is given at the first NUL. It takes literals and bytearrays whole.
"""

import functools
import re
from collections.abc import Callable

import msgspec
from cel_expr_python import cel

from .jobs import Rule, ScriptError

_RULES = cel.NewEnv(variables={"resource": cel.Type.DYN})
_MATCHES = cel.NewEnv(variables={"text": cel.Type.BYTES, "pattern": cel.Type.BYTES}).compile(
    "string(text).matches(string(pattern))"
)
_MISSING_FIELD = re.compile(
    "Key not found in map|Applying SELECT to non-message type|Invalid container type: 'null_type'|Index error"
)

_compile = functools.lru_cache(maxsize=1024)(_RULES.compile)


def compile_rule(rule: Rule, *, confidential: bool) -> Callable[[bytes], bool]:
    """The rule as a test of one object, given as JSON. A missing field is false; any other fault raises."""

    def failure(cause: str) -> ScriptError:
        return ScriptError(f"CEL rule {rule.name!r} {cause}")

    try:
        expression = _compile(rule.rule)
    except RuntimeError as error:
        raise failure(f"does not compile: {_cause(error)}") from None
    if expression.return_type() not in (cel.Type.BOOL, cel.Type.DYN):
        raise failure(f"yields {expression.return_type().name().lower()}, not a boolean")

    def evaluate(obj: bytes) -> cel.Value:
        if not _has_nul(obj):
            return expression.eval(data={"resource": msgspec.json.decode(obj)})
        try:
            # JSON is a CEL literal, and the rule has compiled alone, so it cannot reach out of its place.
            with_literal = _RULES.compile(f"[dyn({obj.decode()})].map(resource, {rule.rule}\n)[0]")
        except RuntimeError:
            raise failure("cannot read an object that holds a NUL and is this large or deep") from None
        return with_literal.eval()

    def test(obj: bytes) -> bool:
        try:
            result = evaluate(obj)
        except RuntimeError as error:
            cause = _cause(error)
        else:
            if result.type() == cel.Type.BOOL:
                return bool(result.value())
            if result.type() != cel.Type.ERROR:
                raise failure(f"yields {result.type().name().lower()}, not a boolean")
            cause = _cause(result.value())
            if _MISSING_FIELD.match(cause):
                return False
        raise failure("failed (the cause could quote a Secret)" if confidential else f"failed: {cause}")

    return test


def regex_matches(pattern: str, text: str) -> bool:
    """Search with CEL's engine, RE2, whose syntax is that of Go's `regexp`."""
    result = _MATCHES.eval(data={"text": bytearray(text, "utf-8"), "pattern": bytearray(pattern, "utf-8")})
    if result.type() == cel.Type.ERROR:
        raise ValueError(_cause(result.value()))
    return bool(result.value())


def _has_nul(json: bytes) -> bool:
    return rb"\u0000" in json and rb"\u0000" in json.replace(rb"\\", b"")


def _cause(error: object) -> str:
    """The first line of a message, without the status codes around it."""
    return re.sub(r"^([A-Z_]+: )+(<input>:)?| \[[A-Z_]+\]$", "", str(error).partition("\n")[0])

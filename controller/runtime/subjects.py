"""What a replica says of each controller, so that the ring can tell it from another operator's of the same name."""

import base64
import inspect
import json
import re
import tomllib
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from types import CodeType
from typing import Any

from quiesce.controller.coordination.records import Subject
from quiesce.controller.runtime.controller import Controller
from quiesce.controller.runtime.options import Options

POD_TOKEN = Path("/var/run/secrets/kubernetes.io/serviceaccount/token")
_PLAIN_FOLDERS = ("src", "app", "operator", "controller")


def subject_of(controller: Controller[Any], options: Options) -> Subject:
    function = inspect.unwrap(controller.reconciler or print)
    code: CodeType | None = getattr(function, "__code__", None)
    operator = (
        options.leader_election_id
        or _service_account()
        or operator_name(Path(code.co_filename if code else ""))
    )
    watched = [controller.kind.scope.namespace] if controller.kind.scope.namespace else options.namespaces
    return Subject(controller.kind.group_kind, operator, _digest(function), tuple(sorted(watched)))


def operator_name(file: Path) -> str:
    """The name of a file's project, or else of its folder; and then the file's own, unless that is `main`."""
    file = file.resolve()
    folder = next((each.name for each in file.parents if each.name not in _PLAIN_FOLDERS), "")
    name = _project_of(file) or folder
    if file.stem.strip("_") not in ("main", "init", name):
        name = f"{name}-{file.stem}"
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-") or "operator"


def _project_of(file: Path) -> str:
    for folder in file.parents:
        with suppress(OSError, KeyError, ValueError):
            return str(tomllib.loads((folder / "pyproject.toml").read_text())["project"]["name"])
    return ""


def _service_account() -> str:
    """In a Pod, every operator's file may well be /app/main.py."""
    with suppress(OSError, IndexError, KeyError, ValueError):
        claims = json.loads(base64.urlsafe_b64decode(POD_TOKEN.read_text().split(".")[1] + "=="))
        return str(claims["sub"]).rpartition(":")[2]
    return ""


def _digest(function: Callable[..., Any]) -> str:
    """Of its code, and the constants that it names. It is too short to give one of those away."""
    if not inspect.isfunction(function):
        return ""
    code, variables = function.__code__, inspect.getclosurevars(function)
    values = [*code.co_consts, *variables.globals.values(), *variables.nonlocals.values()]
    plain = sorted(repr(each) for each in values if isinstance(each, str | int | float))
    return sha256(repr((code.co_code, code.co_names, plain)).encode()).hexdigest()[:4]

"""How a fault has a canary misbehave, inside its replica.

It asks by an annotation. The rest goes through files in a folder, so that it works while the event loop is blocked
or the API server is down.
"""

import fcntl
import os
import time
from pathlib import Path
from typing import NamedTuple

from quiesce.controller import Object, Resource

ANNOTATION = "chaos.quiesce.dev/mischief"
FOLDER_VARIABLE = "CHAOS_FOLDER"
OVERLAPS = "overlaps"
"""A file with a line for each reconcile that began while a call for the same key was still running."""

_done: set[str] = set()


class Mischief(NamedTuple):
    pid: int
    """The process that is to do it. 0 is any."""
    place: str
    deed: str
    token: str

    @property
    def annotation(self) -> str:
        return " ".join(map(str, self))

    def begun(self, folder: Path) -> Path:
        return folder / f"{self.token}.begun"

    def ended(self, folder: Path) -> Path:
        return folder / f"{self.token}.ended"

    def block(self) -> None:
        """Until the fault says so."""
        self.begun(_folder()).touch()
        while not self.ended(_folder()).exists():
            time.sleep(0.05)

    def occupy(self, controller: str, key: str) -> None:
        """Block with the key's file locked. The kernel frees the lock just when the call, or its process, ends."""
        with _lock_file(controller, key).open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            self.block()


def misbehave(obj: Object | Resource, here: str) -> Mischief | None:
    """Raise or block if the object asks for that. Other deeds are the caller's. All but `loop` are done once."""
    if ANNOTATION not in obj.annotations:
        return None
    pid, *rest = obj.annotations[ANNOTATION].split()
    asked = Mischief(int(pid), *rest)
    if asked.place != here or asked.pid not in (0, os.getpid()) or asked.token in _done:
        return None
    if asked.deed != "loop":
        _done.add(asked.token)
    if asked.deed in ("raise", "hang", "loop"):
        asked.begun(_folder()).touch()
    if asked.deed == "raise":
        raise RuntimeError("mischief")
    if asked.deed == "block":
        asked.block()
    return asked


def note_overlap(controller: str, key: str) -> None:
    """Leave word if a call still occupies the key."""
    with _lock_file(controller, key).open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            with (_folder() / OVERLAPS).open("a") as overlaps:
                print(f"process {os.getpid()} began {controller} key {key}", file=overlaps)


def _lock_file(controller: str, key: str) -> Path:
    return _folder() / f"{controller}.{key.replace('/', '.')}.lock"


def _folder() -> Path:
    return Path(os.environ[FOLDER_VARIABLE])

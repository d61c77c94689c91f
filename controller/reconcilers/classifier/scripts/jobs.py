"""What the controller asks of a script worker, and what comes back."""

import msgspec

from quiesce.controller import workers
from quiesce.controller.workers import MIB as MIB


class ScriptError(Exception):
    """A script gave no answer. The message is fit for a status."""


class LimitError(ScriptError):
    """A script was stopped, or lost its worker. Unlike other script errors, a retry may cure this."""


class Limits(workers.Limits, frozen=True):
    """The time is that of one call of a script, or of the rules and the script of one object."""

    input: int = 64 * MIB
    """Bytes of JSON that one call may be given."""


class Rule(msgspec.Struct, frozen=True):
    """A CEL expression over `resource`."""

    name: str
    rule: str


class _Job(msgspec.Struct, tag=True, kw_only=True):
    lua: str
    objects: list[bytes]
    """Each as JSON."""
    confidential: bool = False
    """The objects include Secrets, so no error may quote from them."""


class Filter(_Job):
    """Test each object alone: does any rule, or else the script, select it?"""

    rules: list[Rule]


class Judge(_Job):
    """Run `aggregatedClassification`: do these objects, together, match?"""


class Classify(_Job):
    """Run `classificationLua`: which clusters do these objects name?"""


Job = Filter | Judge | Classify


class Entry(msgspec.Struct, frozen=True):
    """One item of the list that `classificationLua` returned. A field that was no string is None."""

    namespace: str | None = None
    name: str | None = None
    kind: str | None = None


class Answer(msgspec.Struct):
    matches: list[bool | str] = []
    """For `Filter`, the results or errors of as many objects as it got to. For `Judge`, the one result."""
    entries: list[Entry] = []
    error: str = ""
    """Why the job as a whole failed."""
    read_clock: bool = False
    """The script asked for the time, so the answer may change although the objects do not."""

"""The difference between a live object and what a policy would make of it."""

from collections.abc import Iterator
from difflib import Match, SequenceMatcher
from itertools import accumulate

from quiesce.controller import Object, group_of, to_yaml
from quiesce.controller.reconcilers.policy.compare import comparable

REDACTED = (
    "# The difference is redacted because it contains sensitive data. To override, the "
    'spec["object-templates"][].recordDiff field must be set to "InStatus" for the difference to be recorded '
    "in the policy status. Consider existing access to the ConfigurationPolicy objects and the etcd "
    "encryption configuration before you proceed with an override."
)
_SENSITIVE = {
    ("", "ConfigMap"),
    ("", "Secret"),
    ("route.openshift.io", "Route"),
    ("oauth.openshift.io", "OAuthAccessToken"),
    ("oauth.openshift.io", "OAuthAuthorizeToken"),
    ("oauth.openshift.io", "OAuthAuthorizeTokens"),
}
_SHOWN, _HEADER, _CONTEXT = 50, 3, 5
MAX_STEPS = 2_000_000


class _Lines(SequenceMatcher[str]):
    """difflib is quadratic in scattered changes. After `MAX_STEPS`, what is left counts as replaced whole."""

    b2j: dict[str, list[int]]

    def __init__(self, before: list[str], after: list[str]) -> None:
        super().__init__(None, before, after)
        self._steps_to = [0, *accumulate(1 + len(self.b2j.get(line, ())) for line in before)]
        self._steps = 0

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> Match:
        if self._steps > MAX_STEPS:
            return Match(alo, blo, 0)
        self._steps += self._steps_to[-1 if ahi is None else ahi] - self._steps_to[alo]
        return super().find_longest_match(alo, ahi, blo, bhi)


def is_sensitive(obj: Object) -> bool:
    return (group_of(obj["apiVersion"]), obj["kind"]) in _SENSITIVE


def diff(live: Object, updated: Object) -> str:
    """In the unified format."""
    before, after = (to_yaml(comparable(obj)).split("\n") for obj in (live, updated))
    hunks = "".join(f"{line}\n" for line in _hunks(before, after))
    return hunks and f"--- {live.key} : existing\n+++ {live.key} : updated\n{hunks}"


def _hunks(before: list[str], after: list[str]) -> Iterator[str]:
    # A manifest has several lines, so no range is short enough for the format's special cases.
    for group in _Lines(before, after).get_grouped_opcodes(_CONTEXT):
        (_, old, _, new, _), (_, _, old_end, _, new_end) = group[0], group[-1]
        yield f"@@ -{old + 1},{old_end - old} +{new + 1},{new_end - new} @@"
        for tag, old, old_end, new, new_end in group:
            yield from ((" " if tag == "equal" else "-") + line for line in before[old:old_end])
            if tag != "equal":
                yield from ("+" + line for line in after[new:new_end])


def truncate(text: str) -> str:
    lines = text.split("\n")
    if len(lines) <= _SHOWN + _HEADER:
        return text
    return "\n".join([f"# Truncated: showing {_SHOWN}/{len(lines)} diff lines:", *lines[: _SHOWN + _HEADER]])

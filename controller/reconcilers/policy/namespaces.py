"""Which namespaces a `namespaceSelector` picks."""

import re

from quiesce.controller import Object
from quiesce.controller.reconcilers.policy.cluster import FAILURES, NAMESPACES, Cluster
from quiesce.controller.reconcilers.policy.model import NamespaceSelector
from quiesce.controller.reconcilers.policy.reads import Follower, View

_CHARACTER = r"(?:\\.|[^\\\]-])"
_RANGE = re.compile(rf"({_CHARACTER})(?:-({_CHARACTER}))?", re.DOTALL)
_TOKEN = re.compile(rf"\*+|\\.|\[(?>\^?)(?:{_CHARACTER}(?:-{_CHARACTER})?)+\]|[^\\\[]", re.DOTALL)


class SelectedNamespaces(Follower):
    """The selected namespaces, kept up to date one changed namespace at a time."""

    def __init__(self, selector: NamespaceSelector, *, terminating_by_default: bool) -> None:
        super().__init__()
        self.names: set[str] = set()
        self.error = ""
        self.version = 0
        """Grows whenever `names` or `error` changes."""
        self.newest = ""
        """When the youngest of them was created."""
        self._filter: NamespaceFilter | None = None
        try:
            if not selector.empty:
                self._filter = NamespaceFilter(selector, terminating_by_default=terminating_by_default)
        except ValueError as error:
            self.error = str(error)

    @property
    def retry(self) -> bool:
        """Whether the error is the cluster's, and not the selector's own."""
        return bool(self.error and self._filter)

    async def update(self, cluster: Cluster) -> None:
        if self._filter is None or self.changed == set():
            return
        view, problem = View.begin(cluster, self), ""
        changed = None if self.changed is None else {name for _, name in self.changed}
        try:
            if changed is None:
                found = await view.list(NAMESPACES, "", self._filter.labels)
            else:
                await view.cluster.follow(NAMESPACES, "", self._filter.labels)
                found = [each for name in changed if (each := await view.get(NAMESPACES, "", name))]
        except FAILURES as error:
            found, changed, problem = [], None, str(error)
        selected = [namespace for namespace in found if self._filter.selects(namespace)]
        before, after = (
            self.names if changed is None else self.names & changed,
            {each.name for each in selected},
        )
        if before != after or problem != self.error:
            self.names = (self.names - before) | after
            self.error = problem
            self.version += 1
        self.newest = max([self.newest, *(each.metadata.get("creationTimestamp") or "" for each in selected)])
        self.changed = None if problem else set()


class NamespaceFilter:
    """Raises `ValueError` for a bad pattern or label selector."""

    def __init__(self, selector: NamespaceSelector, *, terminating_by_default: bool) -> None:
        self.labels = selector.parse()
        self._include = [_compile("include", pattern) for pattern in selector.include or ["*"]]
        self._exclude = [_compile("exclude", pattern) for pattern in selector.exclude]
        inclusion = selector.terminating_inclusion
        self._terminating = inclusion == "IfMatch" or (inclusion != "Never" and terminating_by_default)

    def selects(self, namespace: Object) -> bool:
        return (
            (self._terminating or not namespace.deleting)
            and self.labels.matches(namespace.labels)
            and any(pattern.fullmatch(namespace.name) for pattern in self._include)
            and not any(pattern.fullmatch(namespace.name) for pattern in self._exclude)
        )


def _compile(field: str, pattern: str) -> re.Pattern[str]:
    """Translate a Go file pattern, which differs from `fnmatch` in `[^a]`, `\\` and having errors."""
    tokens = _TOKEN.findall(pattern)
    if "".join(tokens) != pattern:
        raise ValueError(f"error parsing '{field}' pattern '{pattern}': syntax error in pattern")
    parts = [""]
    for token in tokens:
        if token[0] == "*":
            parts.append("")
        else:
            parts[-1] += "." if token == "?" else _class(token) if token[0] == "[" else re.escape(token[-1])
    if len(parts) == 1:
        return re.compile(parts[0])
    # Each middle part takes its first occurrence for good, so that many stars cannot backtrack.
    return re.compile(parts[0] + "".join(f"(?>.*?{part})" for part in parts[1:-1]) + f".*{parts[-1]}")


def _class(token: str) -> str:
    negated = token[1] == "^"
    ranges = [(low[-1], (high or low)[-1]) for low, high in _RANGE.findall(token[1 + negated : -1])]
    members = "".join(f"{re.escape(low)}-{re.escape(high)}" for low, high in ranges if low <= high)
    return f"[{'^' * negated}\\x00{members}]"

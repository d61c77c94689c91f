"""An `objectDefinition`: what it says literally of its targets, and what it renders to for each."""

import re
from typing import Any

import msgspec

from quiesce.controller import NotServed, Object
from quiesce.controller.reconcilers.policy.cluster import Unwatchable
from quiesce.controller.reconcilers.policy.outcomes import DECODE_ERROR, Outcome, unresolved
from quiesce.controller.reconcilers.policy.templates import is_template
from quiesce.controller.reconcilers.policy.templates.render import Template
from quiesce.controller.reconcilers.policy.templates.renderer import Renderer


class Unresolved(Exception):
    """An object template, or one of its targets, cannot be evaluated."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome.message)
        self.outcome = outcome


class Definition:
    """Raises `Unresolved` if it does not name a kind, or its metadata has the wrong shape."""

    def __init__(self, source: dict[str, Any], index: int, policy: str, renderer: Renderer | None) -> None:
        """Without a `renderer`, templates are left alone."""
        self._index, self._policy = index, policy
        self.source = self.decode(source)
        if not (self.source.get("apiVersion") and self.source.get("kind")):
            problem = "The kind and apiVersion fields are required on the object template"
            raise Unresolved(
                unresolved(DECODE_ERROR, f"{problem} at index {index} in policy {policy}", fatal=False)
            )
        self.api_version: str = self.source["apiVersion"]
        self.kind: str = self.source["kind"].strip()
        text = msgspec.json.encode(source).decode()
        self.template = Template(self.source, renderer) if renderer and is_template(text) else None
        self.templated_name = bool(self.template) and is_template(self.source.name)
        self.templated_namespace = bool(self.template) and is_template(self.source.namespace)
        self.name = "" if self.templated_name else self.source.name.strip()
        self.namespace = "" if self.templated_namespace else self.source.namespace.strip()
        self.reads_object = bool(self.template and re.search(r"\bObject\b|[\s({][.$][\s)|}]", text))
        self.may_skip = bool(self.template) and "skipObject" in text

    def decode(self, value: Any) -> Object:
        """Check the shape of the definition, as written or as rendered."""
        if not isinstance(value, dict):
            raise self.undecodable("the definition is not a map")
        if not isinstance(metadata := value.get("metadata") or {}, dict):
            raise self.undecodable("metadata is not a map")
        if not isinstance(metadata.get("namespace"), str | None):
            raise Unresolved(
                unresolved(DECODE_ERROR, "Error parsing the namespace from the object definition")
            )
        for holder, key in ((value, "apiVersion"), (value, "kind"), (metadata, "name")):
            if not isinstance(holder.get(key), str | None):
                raise self.undecodable(f"{key} is not a string")
        return Object(value)

    def undecodable(self, cause: str) -> Unresolved:
        message = (
            "Decoding error, please check your policy file! Aborting handling the object template at index "
            f"[{self._index}] in policy `{self._policy}` with error = `{cause}`"
        )
        return Unresolved(unresolved(DECODE_ERROR, message))

    def unreadable(self, error: Exception) -> Outcome:
        """The violation for a read that failed."""
        if isinstance(error, NotServed):
            message = (
                f"couldn't find mapping resource with kind {self.kind} in API version {self.api_version}, "
                "please check if you have CRD deployed"
            )
            return unresolved("K8s error", message, retry=True)
        place = f"object-template at index [{self._index}]"
        if isinstance(error, Unwatchable):
            message = f"Error with {place}, it may require evaluationInterval to be set: {error}"
            return unresolved("unwatchable resource", message)
        return unresolved("api error", f"Error retrieving an object for {place}: {error}", retry=True)

    def addressed(self, rendered: Object, namespace: str, name: str) -> Object:
        """`rendered`, about exactly this object."""
        metadata = {
            key: value for key, value in rendered.metadata.items() if key not in ("name", "namespace")
        }
        metadata |= {key: value for key, value in (("name", name), ("namespace", namespace)) if value}
        return Object(rendered, apiVersion=self.api_version, kind=self.kind, metadata=metadata)

    def without_namespace(self, name: str, suffix: str) -> str:
        return f"namespaced object{f' {name}' if name else ''} of kind {self.kind} has no namespace specified {suffix}"

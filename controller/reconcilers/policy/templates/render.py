"""Renders definitions, raw templates and custom messages, in a thread so that the event loop goes on."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import anyio.to_thread

from quiesce.controller import ManifestError, Object
from quiesce.controller.reconcilers.policy.compare import is_secret
from quiesce.controller.reconcilers.policy.reads import View
from quiesce.controller.reconcilers.policy.secrecy import HIDDEN, Secrets
from quiesce.controller.reconcilers.policy.templates import TemplateError, functions
from quiesce.controller.reconcilers.policy.templates.encryption import Keys
from quiesce.controller.reconcilers.policy.templates.gotemplate import SPRIG, Struct
from quiesce.controller.reconcilers.policy.templates.rewrites import rewrite
from quiesce.controller.reconcilers.policy.yamltext import only_document, to_template_yaml

_HOLDS_SECRET = re.compile(r"""kind["']?:\s*["']?Secret\b""")


@dataclass
class Template:
    """An `objectDefinition`, or the text of `object-templates-raw`."""

    source: Object | str
    denied: frozenset[str]

    async def render(self, context: dict[str, Any], view: View, keys: Keys | None, secrets: Secrets) -> Any:
        """The rendered text, parsed. Raises `TemplateError` or `Skipped`."""
        token = functions.rendering.set(functions.Rendering(view, secrets))
        try:
            return await anyio.to_thread.run_sync(self._render, Struct(context), keys, secrets)
        except TemplateError as error:
            step = "parse the template JSON string" if error.parsing else "resolve the template"
            message = f"failed to {step} {self._quoted()}: {secrets.scrub(str(error))}"
            raise TemplateError(message, retry=error.retry) from None
        finally:
            functions.rendering.reset(token)

    @cached_property
    def _text(self) -> str:
        return rewrite(self.source if isinstance(self.source, str) else to_template_yaml(self.source))

    def _render(self, context: Struct, keys: Keys | None, secrets: Secrets) -> Any:
        dialect = functions.dialect(raw=isinstance(self.source, str), denied=self.denied)
        try:
            text = keys.decrypt_all(self._text, secrets) if keys else self._text
        except ValueError as error:
            raise TemplateError(str(error)) from None
        try:
            return only_document(dialect.execute(text, context))
        except ManifestError as error:
            raise TemplateError(f"its output is not valid {error}") from None

    def _quoted(self) -> str:
        """The template as errors show it. They travel in events, so a Secret's own values stay out."""
        if isinstance(self.source, str):
            return HIDDEN if _HOLDS_SECRET.search(self.source) else self.source
        hidden = self.source.keys() & {"data", "stringData"} if is_secret(self.source) else ()
        return str(SPRIG["toJson"](self.source | dict.fromkeys(hidden, HIDDEN)))


async def render_message(source: str, context: dict[str, Any], denied: frozenset[str]) -> str:
    """Raises `TemplateError`."""
    return await anyio.to_thread.run_sync(functions.message_dialect(denied).execute, source, Struct(context))

"""Go templates. Only `gotemplate` imports gotpl, and only a policy that has a template imports it."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from quiesce.controller.reconcilers.policy.templates.render import Template as Template
    from quiesce.controller.reconcilers.policy.templates.render import render_message as render_message
else:
    # gotpl costs `dryrun` more than a small policy does.
    __getattr__, _, _ = lazy_loader.attach(__name__, submod_attrs={"render": ["Template", "render_message"]})

TRUE = ("1", "t", "T", "true", "True", "TRUE")
"""What Go parses as true."""


def is_template(text: object) -> bool:
    return isinstance(text, str) and ("{{" in text or "$ocm_encrypted:" in text)


class TemplateError(Exception):
    """A template cannot be parsed or run. `retry` if the cause may pass by itself."""

    def __init__(self, message: str, *, parsing: bool = False, retry: bool = True) -> None:
        super().__init__(message)
        self.parsing = parsing
        self.retry = retry


class Skipped(BaseException):
    """The template called `skipObject`. It is no `Exception`, so nothing on its way takes it for a failure."""

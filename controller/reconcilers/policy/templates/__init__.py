"""Go templates. They run in worker processes, which the kernel holds to limits of time and memory.

In the controller:  render, renderer, lookups and encryption
Between the two:    jobs
In a worker:        worker, functions, rewrites, yamlv3, and the language itself in go and sprig
"""

TRUE = ("1", "t", "T", "true", "True", "TRUE")
"""What Go parses as true."""


def is_template(text: object) -> bool:
    return isinstance(text, str) and ("{{" in text or "$ocm_encrypted:" in text)


class TemplateError(Exception):
    """A template cannot be parsed or run. `retry` if the cause may pass by itself."""

    def __init__(self, message: str, *, stage: str = "failed", retry: bool = True) -> None:
        super().__init__(message)
        self.stage = stage
        """A `state` of `Rendered`."""
        self.retry = retry


class Skipped(Exception):
    """The template called `skipObject`."""

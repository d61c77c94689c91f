"""What a review says when a user's function fails."""

from structlog.typing import FilteringBoundLogger

from quiesce.controller.errors import QuiesceError


def is_panic(error: BaseException) -> bool:
    return not isinstance(error, QuiesceError)


def report(error: BaseException, log: FilteringBoundLogger, event: str) -> str:
    """Log a failure, and return its cause as the caller may see it: a panic's text may quote any object."""
    cause = f"{type(error).__name__}; see the replica's log" if is_panic(error) else str(error)
    log.error(event, error=cause, exc_info=error if is_panic(error) else None)
    return cause

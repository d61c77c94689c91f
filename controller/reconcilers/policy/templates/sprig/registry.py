"""Gives functions the names that templates call them by."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

from ..go.calls import Callee
from ..go.values import GoError

F = TypeVar("F", bound=Callee)


class Functions(dict[str, Callee]):
    def named(self, *names: str) -> Callable[[F], F]:
        def register(function: F) -> F:
            self.update(dict.fromkeys(names, function))
            return function

        return register

    def lenient(self, *names: str, fallback: Callable[..., Any]) -> Callable[[F], F]:
        """Under these names it does not fail, but gives what `fallback` makes of its arguments."""

        def register(function: F) -> F:
            @wraps(function)
            def forgiving(*arguments: Any) -> Any:
                try:
                    return function(*arguments)
                except GoError:
                    return fallback(*arguments)

            self.named(*names)(forgiving)
            return function

        return register

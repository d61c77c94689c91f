"""A parsed template. An expression prints as errors quote it, and `at` is where they place it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias


@dataclass(slots=True)
class Constant:
    at: int
    text: str
    value: Any
    """`None` for `nil`."""

    def __str__(self) -> str:
        return self.text


@dataclass(slots=True)
class Function:
    at: int
    name: str
    function: Callable[..., Any]

    def __str__(self) -> str:
        return self.name


@dataclass(slots=True)
class Path:
    """Any number of fields of the dot (`""`), of a variable, or of an expression."""

    at: int
    root: "str | Function | Pipeline"
    fields: list[str]

    def __str__(self) -> str:
        return ".".join([_operand(self.root), *self.fields]) or "."


@dataclass(slots=True)
class Command:
    at: int
    head: "Operand"
    arguments: "list[Operand]"

    def __str__(self) -> str:
        return " ".join(map(_operand, (self.head, *self.arguments)))


@dataclass(slots=True)
class Pipeline:
    at: int
    variables: list[str] = field(default_factory=list)
    assigns: bool = False
    """With `=`, and not `:=`."""
    commands: list[Command] = field(default_factory=list)

    def __str__(self) -> str:
        declared = f"{', '.join(self.variables)} {'=' if self.assigns else ':='} " if self.variables else ""
        return declared + " | ".join(map(str, self.commands))


@dataclass(slots=True)
class Branch:
    keyword: str
    """`if`, `with` or `range`."""
    pipeline: Pipeline
    body: "list[Statement]"
    otherwise: "list[Statement]"


@dataclass(slots=True)
class Include:
    at: int
    name: str
    pipeline: Pipeline | None

    def __str__(self) -> str:
        return f'{{{{template "{self.name}"{f" {self.pipeline}" if self.pipeline else ""}}}}}'


@dataclass(slots=True)
class Jump:
    keyword: str
    """`break` or `continue`."""


Operand: TypeAlias = Constant | Function | Path | Pipeline
Statement: TypeAlias = str | Pipeline | Branch | Include | Jump


def _operand(node: Operand | str) -> str:
    return f"({node})" if isinstance(node, Pipeline) else str(node)

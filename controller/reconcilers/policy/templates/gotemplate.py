"""Go's text/template and Sprig, on gotpl: sandboxed, under a budget, and with Go's error messages.

gotpl is young. Where it differs from Go in ways that policies meet, mostly around missing values,
this module makes up for it.
"""

import dataclasses
import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NoReturn

import gotpl
from gotpl.funcs.sprig import text_func_map
from gotpl.parse import nodes
from gotpl.parse.parser import parse_template
from gotpl.runtime.callables import call_spec, invoke_prepared_template_function
from gotpl.runtime.gofmt import sprintf
from gotpl.runtime.values import INVALID, UNTYPED_NIL

from quiesce.controller.reconcilers.policy.templates import TemplateError, budget

Function = Callable[..., Any]

_TAKE_MAPS = {"get", "hasKey", "keys", "omit", "pick", "pluck", "values"} | {
    *("merge", "mergeOverwrite", "mustMerge", "mustMergeOverwrite")
}
_FIELDS = ("Major", "Minor", "Patch", "Cert", "Key")
_METHODS = ("Prerelease", "Metadata", "Original", "Compare")


class Struct(dict[str, Any]):
    """A Go struct: unlike in a map, a missing field is an error."""

    def __gotemplate_lookup__(self, field: str) -> Any:
        if field in self:
            return self[field]
        members = "; ".join(
            f"{name} {'string' if isinstance(value, str) else 'map[string]interface {}'}"
            for name, value in self.items()
        )
        raise _NoField(field, f"struct {{ {members} }}" if members else "struct {}")


class _NoField(gotpl.TemplateExecutionError):
    def __init__(self, field: str, owner: str) -> None:
        super().__init__(f"can't evaluate field {field} in type {owner}")


def refuse(name: str) -> Function:
    def refused(*_: Any) -> NoReturn:
        raise ValueError(f"use of the function {name} is not allowed")

    return refused


def _equal(first: Any, second: Any, *others: Any) -> bool:
    for other in (second, *others):
        if first is not None and other is not None:
            if isinstance(first, dict | list) or isinstance(other, dict | list):
                raise TypeError("non-comparable type")
            if type(first) is not type(other):
                raise TypeError("incompatible types for comparison")
        if first == other:
            return True
    return False


def _index(value: Any, *keys: Any) -> Any:
    if value is None:
        raise TypeError("index of untyped nil")
    for key in keys:
        if isinstance(value, dict):
            value = value.get(key)
        elif value is None:
            raise TypeError("index of nil pointer")
        elif not isinstance(value, list | str) or type(key) is not int:
            raise TypeError(f"can't index item of type {SPRIG['typeOf'](value)} with {key!r}")
        elif 0 <= key < len(items := value.encode() if isinstance(value, str) else value):
            value = items[key]
        else:
            raise IndexError(f"index out of range: {key}")
    return INVALID if value is None else value


def _unique(general: Function) -> Function:
    """gotpl compares every pair of items, which a few thousand names would take the whole budget for."""

    def unique(items: Any) -> Any:
        names = isinstance(items, list) and set(map(type, items)) == {str}
        return list(dict.fromkeys(items)) if names else general(items)

    return unique


_STOCK = text_func_map()
SPRIG: dict[str, Function] = {
    **_STOCK,
    **{name: _unique(_STOCK[name]) for name in ("uniq", "mustUniq")},
    # A name lookup would let a template send what it has read to any DNS server.
    **{name: refuse(name) for name in ("env", "expandenv", "getHostByName")},
    "eq": _equal,
    "ne": lambda first, second: not _equal(first, second),
    "not": lambda value: not value,
    "index": _index,
    "printf": lambda form, *values: sprintf(form, *values),
}


@dataclasses.dataclass(frozen=True, eq=False)
class Dialect:
    """A set of functions, and the name that errors give to a template."""

    name: str
    functions: Mapping[str, Function]

    def execute(self, source: str, data: Struct) -> str:
        """Blocks for as long as the budget allows, so call it in a thread. Raises `TemplateError`."""
        try:
            with budget.metered():
                return _compile(self, source).render(data)
        except gotpl.TemplateSyntaxError as error:
            cause = str(error).split(": ", 1)[1].replace("'", '"')
            raise TemplateError(f"template: {self.name}:{error.line}: {cause}", parsing=True) from None
        except (budget.Exhausted, gotpl.BudgetExceededError, RecursionError) as error:
            cause = "a value is nested too deeply" if isinstance(error, RecursionError) else str(error)
            cause = getattr(error, "message", cause)
            raise TemplateError(f"template: {self.name}: over its budget: {cause}", retry=False) from None
        except gotpl.TemplateExecutionError as error:
            raise TemplateError(self._explain(source, error)) from None
        except (ValueError, OverflowError) as error:  # a number or a character that Python cannot hold
            raise TemplateError(f"template: {self.name}: {error}") from None

    def _explain(self, source: str, error: gotpl.TemplateExecutionError) -> str:
        """Word an error as Go does, which points at the very command or field that failed."""
        cause, function, field = error.message, "", ""
        if found := re.match(r"function '(\w+)' failed: (.*)", cause, re.DOTALL):
            function, cause = found[1], f"error calling {found[1]}: {found[2]}"
        elif found := re.match(r"(?:attribute|method|property) '(\w+)' is not allowed", cause):
            field, cause = found[1], f"can't evaluate field {found[1]} in type interface {{}}"
        elif isinstance(error, _NoField):
            field = cause.split()[3]
        encoded = source.encode()
        tree = parse_template(source, functions=self.functions)
        culprit, position = _culprit(tree, error.position or 0, function, field)
        line, column = encoded.count(b"\n", 0, position) + 1, position - encoded.rfind(b"\n", 0, position) - 1
        at = f" at <{encoded[culprit.start : culprit.end].decode().strip()}>" if culprit else ""
        return f'template: {self.name}:{line}:{column}: executing "{error.template_name}"{at}: {cause}'


@lru_cache(maxsize=1024)
def _compile(dialect: Dialect, source: str) -> gotpl.Template:
    # gotpl inspects each function that it is given, so it gets only those that the text mentions.
    names = dialect.functions.keys() & set(re.findall(r"\w+", source))
    limits = gotpl.ExecutionBudget(budget.MAX_OUTPUT, budget.MAX_ITERATIONS, budget.MAX_DEPTH)
    sandbox = gotpl.SandboxPolicy(
        allow_attributes=_FIELDS,
        allow_methods=_METHODS,
        allow_functions=names,
        max_template_chars=budget.MAX_OUTPUT,
        default_budget=limits,
    )
    functions = {name: _as_in_go(name, dialect.functions[name]) for name in names}
    return gotpl.Template(source, name=dialect.name, functions=functions, sandbox=sandbox)


@lru_cache(maxsize=1024)
def _as_in_go(name: str, function: Function) -> Function:
    """Hand a missing value to `function` as nil, or as an empty map where it takes maps."""
    spec = call_spec(function)

    def call(*given: object) -> object:
        arguments: list[Any] = [
            None if value is INVALID or value is UNTYPED_NIL else value for value in given
        ]
        if spec and len(arguments) == spec.minimum - 1:
            arguments.append(None)  # gotpl drops a missing value from a pipe
        if name in _TAKE_MAPS:
            arguments = [{} if value is None else value for value in arguments]
        elif name == "dig" and arguments and arguments[-1] is None:
            arguments[-1] = {}
        budget.check_growth(name, arguments)
        return invoke_prepared_template_function(name, function, arguments, spec)

    return call


def _culprit(tree: Any, position: int, function: str, field: str) -> tuple[Any, int]:
    """The node that failed, and where Go says it is. gotpl knows only the pipeline that it entered last."""
    pipelines = [
        node for node in _walk(tree) if isinstance(node, nodes.PipeNode) and node.start <= position < node.end
    ]
    for pipeline in reversed(pipelines):
        for node in _walk(pipeline):
            if isinstance(node, nodes.CommandNode) and getattr(node.arguments[0], "name", None) == function:
                return node, node.start
            if field in getattr(node, "fields", ()):
                # Go places a chain at its second link.
                chained = len(node.fields) > 1 or not isinstance(node, nodes.FieldNode)
                links = node.fields[isinstance(node, nodes.FieldNode) :] if chained else node.fields
                return node, node.end - sum(len(link.encode()) + 1 for link in links)
    return (pipelines[-1] if pipelines else None), position


def _walk(node: Any) -> Iterator[Any]:
    if isinstance(node, tuple):
        for item in node:
            yield from _walk(item)
    elif dataclasses.is_dataclass(node):
        yield node
        for member in dataclasses.fields(node):
            yield from _walk(getattr(node, member.name))

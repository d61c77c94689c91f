"""What the docs say that a typed value means on the wire."""

from functools import cache

import msgspec

from tests.controller.writes.model.fields import copy, without_nulls

_fields = cache(msgspec.structs.fields)


def as_typed(plain, model):
    """`plain` in the type. A null that the type does not allow stands for the default."""
    try:
        return msgspec.convert(plain, model)
    except msgspec.ValidationError:
        return msgspec.convert(without_nulls(plain), model)


def _default(field):
    return field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()


def as_applied(value):
    """Every field but those at a default that is `None` or empty. `False` and 0 are values."""
    if isinstance(value, list):
        return [as_applied(item) for item in value]
    if not isinstance(value, msgspec.Struct):
        return sorted(value) if isinstance(value, set) else value
    plain = {}
    for field in _fields(type(value)):
        inner = getattr(value, field.name)
        if field.name == "metadata":
            plain["metadata"] = copy(inner)
        elif inner != _default(field) or inner not in (None, "", [], {}, set()):
            plain[field.encode_name] = as_applied(inner)
    return plain


def laid_over(held, status):
    """The status `held` with the type's fields replaced. What the type lacks survives, at any depth."""
    result = dict(held or {})
    for field in _fields(type(status)):
        value, name = getattr(status, field.name), field.encode_name
        if isinstance(value, msgspec.Struct):
            result[name] = laid_over(result.get(name), value)
        elif value != _default(field):
            result[name] = copy(value)
        elif name != "conditions":
            result.pop(name, None)
    return result


def without_defaults(held, status):
    """To a type, a field at its default and an absent one are the same."""
    result = dict(held or {})
    for field in _fields(type(status)):
        value, name = getattr(status, field.name), field.encode_name
        if isinstance(value, msgspec.Struct) and name in result:
            result[name] = without_defaults(result[name], value)
        elif name in result and result[name] == copy(_default(field)):
            del result[name]
    return result

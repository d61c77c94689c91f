"""The two rewrites that a template's text goes through before it is parsed."""

import re

_TYPED = re.compile(r"\|\s*(?:toInt|toBool|toLiteral)\b|copyConfigMapData|copySecretData")
_ACTION = r"""\{\{(?:"(?:[^"\\\n]|\\.)*"|`[^`\n]*`|\|\s++(?=toInt|toBool|toLiteral)|(?!\}\}).)*+\}\}"""
_QUOTED = re.compile(rf":(?:[ \t]+[|>][-+]?)?\s+'(?=\{{\{{)((?>(?:[^'\n]|'')*?{_ACTION})+)'(?!')")
# The action must be the whole block: no line after it is indented as far.
_BLOCK = re.compile(r":[ \t]+[|>][-+]?[ \t]*\n( +)(\{\{.*\}\})[ \t]*$(?!(?:\n *)*\n\1 *\S)", re.MULTILINE)
_AUTOINDENT = re.compile(r"\| *autoindent(?= *-?\}\})")


def rewrite(text: str) -> str:
    text = _QUOTED.sub(lambda found: _unquoted(found, found[1].replace("''", "'")), text)
    text = _BLOCK.sub(lambda found: _unquoted(found, found[2]), text)
    return "\n".join(map(_fix_indent, text.split("\n"))) if "autoindent" in text else text


def _unquoted(found: re.Match[str], action: str) -> str:
    """An action that yields a number, a boolean or a map must not be wrapped in a YAML string."""
    return f": {action}" if _TYPED.search(action) else found[0]


def _fix_indent(line: str) -> str:
    before = line.partition("{{")[0].rstrip("'\"")
    return _AUTOINDENT.sub(f"| indent {len(before) - len(before.rstrip(' '))}", line)

"""The questions: seeded templates that use every function and method, rightly and wrongly."""

import json
import random
import re
from pathlib import Path
from typing import NamedTuple

from tests.oracles.templates import samples as of
from tests.oracles.templates.samples import quoted, words
from tests.oracles.templates.world import OBJECT

COUNT = 20_000


class Question(NamedTuple):
    form: str
    source: str


class Signature(NamedTuple):
    name: str
    parameters: list[str]
    result: str


def signatures(lines):
    found = (re.fullmatch(r"(.+?)\((.*?)\) \(?([^,]+).*", line) for line in lines)
    return [Signature(each[1], each[2].split(", ") if each[2] else [], each[3]) for each in found]


DESCRIBED = signatures(Path(__file__).with_name("signatures.txt").read_text().splitlines())
"""What Go says of Sprig, and of the types that it returns."""
# Methods that take or give bytes, or change their receiver: see `differences.py`.
METHODS = [each for each in DESCRIBED if "." in each.name and not re.search(r"uint8|\.Scan'", repr(each))]
BUILTINS = signatures(
    words("""
        and(any, ...any) any; or(any, ...any) any; not(any) bool; len(any) int; index(any, ...any) any; call(any) any
        eq(any, any, ...any) bool; ne(any, any) bool; lt(any, any) bool; le(any, any) bool; gt(any, any) bool
        ge(any, any) bool; print(...any) string; println(...any) string; html(...any) string; js(...any) string
        urlquery(...any) string
    """)
)
ADDITIONS = signatures(
    words("""
        lookup(string, string, string, string, ...string) any; fromConfigMap(string, string, string) string
        fromSecret(string, string, string) string; copyConfigMapData(string, string) string
        copySecretData(string, string) string; fromClusterClaim(string) string; lookupClusterClaim(string) string
        getNodesWithExactRoles(...string) any; hasNodesWithExactRoles(...string) bool; base64enc(string) string
        base64dec(string) string; b64enc(string) string; b64dec(string) string; toInt(any) int; atoi(string) int
        toBool(string) bool; toLiteral(string) string; indent(int, string) string; autoindent(string) string
        toYAML(any) string; toYaml(any) string; fromYAML(string) any; fromYaml(string) any; toJSON(any) string
        fromJSON(string) any; toRawJSON(any) string; mustToJSON(any) string; mustFromJSON(string) any
        mustToRawJSON(any) string; protect(string) string; env(string) string; expandenv(string) string
    """)
)
SLOW = re.compile(r"gen[A-Z].*|bcrypt|htpasswd|derivePassword|buildCustomCert")
FUNCTIONS = [each for each in DESCRIBED if "." not in each.name and not SLOW.fullmatch(each.name)] + BUILTINS

# What is the same every time, of a result that is not.
STEADY = {
    "now|ago|randInt": "typeOf",
    "rand.*|uuidv4|encryptAES": "len",
    "shuffle": 'splitList "" | sortAlpha',
    "keys": "sortAlpha",
    "values": "toStrings | sortAlpha",
}
_MOMENTS = [*of.TIMES, "0", "1700000000", "$o.count", "-86400"]
_KEYS = quoted("a", "b", "c", "app", "nothing", "list", "")
_PLACES = quoted("default", "default", "default", "kube-public", "nowhere")
_OBJECTS = quoted("settings", "login", "settings", "login", "hollow", "nothing", "")
_YAML = quoted(
    *of.YAML_SCALARS, *(f"k: {each}" for each in of.YAML_SCALARS), "", "a: &x [1]\nb: *x", "a: 1\na: 2"
)
# The arguments that make sense, where a type alone would hardly ever find them. The last stands for the rest.
FITTING = {
    "(must)?regexReplace.*": [of.PATTERNS, of.STRINGS, of.REPLACEMENTS],
    "(must)?regex(Match|Find|FindAll|Split)": [of.PATTERNS, of.STRINGS, of.INTS],
    "semver": [of.VERSION_TEXTS],
    "date|date_?in_?zone": [of.LAYOUTS, _MOMENTS, of.ZONES],
    "htmlDate.*": [_MOMENTS, of.ZONES],
    "(must)?toDate": [of.LAYOUTS, of.DATE_TEXTS],
    "(must_?)?date_?modify": [of.SPANS, of.TIMES],
    "duration(Round)?": [[*of.SPANS, *of.NUMBERS, *of.NUMERALS, *of.NOTHING]],
    ".*[.]Format": [of.LAYOUTS],
    "(must)?fromJson": [of.JSON_TEXTS],
    "fromYaml": [_YAML],
    "toYaml": [of.ANYTHING + of.STRINGS + _YAML],
    "urlParse": [of.URLS],
    "urlJoin": [of.URL_PARTS],
    "typeIs.*|kindIs": [of.TYPE_NAMES, of.ANYTHING],
    "(add1?|sub|mul|div|max|min)f?|mod|biggest|ceil|floor|int|int64|float64|toInt|toDecimal": [
        of.NUMBERS + of.NUMERALS
    ],
    "atoi": [of.NUMERALS],
    "round": [of.NUMBERS, of.INTS, of.BY_TYPE["float64"]],
    "eq|ne|lt|le|gt|ge": [of.NUMBERS + of.STRINGS[:6] + of.NOTHING],
    "index": [of.MAPS + of.LISTS + of.STRINGS[:4], _KEYS + of.INTS],
    "(must)?(append|push|prepend|without)": [of.LISTS, of.ANYTHING],
    "(must)?(first|last|rest|initial|reverse|compact|uniq|concat)|sortAlpha|toStrings": [of.LISTS],
    "(must)?slice": [of.LISTS, [*of.INTS[:4], "$o.count", '"1"']],
    "(must)?has": [of.INTS[:4] + _KEYS + of.NOTHING + of.LISTS[:2], of.LISTS],
    "(must)?chunk": [of.INTS, of.LISTS],
    "(must)?deepCopy": [of.SIMPLE + of.TIMES],
    "join": [of.STRINGS, of.LISTS],
    "get|hasKey|unset|pick|omit": [of.MAPS, _KEYS],
    "pluck": [_KEYS, of.MAPS],
    # No value may come to hold itself: Go cannot print that.
    "set": [of.MAPS, _KEYS, of.FRESH_MAPS + of.NUMBERS + of.NOTHING],
    "(must)?merge.*": [of.MAPS, of.FRESH_MAPS],
    "toBool": [quoted("1", "t", "T", "true", "True", "TRUE", "tRUE", "yes", "0", " true")],
    "from(ConfigMap|Secret)|copy.*Data": [
        _PLACES,
        _OBJECTS,
        quoted("size", "text", "password", "binary", "x", ""),
    ],
    ".*ClusterClaim": [quoted("region", "hollow", "nothing", "")],
    ".*NodesWithExactRoles": [quoted("infra", "worker", "storage", "nothing", "")],
}
# Of these a wrong argument would read the clock, make a cycle, or fetch what differs between clusters.
ONLY_FITTING = re.compile(
    "date|date_?in_?zone|htmlDate.*|durationRound|set|toYaml|(must)?(merge.*|deepCopy)|.*NodesWithExactRoles",
    re.I,
)
MISFITS = [
    *of.NOTHING * 3,
    *of.STRINGS[:4],
    *of.BINARY[:2],
    *of.INTS[:3],
    "1.5",
    "$o.count",
    "true",
    "(list 1)",
    "(dict)",
]

_KEY = '(genPrivateKey "ecdsa")'
_CA = f'(genCAWithKey "ca" 1 {_KEY})'
_NAMED = '"web" (list "127.0.0.1" "::1") (list "web.example") 30'
BY_HAND = [
    *(
        f'derivePassword 2 "{kind}" "password" "é" "example.org"'
        for kind in words("maximum;long;medium;short;basic;pin;x")
    ),
    *(f'genPrivateKey "{kind}" | splitList "\\n" | first' for kind in ("ecdsa", "ed25519", "x")),
    *(
        f"and ($c := {made}) (list (typeOf $c) ($c.Cert | trunc 27) ($c.Key | trunc 30))"
        for made in (
            '(genCA "ca" 1)',
            _CA,
            '(genCAWithKey "ca" 1 "x")',
            f"(genSelfSignedCert {_NAMED})",
            f"(genSelfSignedCertWithKey {_NAMED} {_KEY})",
            f'(genSelfSignedCertWithKey "web" nil nil 1 {_KEY})',
            f'(genSelfSignedCertWithKey "web" (list "x") nil 1 {_KEY})',
            f'(genSelfSignedCertWithKey "web" nil (list 1) 1 {_KEY})',
            f"(genSignedCert {_NAMED} {_CA})",
            f"(genSignedCertWithKey {_NAMED} {_CA} {_KEY})",
            f"(genSignedCertWithKey {_NAMED} (dict) {_KEY})",
            f"(buildCustomCert ({_CA}.Cert | b64enc) ({_KEY} | b64enc))",
            '(buildCustomCert "YQ==" "YQ==")',
        )
    ),
    *words("""
        bcrypt "x" | trunc 7; bcrypt (repeat 73 "x"); htpasswd "me" "x" | trunc 10; htpasswd "a:b" "x"; bcrypt 1
        encryptAES "key" "héllo, sixteen +" | decryptAES "key"
        decryptAES "secretkey" "30tEfhuJSVRhpG97XCuWgz2okj7L8vQ1s6V9zVUPeDQ="
        now.After (toDate "2006" "2020"); (now.Sub now).Hours | round 0 | typeOf; date "2006" "no time" | len
    """),
]


def first_match(table, name):
    return next((value for pattern, value in table.items() if re.fullmatch(pattern, name, re.I)), None)


class Generator(random.Random):
    def one(self, *choices):
        return self.choice(choices)

    def chance(self, probability):
        return self.random() < probability

    def arguments(self, signature, depth):
        types = [each for each in signature.parameters if not each.startswith("...")]
        if len(types) < len(signature.parameters):
            types += [signature.parameters[-1][3:]] * self.one(0, 1, 1, 2, 2, 3)
        pools, exact = first_match(FITTING, signature.name), ONLY_FITTING.fullmatch(signature.name)
        arguments = []
        for at, wanted in enumerate(types):
            if not exact and self.chance(0.1):
                arguments.append(self.choice(MISFITS))
            elif pools and (exact or self.chance(0.85)):
                arguments.append(self.choice(pools[min(at, len(pools) - 1)]))
            else:
                arguments.append(self.value(wanted, depth))
        if not exact and self.chance(0.02):
            return arguments[:-1] if self.chance(0.5) else [*arguments, "1"]
        return arguments

    def value(self, wanted, depth=0):
        # A computed count could be too large to repeat a string by.
        makers = (
            [each for each in FUNCTIONS if wanted in (each.result, "any")]
            if depth and wanted != "int"
            else ()
        )
        if makers and self.chance(0.2) and not first_match(STEADY, (maker := self.choice(makers)).name):
            return f"({self.call(maker, depth - 1)})"
        return self.choice(of.BY_TYPE[wanted])

    def applied(self, head, arguments):
        if arguments and self.chance(0.4) and (arguments[-1] != "nil" or self.chance(0.1)):
            return " ".join([arguments[-1], "|", head, *arguments[:-1]])
        return " ".join([head, *arguments])

    def call(self, signature, depth=1):
        owner, _, name = signature.name.rpartition(".")
        if name == "dig" and self.chance(0.8):
            path = self.choices(_KEYS[:5], k=self.one(1, 1, 2, 3))
            return self.applied(name, [*path, '"none"', self.choice(of.MAPS + of.NOTHING)])
        if name == "semverCompare":
            return self.applied(name, [json.dumps(self.constraint()), self.choice(of.VERSION_TEXTS)])
        if owner:
            receivers = [each for each in of.BY_TYPE[owner] if each[0] == "("]
            name = f"{self.choice(receivers)}.{name}"
        call = self.applied(name, self.arguments(signature, depth))
        return f"{call} | {steady}" if (steady := first_match(STEADY, name)) else call

    def constraint(self):
        def version():
            return self.choice(
                words(
                    "1;1.2;1.2.3;1.2.x;1.x;*;0;0.0;0.0.3;0.2;0.2.3;0.0.0;v1.3;2;4.9;1.2.3-0;1.2.3-alpha;1.2-0"
                )
            )

        def term():
            operator = self.one("", "=", "!=", ">", "<", ">=", "<=", "=>", "=<", "~", "~>", "^", ">= ", ">=")
            return f"{version()} - {version()}" if self.chance(0.08) else operator + version()

        text = term()
        while self.chance(0.3):
            text += self.one(" ", ", ", ",", " || ", "|| ") + term()
        return self.one("", "x y", "> > 1", text + ",") if self.chance(0.02) else text

    def printf(self):
        def directive():
            flags = self.one("", "", "", "", "-", "+", "0", " ", "#", "+0")
            size = self.one("", "", "", "", "5", "12", ".2", "8.3", ".0", "*", "[1]", "[2]", "[9]")
            return f"%{flags}{size}{self.choice('vvvssdddqqffgextTcUboX%z')}"

        count = self.one(1, 1, 1, 2, 3)
        form = self.one("", "a ", "é").join(directive() for _ in range(count)) + self.one(*[""] * 20, "%")
        return self.applied(
            "printf", [f'"{form}"', *self.choices(of.SIMPLE, k=count + self.one(0, 0, 0, 0, 0, 1, -1))]
        )

    def identifier(self):
        pieces = [*words("a;foo;Bar;HTTP;X;1;20;_;-;.;$;é;É;世"), " "]
        text = "".join(self.choices(pieces, k=self.randint(1, 5)))
        return f'{self.one("snakecase", "kebabcase", "camelcase", "title", "untitle", "swapcase")} "{text}"'

    def lookup(self):
        kind, name = (
            self.one("ConfigMap", "ConfigMap", "Secret", "Node", "Gadget"),
            self.choice([*_OBJECTS, '"plain"']),
        )
        selectors = quoted("oracle", "tier=web", "tier in (web, db)", "oracle,tier!=web", "a b")
        # Every cluster has ConfigMaps of its own.
        chosen = self.choices(selectors, k=self.one(1, 2)) if name == '""' and kind == "ConfigMap" else []
        place = self.choice(_PLACES + ['""'] * (name == '""'))
        found = f'(lookup "v1" "{kind}" {place} {" ".join([name, *chosen])})'
        return self.choice(
            words("""
                @.data; @.data.size; @.metadata.name; @.kind; eq @ nil; ne @ nil; empty @; not @; typeOf @; len @.items
                dig "data" "size" "none" @; dig "size" "none" @.data; hasKey @ "data"; hasKey @.data "size"
                index @ "data"
                index @.data "size"; index @ "data" "size"; get @.data "size"; set @ "a" 1 | typeOf; toJson @.data
                @.data.size | default "x"; @.data.binary | b64dec | b64enc; (merge @ (dict "a" 1)).a; kindIs "map" @
                (first @.items).metadata.name; (last @.items).kind; eq @.data.size "3"; @.data | toYaml
                @.data.size | toInt
            """)
        ).replace("@", found)

    def addition(self):
        signature = self.choice(ADDITIONS)
        if signature.name == "lookup":
            return self.lookup()
        call = self.call(signature)
        return f"({call}).items | len" if signature.name == "getNodesWithExactRoles" else call

    def action(self, text):
        return self.one("{{ ", "{{ ", "{{", "{{- ", "{{\n") + text + self.one(" }}", " }}", "}}", " -}}")

    def operand(self):
        if self.chance(0.5):
            return self.choice(
                words(". ; . ; $x; $x; $y; .name; .a; .a.b; .k; $x.a; $.DefaultMessage; .nothing.x")
            )
        return self.choice(
            [*of.MAPS, *of.LISTS, *of.INTS[:4], *of.BOOLS, *of.NOTHING[1:], '""', '"s"', "$o.count", "1.5"]
        )

    def statements(self, depth, looping=False):
        return "".join(self.statement(depth, looping) for _ in range(self.randint(1, 3)))

    def statement(self, depth, looping):
        act, kind = self.action, self.randrange(12 if depth else 6)
        if kind < 2:
            return self.one(
                "a", " b ", "\n", " \n\t", "}}", "{ {", "é", "{{/* note */}}", " {{- /* a\nb */ -}} "
            )
        if kind < 4:
            return act(self.operand())
        if kind == 4:
            return act(f"{self.one('$x', '$y')} {self.one(':=', '=')} {self.operand()}")
        if kind == 5:
            if looping and self.chance(0.6):
                return act(f"if {self.operand()}") + act(self.one("break", "continue")) + act("end")
            return act(f'template "{self.one(*"tttttttu")}" {self.one("", self.operand())}')
        keyword = self.one("if", "with", "range")
        declared = self.one("", "", "$x := ", "$y = ", *["$x, $y := ", "$x, $y = "] * (keyword == "range"))
        ranged = (
            self.choice([*of.MAPS, *of.LISTS, "3", "$o.count"])
            if keyword == "range" and self.chance(0.8)
            else ""
        )
        text = act(f"{keyword} {declared}{ranged or self.operand()}")
        text += self.statements(depth - 1, looping or keyword == "range")
        if keyword != "range" and self.chance(0.2):
            text += act(f"else {keyword} {self.operand()}") + self.statements(depth - 1, looping)
        if self.chance(0.4):
            text += act("else") + self.statements(depth - 1, looping)
        return text + act("end")

    def program(self):
        start = "{{ $x := 1 }}{{ $y := $o.nested }}"
        defined = self.one('{{ define "t" }}<{{ . }}{{ $ }}>{{ end }}', '{{ block "t" 1 }}({{ . }}){{ end }}')
        return f"{start}{defined}{{{{ with $o.nested }}}}{self.statements(2)}{{{{ end }}}}"

    def mistyped(self):
        """A template with a slip of the hand."""
        text = self.one(
            self.statements(1), self.action(f"print {self.operand()} {self.choice(of.SIMPLE)} | quote")
        )
        at = self.randrange(len(text))
        slip = self.one(
            "", "", *"(){}|.$\"'`-,:= 1e_x\n", "{{ end }}", "{{ else }}", "{{ break }}", "nil", "/*"
        )
        text = text[:at] + slip + text[at + self.one(0, 1) :]
        return '{{ $x := 1 }}{{ $y := 2 }}{{ define "t" }}{{ end }}{{ with $o.nested }}' + text + "{{ end }}"

    def document(self):
        """What is rendered is read as YAML."""
        pipe = self.one("|", "\n  | ", " |\n  ")
        scalar, value = (
            self.choice(of.YAML_SCALARS),
            self.choice([each for each in of.SIMPLE if each not in of.BINARY]),
        )
        return self.one(
            f"k: {{{{ {json.dumps(scalar, ensure_ascii=False)} }}}}",
            f"- {{{{ `{scalar}` }}}}\n- {self.one('on', 'no', 'y', 'k')}: 1",
            f"k: {{{{ quote {value} }}}}",
            f"k: {{{{ toJson {value} }}}}",
            f"k:\n  {{{{ toYaml {value} | autoindent }}}}",
            f"k:{{{{ toYaml {value} | nindent 2 }}}}",
            f"k: |\n  {{{{ {self.choice(of.STRINGS[:20])} | autoindent }}}}\nz: 1",
            f"k: '{{{{ {value} | toInt }}}}'",
            f"k:\n  '{{{{ {value}{pipe}toInt }}}}' # note\nz: 1",
        )

    def definition(self):
        def leaf():
            if self.chance(0.4):
                return self.one(
                    *of.YAML_SCALARS, 1, 1.5, 12345678, True, None, [], {}, "a\nb\n", " x", "", "a\tb"
                )
            action = self.choice(
                [
                    *words("""
                    .ObjectName; .ObjectNamespace | upper; .Object.count; .Object.labels.app; .Object.missing
                    .Object.names
                    .Object.digits | toInt; .Object.count | toInt | add 1; "true" | toBool; "[1, no]" | toLiteral; "off"
                    .Object.labels | toJson | toLiteral; copyConfigMapData "default" "hollow"
                    copySecretData "default" "login"
                    fromConfigMap "default" "settings" "word"; fromConfigMap "default" "settings" "text"; .Object.ratio
                    fromConfigMap "default" "settings" "word" | toLiteral; "2020-01-02"; toInt "5"
                    .Object.nested | toJson
                """),
                    self.one(".Other", ".ObjectName.x", ".Object.nothing.x"),
                ]
            )
            if re.search(r"\| to[IBL]|copy", action):
                return f"{{{{ {action} }}}}"
            return self.one(
                "{{ @ }}", "{{@}}", "a {{ @ }}", "{{ @ }}: b", "one\n{{ @ }}\n", "{{ @ }}\ntwo"
            ).replace("@", action)

        document = {"a": leaf(), "k10": [leaf(), {"on": leaf()}], "k2": {"b": leaf()}, "z": "{{ 1 }}"}
        return json.dumps(document, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def message(text):
    return Question("message", "{{ $o := .Policy }}" + text)


def raw(text):
    return Question("raw", f"{{{{ $o := fromYaml `{json.dumps(OBJECT)}` }}}}" * ("$o" in text) + text)


def observed(expression):
    """Shows its type, its bytes, and whether it is nil."""
    return (
        f"{{{{ $r := {expression} }}}}{{{{ list (typeOf $r) (toString $r | quote) (toJson $r) | toJson }}}}"
    )


def questions(seed=0, count=COUNT):
    """All different."""
    generator = Generator(seed)
    shares = [
        (50, lambda: message(observed(generator.call(generator.choice(FUNCTIONS))))),
        (3, lambda: message(generator.action(generator.call(generator.choice(BUILTINS))))),
        (7, lambda: message(observed(generator.call(generator.choice(METHODS))))),
        (3, lambda: message(observed(generator.call(Signature("semverCompare", [], ""))))),
        (6, lambda: message(observed(generator.printf()))),
        (2, lambda: message(observed(generator.identifier()))),
        (8, lambda: message(generator.program())),
        (4, lambda: message(generator.mistyped())),
        (8, lambda: raw("k: " + observed(generator.addition()))),
        (3, lambda: raw(observed(generator.lookup()))),
        (3, lambda: raw(generator.document())),
        (3, lambda: Question("definition", generator.definition())),
    ]
    weights, makers = zip(*shares, strict=True)
    found = dict.fromkeys(message(observed(each)) for each in BY_HAND)
    while len(found) < count:
        found[generator.choices(makers, weights)[0]()] = None
    return list(found)

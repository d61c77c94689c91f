"""Expressions of each Go type, for generated templates to draw from. `$o` is `world.OBJECT`."""

import json
from itertools import pairwise


def quoted(*texts):
    return [json.dumps(text, ensure_ascii=False) for text in texts]


def words(text):
    return [word.strip() for word in text.replace("\n", ";").split(";") if word.strip()]


BINARY = [r'"\xff\xfd"', r'"a\x80b"', r'"\xc3"', r'"\x00\x01"', '(b64dec "/+7dzA==")']
NUMERALS = quoted(
    *words("0;1;42;-7;+3;007;0x1F;0b11;1_000;1.5;1.0;.5;-2.50;1e3;9223372036854775808;NaN;inf;12a")
)
STRINGS = [
    *quoted(
        "", " ", "a", "b", "app", "tier", "a,b,,c", ",", ".", "l", "Hello World", "  padded\t\n", "one\ntwo\n"
    ),
    *quoted(
        "héllo wörld",
        "世界",
        "😀",
        'it\'s "so"',
        "<a href=x>&</a>",
        "back\\slash",
        "true",
        "no",
        "null",
        "%d",
    ),
    *quoted(
        "FirstName",
        "HTTPServer2xx",
        "snake_case-kebab",
        "GO_PATH",
        "v1.2.3",
        "the quick brown fox jumps over",
    ),
    *quoted(
        "/a/b/../c.txt", "a//b/", "//", "..", ".hidden", "YQ==", "YQ=", "YWJj\n", "Y Q", "MFRGG===", "MFRGG"
    ),
    *words("$o.text; $o.empty; $o.digits; $o.labels.app; `raw\\n`"),
    *BINARY,
    *NUMERALS[:6],
]
INTS = words("0; 1; 2; 3; 4; 5; 7; 12; -1; -3; 0x0a; 2.0; '\\n'; (len $o.names); (int $o.count)")
NUMBERS = [
    *INTS,
    *words("""
        1.5; -2.5; 0.1; 0.2; 1e6; 1e21; 1e-7; 123456789.125; 0.0; 100000.0; 9223372036854775807; -9223372036854775808
        $o.count; $o.zero; $o.negative; $o.ratio; (add 1 2); (float64 "inf"); (float64 "NaN"); (index "abc" 1)
        (semver "4.15.2").Minor; 1_000; 0o17; 017; 1234567890
    """),
]
BOOLS = words("true; false; $o.yes; $o.no; (eq 1 1)")
NOTHING = words(
    'nil; $o.nothing; $o.missing; $o.missing.deeper; (first list); (index $o "missing"); $o.nested.a.nothing'
)
FRESH_MAPS = words("""
    (dict); (dict "a" 1); (dict "a" nil "b" "" "app" "x"); (dict "a" (dict "b" 2 "z" 0) "off" true "list" (list 1))
    (dict "a" (dict) "b" (list) "c" false); (dict "b" (dict "c" (dict "d" 1)))
    (fromJson `{"a": {"b": null}, "n": 1e6}`)
    (dict "k10" 1 "k2" 2 "K" 3 "é" 4); (dict "" 1 "t" "{{\\t}}" "u" "a\\tb\\nc")
""")
MAPS = [*FRESH_MAPS, *words('$o.labels; $o.nested; $o.nested.a; $o.bare; (unset $o.missing "a")')]
LISTS = words("""
    (list); (list 1 2 3); (list "b" "a" "b"); (list nil "" 0 false 1); (list (list 1) (list 1) (dict)); (list 1 1.0 "1")
    $o.names; $o.numbers; $o.mixed; $o.none; $o.nested.list; (rest list); (until 4); (splitList "," "b,a,,b")
    (chunk 2 $o.numbers); (regexFindAll "x" "y" -1)
""")
TIMES = words("""
    (toDate "2006-01-02" "2020-02-29"); (toDate "2006-01-02T15:04:05Z07:00" "2023-11-05T23:59:07.25+05:30")
    (toDate "2006-01-02T15:04:05Z07:00" "1999-12-31T12:00:00Z"); (toDate "x" "y"); (toDate "15:04" "07:08")
    (toDate "2006-01-02 15:04:05.000 -0700 MST" "2024-07-04 00:30:45.678 -0400 EDT")
""")
DURATIONS = [
    *words("0; 1000; 1500000000; 3600000000000; -90000000000; 86400000000000"),
    *(f"({one}.Sub {other})" for one, other in pairwise(TIMES)),
    f"(({TIMES[0]}.Add 1234567).Sub {TIMES[0]})",
]
VERSION_TEXTS = quoted(
    *words("""
        1.2.3; v1.2.3; 1.2; 1; 0.0.0; 0.0.3; 0.2.3; 0.2.9; 1.2.4; 1.3.0; 2.0.0; 4.15.2; 4.9.0; 1.2.3-alpha
        1.2.3-alpha.1
        1.2.3-alpha.beta; 1.2.3-2; 1.2.3-10; 1.3.0-rc.1+build.5; 1.2.3+build; v1.29.4-gke.100; 01.2.3
        1.2.3-01; 1.2.3.4; x
    """)
)
VERSIONS = [f"(semver {text})" for text in VERSION_TEXTS[:-3]]
LAYOUTS = quoted(
    *words("""
        2006-01-02; 2006-01-02T15:04:05Z07:00; Mon Jan _2 15:04:05 MST 2006; Monday, 02-Jan-06 3:04PM; 20060102150405
        January 2, 2006; 15:04:05.000; 05.999999999; -07:00:00 Z0700 -07; 002 __2 1/2/06 pm; Month Janet _2006; 15:04
    """)
)
DATE_TEXTS = quoted(
    *words("""
        2020-01-02; 2021-02-29; 2020-13-01; 2020-1-2; 2020-01-02T03:04:05Z; 2020-01-02T03:04:05.5-08:00; 23:59; 24:00
        Mon Jan  2 15:04:05 UTC 2006; Sat Jul 14 01:02:03 CEST 2018; Tuesday, 10-Nov-09 11:00PM; 20240229235960; 7:08
        20240229235959; march 5, 1970; 01:02:03.456; 2020-01-02 extra
    """)
)
SPANS = quoted(
    *words("1h; -1.5h; 90m; 2h45m10.5s; 300ms; 1us; 0; 24h1s; 9000h; 800h; 1d; 5; h; +.5s; 9999999h")
)
ZONES = quoted("UTC", "Local", "", "Europe/Berlin", "America/New_York", "Asia/Kolkata", "Nowhere", "../x")
PATTERNS = [
    f"`{pattern}`"
    for pattern in words(r"""
        a; l+; ^H; \d+; \s*; [a-z]+; (\w)(\w); (?P<word>\w+); (?i)hello; x*; ^; $; \b; .; (a)|(b); [[:upper:]]; \pL+
        (?s).+; (?m)^; \.; ,; [^,]*; (; a{2,1}; (?=a); \1; o\z; a*?
    """)
] + ['""']
REPLACEMENTS = quoted("", "-", "$1", "${1}x", "$1x", "$2$1", "$word", "$$", "$", "[$0]", "${9}", "\\1")
JSON_TEXTS = [
    f"`{text}`"
    for text in words(r"""
        {"a": 1, "b": [true, null, 2.5]}; [1, 1000000, 1e21]; "x\u00e9\ud83d\ude00"; "\ud83d"; null; 12; -0
        true; {"a": 1, "a": 2}
        {a: 1}; [1,]; NaN; 01; {"a": 1} x; [; {}; []; 12345678901234567890
    """)
]
URLS = quoted(
    *words("""
        https://user:p%40ss@example.org:8443/a%20b/c?q=1&r=2#top; http://[::1]:80/; mailto:a@example.org; /only/path
        example.org:80; //example.org; HTTP://Example.org; http://a b/; http://example.org/%zz; http://example.org:x; :x
        file:///etc/x; ?q; a/b:c; http://é.example/é
    """)
)
URL_PARTS = [
    *(f"(urlParse {url})" for url in URLS),
    '(dict "host" "example.org" "path" "a b?" "fragment" "x y")',
    '(dict "scheme" "s" "path" "p")',
    '(dict "host" 1)',
]
TYPE_NAMES = quoted(
    *words(
        "string;int;int64;float64;bool;map;slice;invalid;struct;ptr;[]interface {};[]string;semver.Version;<nil>"
    )
)
YAML_SCALARS = words("""
    yes; No; ON; off; y; n; true; False; TRUE; ~; null; Null; 0; -1; +1; 010; 0o10; 0x1f; 0b11; 1_000; 09; 1.0
    1.5; .5; 1.
    1e3; 1E-2; 1:30; 2020-01-02; 2020-1-2; 2020-01-02T03:04:05Z; 2020-01-02T03:04:05.10+01:00; 2020-01-02 03:04:05
    2020-13-01; 1.2.3; =; a b; 'on'; "1"; !!str 1; [a, no, 1]; {a: off}; []; {}; a: b; - a; é; 😀; a #b; @a; *a; '; [
    18446744073709551615; 12345678901234567890123; -; -a; 0.1e; <a>
""")

SIMPLE = [*STRINGS[::2], *NUMERALS, *NUMBERS, *BOOLS * 2, *NOTHING * 3, *MAPS, *LISTS]
"""What shows no inside when it is printed with any verb."""
ANYTHING = [*SIMPLE, *TIMES[:3], *DURATIONS[-2:], *VERSIONS[:2], '(split "," "a,b")']

BY_TYPE = {
    "string": STRINGS,
    "int": INTS,
    "uint32": INTS[:4],
    "float64": ["0.5", "0.1", "1", "$o.ratio"],
    "bool": BOOLS,
    "any": ANYTHING,
    "map[string]any": MAPS,
    "[]any": LISTS,
    "time.Time": TIMES,
    "time.Duration": DURATIONS,
    "time.Month": [f"{time}.Month" for time in TIMES],
    "time.Weekday": [f"{time}.Weekday" for time in TIMES],
    "*time.Location": [f"{time}.Location" for time in TIMES],
    "*semver.Version": VERSIONS,
}

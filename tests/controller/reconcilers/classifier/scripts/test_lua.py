"""The environment that scripts see. Limits need a process of their own, and are in test_sandbox.py."""

import msgspec
import pytest

from quiesce.controller.reconcilers.classifier.scripts.jobs import MIB, Entry, ScriptError
from quiesce.controller.reconcilers.classifier.scripts.lua import Script
from quiesce.controller.reconcilers.classifier.scripts.strings import STRINGS

POD = msgspec.json.encode(
    {
        "kind": "Pod",
        "metadata": {"labels": {"app": "café"}, "annotations": {"a": "b"}, "deletionTimestamp": None},
        "spec": {"groups": [1000], "grid": [[1, 2.5], [True]], "big": 2**63, "password": "hunter2"},
    }
)


def script(body, confidential=False):
    return Script(f"function evaluate(input)\n{body}\nend", 32 * MIB, confidential=confidential)


def shown(expression):
    """The values of a Lua expression, as the JSON of a list."""
    body = f"""local json, strings, sprig = require("json"), require("strings"), require("sprig")
        local function is_digit(rune) return rune >= 48 and rune <= 57 end
        local function show(...)
          local parts = {{}}
          for i = 1, select("#", ...) do parts[i] = assert(json.encode((select(i, ...)))) end
          return "[" .. table.concat(parts, ",") .. "]"
        end
        local obj = resources[1]
        return {{{{name = show({expression})}}}}"""
    return msgspec.json.decode(script(body).classify([POD])[0].name)


def test_the_input_is_both_the_argument_and_a_global():
    assert script("return {matching = input == obj and obj.kind == 'Pod'}").selects(POD)
    assert script("return {matching = input == resources and #resources == 2}").judge([POD, POD])
    assert script("return {matching = #resources == 0}").judge([])


def test_every_json_value_arrives():
    assert shown("obj.spec.groups, obj.spec.grid, obj.spec.big > 9e18") == [[1000], [[1, 2.5], [True]], True]
    assert shown("obj.metadata.deletionTimestamp, #obj.metadata.labels.app") == [None, 5]


def test_nothing_passes_from_one_object_to_the_next():
    leaky = script(
        "local fresh = not seen and not string.seen; seen, string.seen = 1, 1; return {matching=fresh}"
    )
    assert [leaky.selects(POD), leaky.selects(POD)] == [True, True]


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ("{Matching = true, MESSAGE = 'm'}", True),
        ("{}", False),
        ("{matching = false, MATCHING = true}", False),
    ],
)
def test_result_keys_match_in_any_case(result, expected):
    assert script(f"return {result}").selects(POD) is expected


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return", "evaluate returned nil, not a table"),
        ("return true", "evaluate returned boolean, not a table"),
        ("return {matching = 'yes'}", "a string as matching, not a boolean"),
        ("return {matching = true, message = 1}", "a number as message, not a string"),
        ("return obj.status.phase", "script:2: attempt to index field 'status'"),
        ("error('café')", "script:2: café"),
        ("error({})", "raised a table"),
        ("return {", "script:3: unexpected symbol"),
        ("end evaluate = nil do", "defines no function evaluate"),
        ("local function f() return 1 + f() end f()", "stack overflow"),
        (
            "require('strings').Split('a')",
            "script:2: bad argument to strings.Split: string expected, got nil",
        ),
        ("require('strings').Repeat('a', -1)", "strings.Repeat: the count is negative"),
        ("require('strings').Map(function() error('mine') end, 'a')", "strings.Map failed"),
        ("require('sprig').camelcase('a_b')", "sprig.camelcase is not provided"),
        ("pcall(require('runes').isdigit, 48) return {}", "runes.isdigit is not provided"),
        ("require('io')", "module io is not provided"),
    ],
)
def test_an_error_is_never_a_verdict(body, message):
    with pytest.raises(ScriptError) as raised:
        script(body).selects(POD)
    assert message in str(raised.value)


def test_a_list_of_clusters_keeps_its_bad_entries_for_the_caller_to_judge():
    entries = script(
        "return {{Namespace='a', NAME='b', kind='cluster'}, nil, 'b', {name=1, kind='x'}}"
    ).classify([])
    assert entries == [Entry("a", "b", "cluster"), Entry(), Entry(kind="x")]


def test_an_unwrapped_entry_is_an_error():
    with pytest.raises(ScriptError, match="must return a list"):
        script("return {namespace='a', name='b', kind='Cluster'}").classify([])


def test_goto_works_as_it_does_in_sveltos():
    body = """local odd = {}
        for i = 1, 5 do
          if i % 2 == 0 then goto continue end
          table.insert(odd, i)
          ::continue::
        end
        return {matching = require("json").encode({unpack(odd)}) == "[1,3,5]" and not io and not debug}"""
    assert script(body).selects(POD)


def test_a_script_saved_on_windows_runs():
    source = "\ufeff-- note\r\nfunction evaluate()\r\n  return {matching = true}\r\nend\r\n"
    assert Script(source, MIB, confidential=False).selects(POD)


@pytest.mark.parametrize(
    "name",
    "io debug package python dofile loadfile getfenv setfenv newproxy module string.dump "  # noqa: SIM905
    "os.execute os.getenv os.remove os.rename os.exit os.tmpname os.setlocale".split(),
)
def test_files_processes_and_python_are_absent(name):
    assert shown(f"{name} == nil, loadstring('return {name}')() == nil") == [True, True]


def test_only_source_text_loads():
    assert shown(r"loadstring('\27Lua')") == [None, "only source text can be loaded"]


def test_a_failure_in_python_reaches_a_script_as_a_string():
    assert shown("type(select(2, pcall(strings.Map, function() return {} end, 'a')))") == ["string"]
    assert shown("type(json.decode), type(json.decode('[[]]')[1])") == ["function", "table"]
    assert shown("type(json.fromYAML('a: !!set {x}').a), type(json.fromYAML('2020-01-01'))") == [
        "table",
        "string",
    ]


@pytest.mark.parametrize(
    ("call", "reads"),
    [("os.time()", True), ("os.date('%Y')", True), ("os.time{year=2020,month=1,day=1}", False)],
)
def test_a_script_that_reads_the_clock_says_so(call, reads):
    timed = script(f"return {{matching = {call} ~= nil}}")
    assert timed.selects(POD)
    assert timed.read_clock is reads


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("error('bad: ' .. obj.spec.password)", "script:2: failed (the cause could quote a Secret)"),
        ("require(obj.spec.password)", "a function is not provided"),
        ("error('no licence')", "script:2: no licence"),
        ("return obj.data.key", "script:2: attempt to index field 'data' (a nil value)"),
        ("require('sprig').trunc()", "sprig.trunc is not provided"),
    ],
)
def test_an_error_quotes_nothing_from_a_secret(body, message):
    with pytest.raises(ScriptError) as raised:
        script(body, confidential=True).selects(POD)
    assert str(raised.value) == message


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (
            "getLabel(obj, 'app'), getLabel(obj, 'x'), getLabel({}, 'app'), getLabel()",
            ["café", None, None, None],
        ),
        ("getAnnotation(obj, 'a'), getResource(obj, 'kind'), getResource(obj, 'x')", ["b", "Pod", None]),
        (
            "base64Encode('é'), base64Decode('w6k=\\n'), base64Encode(base64Decode('/wA='))",
            ["w6k=", "é", "/wA="],
        ),
        ("base64Decode('')", [None, "the string is empty"]),
        ("(base64Decode('a!b='))", [None]),
        ("json.encode({}), json.encode({b = 1, a = {0.5, 'é'}})", ["[]", '{"a":[0.5,"é"],"b":1}']),
        ("""json.decode('{"é": ["\\\\u00e9", 1]}')['é']""", [["é", 1]]),
        ("json.decode('false'), (json.decode('{'))", [False, None]),
        (
            "json.toYAML({a = {1}}), json.fromYAML('a: [é]'), (json.fromYAML('['))",
            ["a:\n- 1\n", {"a": ["é"]}, None],
        ),
        ("(json.encode({1, nil, 3})), (json.encode({1, a = 2})), (json.encode({print}))", [None, None, None]),
        ("(function() local t = {} t[1] = t return (json.encode(t)) end)()", [None]),
        (r"sprig.regexMatch('^v\\d+$', 'v12'), (sprig.regexMatch('(', ''))", [True, None]),
        (r"sprig.regexMatch('^a$', 'a\0b'), (sprig.regexMatch('^a\0c', 'a\0b'))", [False, False]),
        ("sprig.semverCompare('^1.2', '1.9.0'), (sprig.semverCompare('^1.2', 'x y'))", [True, None]),
    ],
)
def test_the_functions_of_sveltos_give_their_results(expression, expected):
    assert shown(expression) == expected


STRING_CALLS = {
    "Compare('a', 'b')": [-1],
    "Contains('abc', 'bc')": [True],
    "ContainsAny('é', 'è')": [False],
    "ContainsFunc('a1', is_digit)": [True],
    "ContainsRune('café', 233)": [True],
    "Count('é', '')": [2],
    "Cut('a=b=c', '=')": ["a", "b=c", True],
    "Cut('a', '=')": ["a", "", False],
    "CutPrefix('v1', 'v')": ["1", True],
    "CutSuffix('v1', 'v')": ["v1", False],
    "EqualFold('CAFÉ', 'café')": [True],
    "Fields(' a \\t à\\n')": [["a", "à"]],
    "FieldsFunc('a12b', is_digit)": [["a", "b"]],
    "HasPrefix('abc', 'ab')": [True],
    "HasSuffix('abc', 'ab')": [False],
    "Index('éa', 'a')": [2],
    "IndexAny('golang', 'ny')": [4],
    "IndexByte('abc', 99)": [2],
    "IndexFunc('ab', is_digit)": [-1],
    "IndexRune('aé', 233)": [1],
    "Join({'a', 1}, '-')": ["a-1"],
    "LastIndex('abab', 'ab')": [2],
    "LastIndexAny('go gopher', 'go')": [4],
    "LastIndexByte('aba', 97)": [2],
    "LastIndexFunc('1é2a', is_digit)": [3],
    "Map(function(r) return r == 98 and -1 or r + 1 end, 'abc')": ["bd"],
    "Repeat('ab', 2)": ["abab"],
    "Replace('aaa', 'a', 'b', 2)": ["bba"],
    "ReplaceAll('aé', '', '-')": ["-a-é-"],
    "Split('a,,b', ',')": [["a", "", "b"]],
    "Split('aé', '')": [["a", "é"]],
    "SplitAfter('a,b', ',')": [["a,", "b"]],
    "SplitAfterN('a,b,c', ',', 2)": [["a,", "b,c"]],
    "SplitN('a,b', ',', 0)": [[]],
    "Title('her rOyal-été')": ["Her ROyal-Été"],
    "ToLower('É')": ["é"],
    "ToTitle('é')": ["É"],
    "ToUpper('ßé')": ["ßÉ"],
    "Trim('¡a!', '!¡')": ["a"],
    "TrimFunc('1a2', is_digit)": ["a"],
    "TrimLeft('xxax', 'x')": ["ax"],
    "TrimLeftFunc('12', is_digit)": [""],
    "TrimPrefix('aab', 'a')": ["ab"],
    "TrimRight('xaxx', 'x')": ["xa"],
    "TrimRightFunc('1a2', is_digit)": ["1a"],
    "TrimSpace('\\n à ')": ["à"],
    "TrimSuffix('abb', 'b')": ["ab"],
}


def test_strings_behaves_as_in_go():
    assert {call: shown(f"strings.{call}") for call in STRING_CALLS} == STRING_CALLS
    assert {call.partition("(")[0] for call in STRING_CALLS} == set(STRINGS)

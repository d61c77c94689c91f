"""Real worker processes, with limits set low."""

from contextlib import suppress

import anyio
import msgspec
import psutil
import pytest

from quiesce.controller.reconcilers.classifier.scripts.jobs import (
    MIB,
    Filter,
    Judge,
    LimitError,
    Limits,
    Rule,
    ScriptError,
)
from quiesce.controller.reconcilers.classifier.scripts.sandbox import open_sandbox
from quiesce.controller.workers.pool import WORKERS, Lane

OBJECT = msgspec.json.encode(
    {"spec": {"replicas": 3, "name": "web", "owner": None, "ports": list(range(40))}}
)
SOUND = Judge(lua="function evaluate() return {matching = true} end", objects=[])
ENDLESS = Judge(lua="while true do end", objects=[])


def rules(*expressions, lua="", **options):
    named = [Rule(f"r{place}", expression) for place, expression in enumerate(expressions)]
    return Filter(rules=named, lua=lua, **{"objects": [OBJECT]} | options)


def workers():
    found = []
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            found += [child] if any(part.endswith("scripts.worker") for part in child.cmdline()) else []
    return found


async def outcome(sandbox, job):
    try:
        answer = await sandbox.run(job, Lane())
    except ScriptError as error:
        return f"job: {error}"
    return f"job: {answer.error}" if answer.error else answer.matches[0]


async def test_cel_tells_a_missing_field_from_an_error():
    cases = {
        "resource.spec.replicas > 2.5 && resource.spec.name.matches('^w')": True,
        "resource.status.ready": False,
        "resource.spec.owner.name == 'a'": False,
        "resource.spec.owner['name'] == 'a'": False,
        "resource.spec.ports[99] == 1": False,
        "resource.spec.replicas / 0 == 1": "CEL rule 'r0' failed: divide by zero",
        "resource.spec.name": "CEL rule 'r0' yields string, not a boolean",
        "1 + 1": "job: CEL rule 'r0' yields int, not a boolean",
        "x": "job: CEL rule 'r0' does not compile: 1:1: undeclared reference to 'x' (in container '')",
    }
    async with open_sandbox(Limits()) as sandbox:
        assert {rule: await outcome(sandbox, rules(rule)) for rule in cases} == cases
        hidden = await outcome(sandbox, rules("int(resource.spec.name) == 1", confidential=True))
        assert hidden == "CEL rule 'r0' failed (the cause could quote a Secret)"


async def test_cel_reads_a_string_with_a_nul_whole_or_says_that_it_cannot():
    def holding(**fields):
        return [msgspec.json.encode(fields)]

    small = holding(text="a\0b", keys={"k\0x": 1, "k\0y": 2})
    cases = {
        "size(resource.text) == 3 && resource.text.endsWith('b') // a comment": True,
        "resource.text == 'a'": False,
        "size(resource.keys) == 2 && !('k' in resource.keys)": True,
        "resource.missing": False,
    }
    async with open_sandbox(Limits()) as sandbox:
        assert {rule: await outcome(sandbox, rules(rule, objects=small)) for rule in cases} == cases
        assert "holds a NUL" in await outcome(sandbox, rules("true", objects=holding(text="\0" * 20_000)))
        assert await outcome(sandbox, rules("true", objects=holding(text=r"\u0000" * 20_000))) is True


async def test_any_rule_or_the_script_selects_and_the_script_runs_last():
    raises = "function evaluate() error('ran') end"
    async with open_sandbox(Limits()) as sandbox:
        assert await outcome(sandbox, rules("false", "1 / 0 == 1", "true", lua=raises)) is True
        assert await outcome(sandbox, rules("false", lua=SOUND.lua)) is True
        assert await outcome(sandbox, rules("false", lua=raises)) == "script:1: ran"


async def test_what_does_not_compile_fails_with_no_object_to_try():
    async with open_sandbox(Limits()) as sandbox:
        assert "does not compile" in await outcome(sandbox, rules("true", "size(", objects=[]))
        assert "script:1: " in await outcome(sandbox, rules(lua="function (", objects=[]))


async def test_a_runaway_is_stopped_and_the_next_job_runs():
    time, memory = "job: stopped at the time limit of 0.5 s", "job: stopped at the memory limit of 16 MiB"
    doubling = "['0123456789']" + ".map(s, s + s + s + s + s + s + s + s)" * 10 + "[0].size() > 0"
    cases = [
        (Judge(lua="while true do pcall(function() while true do end end) end", objects=[]), time),
        (Judge(lua="string.find(('a'):rep(200), ('.-'):rep(20) .. 'b')", objects=[]), time),
        (Judge(lua="local s = 'x' while true do s = s .. s end", objects=[]), memory),
        (Judge(lua="require('strings').Repeat('x', 2^32)", objects=[]), memory),
        (rules(doubling), memory),
    ]
    async with open_sandbox(Limits(seconds=0.5, memory=16 * MIB)) as sandbox:
        assert [await outcome(sandbox, job) for job, _ in cases] == [message for _, message in cases]
        nested = "resource.spec.ports.all(a, " * 5 + "true" + ")" * 5
        assert "Iteration budget exceeded" in await outcome(sandbox, rules(nested))
        assert await outcome(sandbox, SOUND) is True


async def test_a_slow_script_gives_up_its_worker_between_objects():
    slow = "function evaluate() local start = os.clock() while os.clock() < start + 0.3 do end return {} end"
    async with open_sandbox(Limits()) as sandbox:
        assert (await sandbox.run(rules(lua=slow, objects=[OBJECT] * 200), Lane())).matches == [False]


async def test_too_much_input_is_refused():
    async with open_sandbox(Limits(input=MIB)) as sandbox:
        assert "exceed 1 MiB" in await outcome(sandbox, Judge(lua=SOUND.lua, objects=[OBJECT] * 10_000))


async def test_runaways_leave_a_worker_for_the_others_and_no_process_behind():
    async with open_sandbox(Limits(seconds=600)) as sandbox:
        one_classifier = sandbox.lane("endless")
        for _ in range(WORKERS):
            sandbox.start_soon(lambda: sandbox.run(ENDLESS, one_classifier))
            sandbox.start_soon(lambda: sandbox.run(ENDLESS, Lane(suspect=True)))
        await anyio.wait_all_tasks_blocked()
        assert await outcome(sandbox, SOUND) is True
        assert len(workers()) <= 3
    assert workers() == []


async def test_a_classifier_is_suspect_from_a_broken_limit_to_its_next_answer():
    async with open_sandbox(Limits(seconds=0.1)) as sandbox:
        lane = sandbox.lane("a")
        with pytest.raises(LimitError):
            await sandbox.run(ENDLESS, lane)
        assert sandbox.lane("a").suspect
        await sandbox.run(SOUND, lane)
        assert not lane.suspect

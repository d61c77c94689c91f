"""The process that runs scripts."""

import time

from quiesce.controller.workers import Worker, serve

from . import cel
from .jobs import Answer, Classify, Filter, Job, Judge, ScriptError
from .lua import Script

_MESSAGE_LENGTH = 400
_TURN = 0.25
"""After this many seconds a job starts on no further object, so that other classifiers get their turn."""


def answer(job: Job, worker: Worker) -> Answer:
    result = Answer()
    script = Script(job.lua, worker.limits.memory, confidential=job.confidential)
    try:
        match job:
            case Filter():
                result.matches = _filter(job, script, worker)
            case Judge():
                result.matches = [script.judge(job.objects)]
            case Classify():
                result.entries = script.classify(job.objects)
    except ScriptError as error:
        result.error = _one_line(error)
    result.read_clock = script.read_clock
    return result


def _filter(job: Filter, script: Script, worker: Worker) -> list[bool | str]:
    # What does not compile is an error even when there is no object to try it on.
    tests = [cel.compile_rule(rule, confidential=job.confidential) for rule in job.rules]
    if job.lua:
        script.check()
        tests.append(script.selects)

    def selected(obj: bytes) -> bool | str:
        """As with CEL's `||`, one true test outweighs another's error, and an error outweighs false."""
        worker.restart_timer()
        failure = ""
        for test in tests:
            try:
                if test(obj):
                    return True
            except ScriptError as error:
                failure = failure or _one_line(error)
        return failure or False

    results: list[bool | str] = []
    until = time.monotonic() + _TURN
    for obj in job.objects:
        results.append(selected(obj))
        if time.monotonic() > until:
            break
    return results


def _one_line(error: ScriptError) -> str:
    return "".join(char if char.isprintable() else " " for char in str(error)[:_MESSAGE_LENGTH])


if __name__ == "__main__":
    serve(Job, answer)

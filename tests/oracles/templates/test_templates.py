"""Holds templates to Go's recorded answers, and the record to Go where `oracle.py` has built it."""

import re

import pytest

from quiesce.controller.reconcilers.policy.templates import functions, sprig
from tests.oracles.templates import generate, oracle
from tests.oracles.templates.differences import DIFFERENCES

QUESTIONS, GO, OURS = map(list, zip(*DIFFERENCES.values(), strict=True))


@pytest.fixture(scope="module")
def asked():
    return generate.questions()


@pytest.fixture(autouse=True)
def utc(monkeypatch):
    monkeypatch.setenv("TZ", "UTC")


async def test_each_generated_template_gives_gos_output_or_fails_as_there(asked):
    header, *lines = oracle.RECORDED.read_text().splitlines()
    assert header == oracle.recording(asked, []).strip(), "run python -m tests.oracles.templates.oracle"
    rows = zip(asked, await oracle.ask_quiesce(asked), re.findall("!|.{4}", "".join(lines)), strict=True)
    assert [(question, answer) for question, answer, mark in rows if answer.mark != mark][:10] == []


def test_every_function_and_method_is_asked_about(asked):
    ours = {name for part in (*sprig.parts(), functions.FUNCTIONS) for name in part} - {"skipObject"}
    theirs = {
        each.name.rpartition(".")[2] for each in (*generate.FUNCTIONS, *generate.METHODS, *generate.ADDITIONS)
    }
    assert ours | theirs <= set(re.findall(r"\w+", " ".join(question.source for question in asked)))


async def test_the_deliberate_differences():
    assert [answer.output for answer in await oracle.ask_quiesce(QUESTIONS)] == OURS


@pytest.mark.skipif(not oracle.PROGRAM.exists(), reason="the Go oracle is not built")
async def test_go_still_answers_as_recorded(asked):
    answers = await oracle.ask_go([*QUESTIONS, *asked])
    assert [answer.output for answer in answers[: len(GO)]] == GO
    assert oracle.recording(asked, answers[len(GO) :]) == oracle.RECORDED.read_text()

"""Asks Go, and asks Quiesce.

`python -m tests.oracles.templates.oracle` records Go's answers anew, after a change to the questions. With a
seed as its argument it records nothing, and tries other questions. Both print where Quiesce differs.
"""

import asyncio
import hashlib
import json
import os
import subprocess
import sys
import textwrap
from base64 import b64decode, b64encode
from pathlib import Path
from typing import NamedTuple

from quiesce.controller import Object
from quiesce.controller.reconcilers.policy.reads import View
from quiesce.controller.reconcilers.policy.secrecy import Secrets
from quiesce.controller.reconcilers.policy.templates import TemplateError
from quiesce.controller.reconcilers.policy.templates.go.values import runes, to_text
from quiesce.controller.reconcilers.policy.templates.render import Template
from quiesce.controller.reconcilers.policy.templates.renderer import Renderer, open_workers
from quiesce.controller.testing import Cluster, ControlPlane
from tests.controller.reconcilers.policy.support import offline
from tests.oracles.templates.generate import questions
from tests.oracles.templates.world import CLAIM_CRD, OBJECT, OBJECTS

HERE = Path(__file__).parent
PROGRAM = HERE.parents[2] / "build" / "template-oracle"
RECORDED = HERE / "answers.txt"


class Answer(NamedTuple):
    output: str | None = None
    error: str = ""

    @property
    def mark(self):
        """All that is recorded: `!` for any error, or else 24 bits of the output's hash."""
        return "!" if self.output is None else digest(self.output)


def digest(text):
    return b64encode(hashlib.sha256(text.encode()).digest()[:3]).decode()


def canonical(value):
    return json.dumps(json.loads(json.dumps(value), parse_int=float), sort_keys=True, ensure_ascii=False)


async def ask_go(asked):
    """Its lookups go to an API server of its own."""
    with ControlPlane() as plane:
        async with Cluster.on(plane) as cluster:
            await cluster.install(CLAIM_CRD)
            await cluster.create_all(map(Object, OBJECTS))
        return run_program(asked, plane.kubeconfig)


def run_program(asked, kubeconfig):
    lines = "".join(json.dumps(each._asdict() | {"object": OBJECT}) + "\n" for each in asked)
    done = subprocess.run([PROGRAM, kubeconfig], input=lines.encode(), capture_output=True, env={"TZ": "UTC"})
    assert done.returncode == 0, done.stderr[-2000:]

    def answer(question, reply):
        if "error" in reply:
            return Answer(error=reply["error"])
        text = runes(to_text(b64decode(reply["output"] or "")))
        return Answer(text if question.form == "message" else canonical(json.loads(text)))

    return [answer(*pair) for pair in zip(asked, map(json.loads, done.stdout.splitlines()), strict=True)]


async def ask_quiesce(asked):
    """Through the same calls and workers as a policy. `TZ` must be UTC."""
    view = View(offline(*OBJECTS))

    async def render(form, source):
        if form == "message":
            return await renderer.message(source, {"DefaultMessage": "Compliant", "Policy": OBJECT})
        if form == "raw":
            return canonical(await Template(source, renderer).render({}, view, None, Secrets()))
        context = {"Object": OBJECT, "ObjectNamespace": "default", "ObjectName": "sample"}
        return canonical(
            await Template(Object(json.loads(source)), renderer).render(context, view, None, Secrets())
        )

    answers = []
    async with open_workers() as pool:
        renderer = Renderer(pool)
        for question in asked:
            try:
                answers.append(Answer(await render(*question)))
            except TemplateError as error:
                # A worker that crashed has not found the template's error.
                crashed = "over its budget" in str(error) or "the worker ended" in str(error)
                answers.append(Answer(str(error)) if crashed else Answer(error=str(error)))
    return answers


def recording(asked, answers):
    marks = textwrap.wrap("".join(answer.mark for answer in answers), 120, break_on_hyphens=False)
    return "\n".join([f"questions {digest(json.dumps(asked))}", *marks, ""])


async def main(seed):
    subprocess.run(["go", "build", "-p", "1", "-o", PROGRAM, "."], cwd=HERE, check=True)
    asked = questions(seed)
    theirs = await ask_go(asked)
    if not seed:
        RECORDED.write_text(recording(asked, theirs))
    rows = list(zip(asked, theirs, await ask_quiesce(asked), strict=True))
    differing = [row for row in rows if row[1].output != row[2].output]
    for question, go, ours in differing:
        print(f"{question}\n  Go:      {go}\n  Quiesce: {ours}")
    errors = [go.error == ours.error for _, go, ours in rows if go.output is None]
    print(
        f"{len(differing)} of {len(asked)} differ. Of Go's {len(errors)} errors, {sum(errors)} are worded alike."
    )
    return bool(differing)


if __name__ == "__main__":
    os.environ["TZ"] = "UTC"
    sys.exit(asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 0)))

"""Limits, and sharing the workers."""

import asyncio

import pytest

from quiesce.controller.reconcilers.policy.reads import View
from quiesce.controller.reconcilers.policy.secrecy import Secrets
from quiesce.controller.reconcilers.policy.templates import TemplateError, lookups
from quiesce.controller.reconcilers.policy.templates import renderer as rendering
from quiesce.controller.reconcilers.policy.templates.render import Template
from quiesce.controller.reconcilers.policy.templates.renderer import Renderer, open_workers
from quiesce.controller.workers import MIB, Limits
from quiesce.controller.workers.pool import WORKERS
from tests.controller.reconcilers.policy.support import config_map, manifest, offline


@pytest.fixture
async def pool(monkeypatch):
    monkeypatch.setattr(rendering, "LIMITS", Limits(seconds=0.5, memory=64 * MIB))
    async with open_workers() as pool:
        yield pool


def render(template, cluster=None, secrets=None, **context):
    return template.render(context, View(cluster or offline()), None, secrets or Secrets())


@pytest.mark.parametrize(
    "text",
    [
        "{{ range 100000000000 }}{{ end }}",
        '{{ define "x" }}{{ template "x" }}{{ end }}{{ template "x" }}',
        '{{ define "x" }}{{ if . }}{{ template "x" sub . 1 }}{{ template "x" sub . 1 }}{{ end }}{{ end }}'
        '{{ template "x" 60 }}',
        '{{ repeat 100000000000 "x" }}',
        '{{ repeat 17000000 "x" }}',
        "{{ until 100000000000 }}",
        '{{ $s := "x" }}{{ range 60 }}{{ $s = cat $s $s }}{{ end }}',
        "{{ $l := list 1 }}{{ range 60 }}{{ $l = concat $l $l }}{{ end }}",
        "{{ $l := list 1 }}{{ range 60 }}{{ $l = list $l $l }}{{ end }}{{ $l }}",
        '{{ $d := dict }}{{ $_ := set $d "self" $d }}{{ $d }}',
        "{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}",
    ],
    ids=lambda text: text[:60],
)
async def test_a_runaway_template_is_stopped(pool, text):
    renderer = Renderer(pool)
    with pytest.raises(TemplateError, match="over its budget") as caught:
        await render(Template(text, renderer))
    assert not caught.value.retry
    assert await render(Template("{{ add 1 1 }}", renderer)) == 2


async def test_one_runaway_target_fails_alone(pool):
    template = Template("{{ range .N }}{{ end }}{{ .N }}", Renderer(pool))
    first, endless, last = await asyncio.gather(
        *(render(template, N=n) for n in (1, 10**12, 3)), return_exceptions=True
    )
    assert (first, last) == (1, 3)
    assert "time limit" in str(endless)


async def test_targets_that_are_rendered_together_keep_their_own_reads(pool):
    cluster = offline(manifest("Secret", "a", "default", stringData={"k": "hunter22"}), config_map("a"))
    template = Template('{{ (lookup "v1" .Kind "default" "a").kind }}', Renderer(pool))
    secrets = {"ConfigMap": Secrets(), "Secret": Secrets()}
    kinds = await asyncio.gather(*(render(template, cluster, secrets[kind], Kind=kind) for kind in secrets))
    assert kinds == list(secrets)
    assert [each.used for each in secrets.values()] == [False, True]


async def test_lookups_that_hang_leave_the_workers_to_other_policies(pool, monkeypatch):
    monkeypatch.setattr(lookups, "PATIENCE", 0.01)
    cluster, answering = offline(config_map("a", data={"k": "v"})), asyncio.Event()
    get = cluster.get

    async def hanging(*arguments, **options):
        await answering.wait()
        return await get(*arguments, **options)

    monkeypatch.setattr(cluster, "get", hanging)
    text = '{{ fromConfigMap "default" "a" "k" }}'
    stuck = asyncio.gather(*(render(Template(text, Renderer(pool)), cluster) for _ in range(WORKERS)))
    await asyncio.sleep(0)
    assert await render(Template("{{ 1 }}", Renderer(pool))) == 1
    answering.set()
    assert await stuck == ["v"] * WORKERS

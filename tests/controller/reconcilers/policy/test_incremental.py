"""An engine that is told only what changed comes to the same verdicts as one that reads everything."""

import random

import pytest

from quiesce.controller import Tracker, key_of
from quiesce.controller.cache.tracking import Change, Parts, Reads
from quiesce.controller.reconcilers.policy.decoding import decode
from quiesce.controller.reconcilers.policy.engine import Engine
from quiesce.controller.reconcilers.policy.model import Spec
from quiesce.controller.reconcilers.policy.related import Inventory
from quiesce.controller.reconcilers.policy.run import Options
from tests.controller.reconcilers.policy.support import config_map, manifest, offline, policy, template

PICKED = {"matchLabels": {"pick": "1"}}
WANTED = config_map(None, None, data={"k": "1"})
SETTING = '(lookup "v1" "ConfigMap" "a" "a").data.k'
RAW = """
{{ range (lookup "v1" "ConfigMap" "" "" "pick=1").items }}
- complianceType: musthave
  objectDefinition:
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: {{ .metadata.name }}}
    data: {k: '{{ .data.k }}'}
{{ end }}"""
POLICIES = {
    "plain": policy(
        template(config_map("a", None, data={"k": "1"})),
        template(WANTED),
        template(WANTED, "mustnothave"),
        template(WANTED, objectSelector=PICKED),
        template(WANTED, "mustnothave", objectSelector=PICKED),
        template(manifest("Namespace", labels={"k": "1"}), objectSelector=PICKED),
        namespaceSelector=PICKED,
    ),
    "templated": policy(
        template(config_map(None, None, data={"k": f"{{{{ {SETTING} }}}}"})),
        template(config_map('{{ eq .Object.data.k "1" | skipObject }}', None), objectSelector={}),
        template(config_map("b", f'{{{{ if eq {SETTING} "1" }}}}a{{{{ end }}}}')),
        namespaceSelector=PICKED,
    ),
    "raw": policy(raw=RAW, namespaceSelector=PICKED),
}


class Tracked:
    """A snapshot whose reads are tracked by the runtime's own parts, under each object's key and each list's place."""

    def __init__(self, cluster, parts, tracker, part=None):
        self.cluster, self.parts, self.tracker, self.part = cluster, parts, tracker, part
        self.resource, self.update = cluster.resource, cluster.update
        self.forget, self.changed_parts = parts.forget, parts.take_changed

    def read_by(self, part):
        return Tracked(self.cluster, self.parts, self.tracker, part)

    async def follow(self, resource, namespace, labels, name=""):
        self.parts.reads_of(self.part).subscribe(self.tracker, (resource.kind, namespace, name))

    async def get(self, resource, namespace, name, fresh=False):
        await self.follow(resource, namespace, None, name)
        return await self.cluster.get(resource, namespace, name)

    async def list(self, resource, namespace, labels):
        await self.follow(resource, namespace, labels)
        return await self.cluster.list(resource, namespace, labels)


def start(document, renderer):
    return Engine(document, decode(document["spec"], Spec), Inventory(), Options(print, renderer))


@pytest.mark.parametrize("name", POLICIES)
async def test_agrees_with_a_full_evaluation_after_any_changes(name, renderer):
    rng, engine = random.Random(name), start(POLICIES[name], renderer)
    objects, seen, parts, tracker = {}, set(), Parts(Reads(None, lambda *_: None)), Tracker()
    for turn in range(100):
        cluster, fresh = offline(*objects.values()), start(POLICIES[name], renderer)
        tracked = Tracked(cluster, parts, tracker)
        await fresh.observe(cluster, None)
        await engine.observe(tracked, set() if turn else None)
        expected = await fresh.evaluate(cluster)
        if evaluation := await engine.evaluate(tracked):
            latest = evaluation
        assert latest.conditions == expected.conditions
        assert fresh.run.inventory.entries.items() <= engine.run.inventory.entries.items()
        assert not engine.due
        seen.add(expected.conditions)
        changed = {(rng.choice(["", "a", "b"]), rng.choice("ab")) for _ in range(rng.randint(1, 2))}
        for place, object_name in sorted(changed):
            labels, data = {"pick": rng.choice("011"), "k": rng.choice("01")}, {"k": rng.choice("01")}
            kind = "ConfigMap" if place else "Namespace"
            objects[place, object_name] = manifest(kind, object_name, place, labels=labels, data=data)
            for topic in {(kind, place, object_name), (kind, place, ""), (kind, "", "")}:
                tracker.notify(topic, Change(kind, key_of(object_name, place), ""))
            if rng.random() < 0.2:
                del objects[place, object_name]
    assert len(seen) > 20

"""An engine that is told only what changed comes to the same verdicts as one that reads everything."""

import random

import pytest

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


def start(document):
    return Engine(document, decode(document["spec"], Spec), Inventory(), Options(print))


@pytest.mark.parametrize("name", POLICIES)
async def test_agrees_with_a_full_evaluation_after_any_changes(name):
    rng, engine = random.Random(name), start(POLICIES[name])
    objects, changed, seen = {}, None, set()
    for _ in range(100):
        cluster, fresh = offline(*objects.values()), start(POLICIES[name])
        await fresh.observe(cluster, None)
        await engine.observe(cluster, changed)
        expected = await fresh.evaluate(cluster)
        if evaluation := await engine.evaluate(cluster):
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
            if rng.random() < 0.2:
                del objects[place, object_name]
    assert len(seen) > 20

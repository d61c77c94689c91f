"""Describes controllers to the chart, from the same source as `quiesce crds`, `rbac` and `webhooks`.

With no argument, it rewrites the chart's descriptions of the built-in controllers. Given an operator's files or
modules, it prints the values that deploy it.
"""

import argparse
import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

from quiesce.controller import ConfigError, Controller, Namespace, Options, to_yaml
from quiesce.controller.kinds.objects import to_plain
from quiesce.controller.runtime import install, loading
from quiesce.controller.runtime.component import Component
from quiesce.controller.webhooks import hooks, manifests

GENERATED = Path(__file__).parent / "quiesce" / "files" / "generated"
HEADER = "# Written by charts/generate.py. Do not edit.\n"

# Valid names, which the chart replaces with the release's: see `quiesce.plan` in its templates.
RELEASE, HOME, WATCHED = "placeholder-release", "placeholder-namespace", "placeholder-watched"
OPTIONS = Options(namespaces=[WATCHED], leader_election_id=RELEASE, leader_election_namespace=HOME)


def describe(components: Sequence[Component]) -> dict[str, Any]:
    """What the components need in a cluster, apart from Pods."""
    always = _rules(components, replace(OPTIONS, webhook_cert_dir="mounted"))
    issuing = _rules(components, OPTIONS)
    return {
        "sharded": any(isinstance(each, Controller) and each.shard_key for each in components),
        "flags": sorted({flag.name for each in components for flag in each.flags}),
        "rules": always,
        "certificateRules": {
            scope: [rule for rule in rules if rule not in always[scope]] for scope, rules in issuing.items()
        },
        "webhooks": manifests.everything(hooks.webhooks_among(components), OPTIONS, cert_manager=True),
        "crds": install.crds(components, OPTIONS),
    }


def files() -> dict[str, str]:
    """The text of each file in `GENERATED`."""
    described = {name: describe(loading.load(built_in=[name])) for name in loading.BUILT_IN}
    # What any controller needs, whatever its kind: this one's own rights are all cluster-wide.
    described["runtime"] = {"rules": _rules([Controller("any", Namespace)], OPTIONS) | {"cluster": []}}
    return {f"{name}.yaml": _yaml(each) for name, each in described.items()}


def operator_values(sources: Sequence[str]) -> str:
    return _yaml({"operator": {"sources": list(sources), "generated": describe(loading.load(sources))}})


def _rules(components: Sequence[Component], options: Options) -> dict[str, list[dict[str, Any]]]:
    """By where they are granted: in the whole cluster, in the watched namespaces, or in the release's."""
    roles = {
        role.namespace: role["rules"]
        for role in install.rbac(components, options, RELEASE)
        if "rules" in role
    }
    return {"cluster": roles.get("", []), "watched": roles.get(WATCHED, []), "home": roles.get(HOME, [])}


def _yaml(document: Mapping[str, Any]) -> str:
    return HEADER + to_yaml(to_plain(document))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", metavar="FILE|MODULE", help="as the image will name them")
    try:
        if sources := parser.parse_args().sources:
            with redirect_stdout(sys.stderr):  # what an operator prints on import is no value
                values = operator_values(sources)
            sys.stdout.write(values)
            return
        wanted = files()
    except ConfigError as error:
        sys.exit(f"{parser.prog}: {error}")
    for stale in GENERATED.iterdir():
        if stale.name not in wanted:
            stale.unlink()
    for name, text in wanted.items():
        (GENERATED / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()

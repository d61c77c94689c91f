"""`quiesce systemconfig`."""

import sys
from typing import Annotated

import typer

from quiesce.controller.cli import common

app = typer.Typer(no_args_is_help=True)


@app.callback()
def _group() -> None:
    """Work with DWS SystemConfigurations."""


@app.command()
def migrate(
    file: Annotated[str, typer.Argument(metavar="FILE", help="YAML or JSON; - is standard input.")],
) -> None:
    """Print an old manifest, with computeNodes, as today's.

    Other objects in the file are printed as they are. Standard error gets the number of computes, and the
    size against the 256 KiB that `kubectl apply` can take. No cluster is needed.
    """
    from quiesce.controller import InvalidObject, Object, printable, read_manifests
    from quiesce.controller.reconcilers.systemconfig import migrate as migration

    manifests = read_manifests(file)
    source = "standard input" if file == "-" else file
    report = []
    for place, manifest in enumerate(manifests):
        if manifest["kind"] == "SystemConfiguration":
            title = f"SystemConfiguration {Object(manifest).key}".strip()
            try:
                result = migration.migrate(manifest)
            except InvalidObject as error:
                raise InvalidObject(f"{source}: {title}: {error}") from None
            manifests[place] = result.manifest
            report += [f"{title}:", *(f"  {line}" for line in result.report)]
    if not report:
        raise InvalidObject(f"{source} holds no SystemConfiguration")
    common.print_yaml(manifests)
    sys.stdout.flush()
    print(*map(printable, report), sep="\n", file=sys.stderr)

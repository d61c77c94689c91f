"""Keeps one Storage for each storage node of a SystemConfiguration."""

from quiesce.controller import (
    Conflict,
    Context,
    Controller,
    Invalid,
    InvalidObject,
    QuiesceError,
    Requeue,
    Result,
    TerminalError,
    as_kind,
    for_each,
    split_key,
)
from quiesce.controller.reconcilers.systemconfig import plan
from quiesce.controller.reconcilers.systemconfig.resources import (
    GROUP,
    Storage,
    SystemConfiguration,
)
from quiesce.controller.reconcilers.systemconfig.webhooks import webhooks

__all__ = ["systemconfig", "webhooks"]  # what `quiesce run` finds here

FINALIZER = f"{GROUP}/systemconfiguration"

systemconfig = Controller("systemconfig", SystemConfiguration, owns=[Storage])


@systemconfig.reconcile
async def reconcile(config: SystemConfiguration, ctx: Context) -> None:
    types, labels = plan.wanted_types(config), plan.owner_labels(config)
    # A driver writes each Storage's status, so look only at those that changed. A failed pass gets them again.
    changes = await ctx.changes(Storage, config.namespace, labels=labels, cursor=config.generation)
    labelled = {each.name: each for each in changes.changed}
    due = {*labelled, *(types if changes.reset else (split_key(key)[0] for key in changes.removed))}
    going: set[str] = ctx.memo.setdefault("going", set())  # Each is made anew once it has gone.
    going &= types.keys() - due

    async def converge(name: str) -> None:
        if name not in types:
            if name in labelled:
                await ctx.delete(labelled[name], guard=False)
        elif problem := plan.unfit(name, types[name]):
            raise TerminalError(problem)
        elif await _keep(name, labels | {plan.TYPE_LABEL: types[name]}, config, ctx):
            going.add(name)

    failures = await for_each(sorted(due), converge)
    if conflict := next((error for error in failures.values() if isinstance(error, Conflict)), None):
        raise conflict  # nothing to report: the next pass sees the newer object
    causes = {name: str(error) for name, error in failures.items()}
    # The runtime would skip a needless write too, but only after decoding every compute twice more.
    if status := plan.status_changes(config, causes, complete=not going):
        await ctx.set_status(config, status)
    if failures:
        lasting = all(
            isinstance(error, Invalid | InvalidObject | TerminalError) for error in failures.values()
        )
        raise (TerminalError if lasting else QuiesceError)(
            f"{len(failures)} Storage objects failed: see status.error"
        )


@systemconfig.finalize(FINALIZER)
async def clean_up(config: SystemConfiguration, ctx: Context) -> Result:
    labels = plan.owner_labels(config)
    storages = {each.name: each for each in await ctx.list(Storage, config.namespace, labels=labels)}
    for error in (await for_each(storages, lambda name: ctx.delete(storages[name], guard=False))).values():
        raise error
    # The list is tracked, so the last one's going runs this again sooner.
    return Requeue(after=600) if await ctx.list(Storage, config.namespace, labels=labels) else None


async def _keep(name: str, labels: dict[str, str], config: SystemConfiguration, ctx: Context) -> bool:
    """Returns whether the Storage is being deleted."""
    live = await ctx.get(Storage, name)
    if live and (rival := plan.rival(live, config)):
        raise TerminalError(f"it belongs to {rival}")
    if live and plan.is_as_wanted(live, labels, config):
        return live.deleting  # whoever made it
    # The spec is the administrator's, so no field of it is named.
    intent = as_kind(Storage).new(name, metadata={"labels": labels}, spec={})
    return (await ctx.apply(intent, owned=True, adopt=True)).deleting

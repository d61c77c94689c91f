"""Each Pod lists the others of its instance by label, as an operator lists its children."""

from quiesce.controller import Context, Controller, Object, Pod

siblings = Controller("siblings", Pod)


@siblings.reconcile
async def count(pod: Object, ctx: Context) -> None:
    assert await ctx.list(Pod, pod.namespace, labels=pod.labels)

import sys

from msgspec import Raw

from quiesce.metrics.definitions import WATCH_ERRORS
from tests.controller.support import RawWidget, Widget, controller


async def test_no_depth_near_the_recursion_limit_stalls_a_watch_or_a_list(cluster):
    """Such an object parses at one place in the stack, and fails a few frames further in."""
    await cluster.install(Widget)
    depths, seen, usual = [780, *range(880, 1000, 3)], set(), sys.getrecursionlimit()

    async def note(obj, _):
        seen.add(obj.name)

    async def put(name, depth):
        body = RawWidget.new(name, cluster.namespace, spec={"extra": Raw(b"[" * depth + b"]" * depth)})
        await cluster.client.call("POST", RawWidget, cluster.namespace, None, body)

    sys.setrecursionlimit(1000)
    try:
        for last in ("watched", "listed"):
            seen.clear()
            async with cluster.run(controller(note, RawWidget)) as manager:
                for depth in depths if last == "watched" else ():
                    await put(f"w{depth}", depth)
                await put(last, 1)
                await cluster.converged(manager)
            assert {"w780", last} <= seen and not manager.registry.total(WATCH_ERRORS)
    finally:
        sys.setrecursionlimit(usual)
        await cluster.kubectl(
            "delete", "--raw", f"/apis/test.example.com/v1/namespaces/{cluster.namespace}/widgets"
        )

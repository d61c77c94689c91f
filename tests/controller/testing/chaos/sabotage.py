"""For `quiesce run`: patches one safeguard out of the runtime."""

from quiesce.controller import Flag
from quiesce.controller.cache.cache import Cache
from quiesce.controller.coordination import ring
from quiesce.controller.runtime import runner
from quiesce.controller.runtime.record import Reconcile
from quiesce.controller.runtime.runnable import Runnable
from quiesce.controller.runtime.runner import Runner
from quiesce.controller.writes.runaway import WriteHistory


class Done:
    def __await__(self):
        return iter(())


WITHOUT = Flag("without", str, "")
SAFEGUARDS = {
    "fencing": [(Reconcile, "fence", None), (ring, "_lapse", ())],
    "drain": [(Runner, "busy", 0)],
    "read-your-writes": [(Cache, "written", None)],
    "slowing": [(WriteHistory, "settle", None)],
    "waiting-for-threads": [(runner, "wait_for_threads", Done())],
}


class Saboteur(Runnable):
    name = "saboteur"
    flags = (WITHOUT,)

    @classmethod
    async def serve(cls, runnables, host, *, task_status):
        for owner, method, result in SAFEGUARDS[host.env.flags.of(WITHOUT)]:
            setattr(owner, method, lambda *_, result=result, **__: result)
        task_status.started()


saboteur = Saboteur()

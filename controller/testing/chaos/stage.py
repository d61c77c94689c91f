"""All that faults act on."""

from collections.abc import Sequence

import anyio

from quiesce.controller.testing.chaos.canaries import Canaries
from quiesce.controller.testing.chaos.changes import Changes
from quiesce.controller.testing.chaos.fleet import Fleet
from quiesce.controller.testing.chaos.judge import Judge
from quiesce.controller.testing.chaos.plan import Plan, Report
from quiesce.controller.testing.chaos.weather import Weather
from quiesce.controller.testing.chaos.workload import Workload
from quiesce.controller.testing.cluster import Cluster


class Stage:
    def __init__(self, cluster: Cluster, workloads: Sequence[type[Workload]], plan: Plan) -> None:
        self.cluster = cluster
        self.plan = plan
        self.report = Report()
        self.canaries = Canaries(cluster, plan.size)
        self.workloads = [self.canaries, *(each(cluster, plan.size) for each in workloads)]
        self.fleet = Fleet(cluster, self.workloads, plan)
        self.changes = Changes(self.workloads, plan)
        self.judge = Judge(cluster, self.fleet, self.workloads, self.report)
        self.server_lock = anyio.Lock()
        """Held by a fault that takes something from all replicas."""
        self.neighbour_lock = anyio.Lock()
        """Held while a second operator runs: two of them would be replicas of one."""
        self.weather = Weather()

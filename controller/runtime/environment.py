"""What all reconciles and reviews of a replica share."""

import msgspec

from quiesce.controller.api.client import Client
from quiesce.controller.cache.cache import Cache
from quiesce.controller.cache.remote import Remotes
from quiesce.controller.runtime.options import FlagValues, Options
from quiesce.controller.runtime.shared import Shared
from quiesce.controller.runtime.why.history import History
from quiesce.controller.writes.events import Recorder
from quiesce.metrics import Registry


class Environment(msgspec.Struct, frozen=True):
    options: Options
    flags: FlagValues
    identity: str
    registry: Registry
    client: Client
    cache: Cache
    remotes: Remotes
    shared: Shared
    recorder: Recorder
    history: History

    @property
    def own_namespace(self) -> str:
        return self.options.leader_election_namespace or self.client.namespace

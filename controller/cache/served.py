"""Whether a kind is served, asked again until it is."""

from typing import Any

import anyio

from quiesce.controller.api.client import Client
from quiesce.controller.api.discovery import APIResource
from quiesce.controller.cache import reflector
from quiesce.controller.cache.source import Source
from quiesce.controller.errors import NotServed
from quiesce.controller.kinds.kind import Kind
from quiesce.controller.logs import log


class Served(Source):
    resource: APIResource

    def __init__(self, client: Client, kind: Kind[Any]) -> None:
        super().__init__()
        self.kind = kind
        self.optional = False
        """Its CRD may well be missing."""
        self._client = client

    async def run(self) -> None:
        await self._discover()
        self._report(True, None)

    async def _discover(self) -> None:
        failures = 0
        while True:
            try:
                self.resource = await self._client.discovery.resolve(self.kind)
                return
            except Exception as cause:
                error = reflector.explain(cause, self.kind)
                reflector.count_error(self._client, self.kind, error)
                news = type(error) is not type(self.error)
                if news and self.optional and isinstance(error, NotServed):
                    log.info("an optional kind is not served", kind=self.kind.kind)
                elif news:
                    log.warning("cannot watch yet; retrying", kind=self.kind.kind, error=str(error))
                self._report(False, error)
            await anyio.sleep(reflector.RETRY.delay(failures))
            failures += 1

"""The API client's metrics that client-go lacks."""

from quiesce.metrics.registry import Counter

WARNINGS = Counter("quiesce_api_warnings_total", "Warnings in the API server's replies.", ("host",))

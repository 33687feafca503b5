"""What every request passes first: the token, the size limit, and the counters."""

import hmac
import time
from collections.abc import Collection
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from enmf.serving.server.messages import MOST_BYTES

OPEN_PATHS = "/health", "/docs", "/openapi.json"
_SECONDS = 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5


class Gate:
    def __init__(
        self, app: ASGIApp, token: str | None, paths: Collection[str], registry: CollectorRegistry
    ) -> None:
        self._app, self._paths = app, paths
        self._authorization = b"" if token is None else f"Bearer {token}".encode()
        requests = Counter("enmf_requests", "Answers", ["path", "status"], registry=registry)
        seconds = Histogram(
            "enmf_request_seconds", "Time to answer", ["path"], registry=registry, buckets=_SECONDS
        )
        self._requests, self._seconds = cache(requests.labels), cache(seconds.labels)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, status = time.perf_counter(), 500

        async def send_and_note(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            return await self._pass(scope, receive, send_and_note)
        finally:
            # A caller's own paths would make ever more series.
            path = scope["path"] if scope["path"] in self._paths else "other"
            self._requests(path, status).inc()
            self._seconds(path).observe(time.perf_counter() - start)

    async def _pass(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, received = dict(scope["headers"]), 0
        guarded = self._authorization and scope["path"] not in OPEN_PATHS
        if guarded and not hmac.compare_digest(
            headers.get(b"authorization", b""), self._authorization
        ):
            detail = {"detail": "send the header Authorization: Bearer TOKEN"}
            refusal = JSONResponse(detail, 401, {"WWW-Authenticate": "Bearer"})
            return await refusal(scope, receive, send)

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > MOST_BYTES:
                raise HTTPException(413, f"the body is over the limit of {MOST_BYTES:,} bytes")
            return message

        return await self._app(scope, receive_within_limit, send)

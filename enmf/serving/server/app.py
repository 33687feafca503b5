"""The server's paths."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any

import prometheus_client
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse
from prometheus_client.multiprocess import MultiProcessCollector
from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool
from starlette.middleware.trustedhost import TrustedHostMiddleware

from enmf.errors import InputError
from enmf.ranking.ranker import Ranker
from enmf.serving.server import answers, messages
from enmf.serving.server.gate import OPEN_PATHS, Gate
from enmf.serving.server.watched import WatchedModel

SECONDS_BETWEEN_LOOKS = 0.5
SHARED_COUNTERS = "PROMETHEUS_MULTIPROC_DIR"
"""The variable that names the folder in which several workers add up their metrics."""

_REFUSALS: dict[int | str, dict[str, Any]] = {
    status: {"model": messages.Problem, "description": cause}
    for status, cause in {
        400: "The body cannot be read",
        401: "The token is missing or wrong",
        413: f"The body has more than {messages.MOST_BYTES:,} bytes",
        422: "The request is malformed, past a limit, or cannot be answered by this model",
    }.items()
}


def create_app(path: str, token: str | None = None, hosts: Sequence[str] | None = None) -> FastAPI:
    """An ASGI application that serves the model file, and takes it up again when it is replaced.

    With `hosts`, a request must name one of them in its Host header.
    """
    model, registry = WatchedModel(path), prometheus_client.CollectorRegistry()

    @contextlib.asynccontextmanager
    async def watching(_: FastAPI) -> AsyncIterator[None]:
        async def watch() -> None:
            while True:
                await asyncio.sleep(SECONDS_BETWEEN_LOOKS)
                await run_in_threadpool(model.refresh)

        task = asyncio.create_task(watch())
        yield
        task.cancel()

    app = FastAPI(title="enmf", version="1", lifespan=watching, redoc_url=None)

    async def answer(
        call: Callable[[Ranker, Any], Any], asked: Any, quick: bool = True
    ) -> Response:
        def body() -> bytes:
            return to_json(call(ranker, asked))

        # Handing one user's answer to a thread would take longer than the answer.
        ranker = model.ranker
        content = body() if quick and model.is_quick else await run_in_threadpool(body)
        return Response(content, media_type="application/json")

    @app.post("/recommend", response_model=messages.Items | messages.Lists, responses=_REFUSALS)
    async def recommend(asked: messages.Recommend) -> Response:
        """The best items for a user, a session, both, or several users."""
        return await answer(answers.recommend, asked, quick=asked.users is None)

    @app.post("/similar", response_model=messages.Items, responses=_REFUSALS)
    async def similar(asked: messages.Similar) -> Response:
        """The nearest items to an item."""
        return await answer(answers.similar, asked)

    @app.post("/rank", response_model=messages.Items, responses=_REFUSALS)
    async def rank(asked: messages.Rank) -> Response:
        """The given items in the user's order, best first."""
        return await answer(answers.rank, asked)

    @app.get("/health")
    async def health() -> messages.Health:
        ranker = model.ranker
        return messages.Health(
            status="ok",
            model=ranker.name,
            users=len(ranker.data.users),
            items=len(ranker.data.items),
            saved_at=model.saved_at,
            newer_file_failed=model.newer_file_failed,
        )

    @app.get("/metrics", response_class=PlainTextResponse, responses={401: _REFUSALS[401]})
    def metrics() -> Response:
        """Counts and times of requests, for Prometheus."""
        counters = registry
        if SHARED_COUNTERS in os.environ:
            MultiProcessCollector(counters := prometheus_client.CollectorRegistry())
        text = prometheus_client.generate_latest(counters)
        return Response(text, media_type=prometheus_client.CONTENT_TYPE_LATEST)

    app.add_exception_handler(InputError, _refuse)
    app.add_exception_handler(RequestValidationError, _refuse)
    paths = {"/recommend", "/similar", "/rank", "/metrics", *OPEN_PATHS}
    app.add_middleware(Gate, token=token, paths=paths, registry=registry)
    if hosts is not None:
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=hosts)
    return app


async def _refuse(_: Request, error: Exception) -> Response:
    """One line that names the cause. Unlike FastAPI's own, it does not repeat the body."""
    cause = str(error) if isinstance(error, InputError) else ""
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        field = next((part for part in first["loc"][1:] if isinstance(part, str)), "the body")
        cause = f"{field}: {first['msg']}"
    return JSONResponse({"detail": cause.encode(errors="backslashreplace").decode()[:500]}, 422)

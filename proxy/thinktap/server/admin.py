"""The admin port: metrics and health, open to all, and the review page, which guards itself."""

import asyncio
from collections.abc import Callable

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client.exposition import choose_encoder

from thinktap import review
from thinktap.server.pipeline import Pipeline
from thinktap.telemetry.metrics import Metrics


def admin_app(metrics: Metrics, ready: Callable[[], bool]) -> web.Application:
    async def serve_metrics(request: web.Request) -> web.Response:
        encode, content_type = choose_encoder(request.headers.get("accept", ""))
        body = await asyncio.to_thread(encode, metrics.registry)
        return web.Response(body=body, headers={"Content-Type": content_type})

    async def healthz(request: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(request: web.Request) -> web.Response:
        if not ready():
            return web.Response(status=503, text="not taking requests\n")
        return web.Response(text="ok\n")

    app = web.Application()
    app.router.add_get("/metrics", serve_metrics)
    app.router.add_get("/healthz", healthz)
    app.router.add_get("/readyz", readyz)
    return app


def admin_runner(pipeline: Pipeline, ready: Callable[[], bool]) -> web.AppRunner:
    """The whole admin port of a process that watches traffic."""

    @web.middleware
    async def up_to_date(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path not in ("/healthz", "/readyz"):
            await pipeline.monitor.catch_up()
        return await handler(request)

    app = admin_app(pipeline.reporter.metrics, ready)
    app.middlewares.append(up_to_date)
    review.add_routes(app, pipeline.store, pipeline.config, pipeline)
    return web.AppRunner(app, access_log=None, shutdown_timeout=1)

"""How the server is doing: its health, its cluster, and its fetching of the weather."""

from typing import Literal, TypedDict

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from cuelight.api.access import Admin, Viewer
from cuelight.api.problems import problem
from cuelight.api.routing import Router
from cuelight.runtime.editing.views import sites
from cuelight.runtime.hosting.facade import Runtime
from cuelight.runtime.hosting.overviews import ClusterOverview
from cuelight.runtime.weather import views

# These are outside the prefix. They take no key, and tell nothing about any site.
probes = Router(tags=["operations"])
cluster = Router(tags=["operations"])
weather = Router(tags=["weather"])


class Liveness(TypedDict):
    status: Literal["ok"]


class Checks(TypedDict):
    checks: dict[str, str]


class Readiness(Liveness, Checks):
    pass


def _checks(runtime: Runtime) -> dict[str, str]:
    return {part: "ok" if works else "down" for part, works in runtime.readiness().items()}


@probes.get("/healthz")
async def health() -> Liveness:
    """The process answers."""
    return {"status": "ok"}


@probes.get("/readyz")
async def readiness(request: Request) -> Readiness | Response:
    """503 while the database cannot be written, or a broker is away or is not being read."""
    runtime: Runtime = request.app.state.runtime
    checks = _checks(runtime)
    if down := [part for part, state in checks.items() if state == "down"]:
        reasons = runtime.troubles()
        parts = (f"{part} ({reasons[part]})" if part in reasons else part for part in down)
        return problem(503, "not_ready", f"Not ready: {', '.join(parts)}.", checks=checks)
    return {"status": "ok", "checks": checks}


@probes.get("/metrics", response_class=PlainTextResponse)
async def metrics(request: Request) -> Response:
    runtime: Runtime = request.app.state.runtime
    return Response(generate_latest(runtime.metrics.registry), media_type=CONTENT_TYPE_LATEST)


@cluster.get("/cluster")
async def get_cluster(ctx: Admin) -> ClusterOverview:
    """The workers with their last heartbeat, the partitions with their backlog, and the timers."""
    return await ctx.runtime.overview()


@cluster.get("/sites/{site}/readiness")
async def get_readiness(ctx: Viewer) -> Checks:
    """The `checks` of `/readyz`, at the process that runs this site."""
    ctx.runtime.host_of(ctx.site)
    await ctx.runtime.read(sites.one, ctx.site)
    return {"checks": _checks(ctx.runtime)}


@weather.get("/sites/{site}/weather")
async def get_weather(ctx: Viewer) -> views.ShownWeather:
    """The site's cell, its reading with its age, and the next fetch."""
    runtime, fetcher = ctx.runtime, await ctx.runtime.fetcher()
    terms = fetcher.provider.terms
    shown = await runtime.read(views.of_site, fetcher.plan, terms, ctx.site, runtime.clock())
    # The other places are those of any of the site's scenes.
    return shown if ctx.caller.may_in("document", "read") else shown | {"elsewhere": []}


@weather.get("/weather")
async def get_weather_plan(ctx: Admin) -> views.WeatherPlan:
    """The cells in each slice, and how much of the provider's quota they use."""
    fetcher = await ctx.runtime.fetcher()
    return views.of_plan(fetcher.plan, fetcher.provider.terms, ctx.runtime.clock())

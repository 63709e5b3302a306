from fastapi import APIRouter

from cuelight.api.access import Admin, Viewer
from cuelight.runtime.callers import Reply
from cuelight.runtime.weather import views

router = APIRouter(tags=["weather"])


@router.get("/sites/{site}/weather")
async def get_weather(visit: Viewer) -> Reply:
    """The site's cell, its reading with its age, and the next fetch."""
    runtime, fetcher = visit.runtime, await visit.runtime.fetcher()
    terms = fetcher.provider.terms
    return await runtime.read(views.of_site, fetcher.plan, terms, visit.site, runtime.clock())


@router.get("/weather")
async def get_weather_plan(visit: Admin) -> Reply:
    """The cells in each slice, and how much of the provider's quota they use."""
    fetcher = await visit.runtime.fetcher()
    return views.of_plan(fetcher.plan, fetcher.provider.terms, visit.runtime.clock())

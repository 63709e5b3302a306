"""The directory of approved gateways, which takes no key: as data, badges and plain pages."""

from html import escape
from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse

from cuelight.api.access import PUBLIC_DATA, PUBLIC_PAGE, PathId
from cuelight.api.queries import Paging
from cuelight.api.routing import Router, bytes_of
from cuelight.runtime.base.paging import Paged
from cuelight.runtime.base.replies import AnyReply
from cuelight.runtime.gateways import views
from cuelight.runtime.gateways.heartbeats import ENGLISH, TURKISH, Language
from cuelight.runtime.gateways.views import PublicGateway
from cuelight.runtime.hosting.facade import Runtime

router = Router(prefix="/directory", tags=["directory"])
pages = Router(prefix="/directory", include_in_schema=False, dependencies=PUBLIC_PAGE)

_SVG = "image/svg+xml"
_COLOURS = {
    "online": "#2e7d32",
    "delayed": "#9a5b00",
    "maintenance": "#1565c0",
    "stopped": "#c62828",
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; img-src 'self'; style-src 'unsafe-inline'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_STYLE = (
    ":root{color-scheme:light dark}body{font:1rem/1.6 system-ui,sans-serif;max-width:36rem;"
    "margin:3rem auto;padding:0 1rem;overflow-wrap:anywhere}th{text-align:left;padding-right:2rem}"
    "img{vertical-align:middle}"
)
_DETAILS = {
    "last_heard_at": "Last heard",
    "round": "Round",
    "total_rounds": "Of rounds",
    "active_workers": "Workers",
    "version": "Version",
    "message": "Message",
}


class DirectoryEntry(PublicGateway):
    badge: str


async def _language(lang: Literal["en", "tr"] = "en") -> Language:
    return TURKISH if lang == "tr" else ENGLISH


_InLanguage = Annotated[Language, Depends(_language)]


def _badge_url(request: Request, gateway: PublicGateway, language: Language) -> str:
    query = "?lang=tr" if language is TURKISH else ""
    path = request.app.url_path_for("get_badge", id=quote(gateway["id"], safe=""))
    return f"{path}{query}"


@router.get("", dependencies=PUBLIC_DATA)
async def list_directory(
    request: Request, page: Paging, language: _InLanguage
) -> Paged[DirectoryEntry]:
    runtime: Runtime = request.app.state.runtime
    found = await runtime.read(views.directory, page, language, runtime.clock())
    items = [
        DirectoryEntry(**each, badge=_badge_url(request, each, language)) for each in found["items"]
    ]
    return {"items": items, "next": found["next"]}


@router.get("/{id}", dependencies=PUBLIC_DATA)
async def get_directory_entry(
    request: Request, id: PathId, language: _InLanguage
) -> DirectoryEntry:
    runtime: Runtime = request.app.state.runtime
    entry = await runtime.read(views.entry, id, language, runtime.clock())
    return {**entry, "badge": _badge_url(request, entry, language)}


@router.get(
    "/{id}/badge.svg", response_class=Response, responses=bytes_of(_SVG), dependencies=PUBLIC_PAGE
)
async def get_badge(request: Request, id: PathId, language: _InLanguage) -> Response:
    status = (await get_directory_entry(request, id, ENGLISH))["status"]
    word = language.translate(status)
    width = 16 + 7 * len(word)
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="20" role="img">'
        f'<title>{word}</title><rect width="{width}" height="20" rx="4" '
        f'fill="{_COLOURS.get(status, "#616161")}"/><text x="{width / 2}" y="14" fill="#fff" '
        f'text-anchor="middle" font-family="sans-serif" font-size="12">{word}</text></svg>'
    )
    return Response(svg, headers=_HEADERS, media_type=_SVG)


@pages.get("")
async def directory_page(request: Request, page: Paging, language: _InLanguage) -> Response:
    found = await list_directory(request, page, language)
    lang = "tr" if language is TURKISH else "en"
    rows = [(_link(each, lang), _badge(each)) for each in found["items"]]
    body = _table(rows) if rows else "<p>None is listed.</p>"
    if found["next"]:
        body += f'<p><a href="?cursor={found["next"]}&amp;lang={lang}">More</a></p>'
    return _page("Gateways", body)


@pages.get("/{id}")
async def gateway_page(request: Request, id: PathId, language: _InLanguage) -> Response:
    gateway = await get_directory_entry(request, id, language)
    keys: AnyReply = gateway
    rows = [(label, escape(str(keys[k]))) for k, label in _DETAILS.items() if keys[k] is not None]
    return _page(_name(gateway), _table([("Status", _badge(gateway)), *rows]))


def _link(gateway: DirectoryEntry, lang: str) -> str:
    return f'<a href="/directory/{quote(gateway["id"], safe="")}?lang={lang}">{_name(gateway)}</a>'


def _name(gateway: DirectoryEntry) -> str:
    return escape(gateway["name"] or gateway["id"])


def _badge(gateway: DirectoryEntry) -> str:
    return f'<img src="{escape(gateway["badge"])}" alt="{gateway["status"]}">'


def _table(rows: list[tuple[str, str]]) -> str:
    cells = "".join(f"<tr><th>{label}</th><td>{value}</td></tr>" for label, value in rows)
    return f"<table>{cells}</table>"


def _page(title: str, body: str) -> Response:
    """Both are HTML already."""
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    head += f"<title>{title}</title><style>{_STYLE}</style>"
    html = f'<!doctype html><html lang="en">{head}<h1>{title}</h1>{body}</html>'
    return HTMLResponse(html, headers=_HEADERS)

"""A site file to download, and all that is stored of a site or a user as one file."""

import asyncio
from urllib.parse import quote

from fastapi.responses import Response, StreamingResponse

from cuelight.api.access import Admin, Owner, RequestContext, Viewer
from cuelight.api.queries import UserId
from cuelight.api.routing import DOWNLOAD, Router, bytes_of
from cuelight.engine.validation.yaml_writing import write_yaml
from cuelight.runtime.access import users
from cuelight.runtime.editing.views import sites
from cuelight.runtime.erasure import exports

router = Router(tags=["exports"])

_ZIP, _YAML = "application/zip", "application/yaml"
_FILE = bytes_of(_ZIP, headers=DOWNLOAD)


@router.get(
    "/sites/{site}/document/yaml",
    response_class=Response,
    responses=bytes_of(_YAML, headers=DOWNLOAD),
)
async def export_site_file(ctx: Viewer) -> Response:
    """The site's `/document`, as people write it."""
    document = await ctx.runtime.read(sites.document, ctx.caller, ctx.site)
    given = {key: part for key, part in document.items() if part != []}
    text = await asyncio.to_thread(write_yaml, given)
    return Response(text, 200, _saved_as(f"{ctx.site}.yaml"), _YAML)


@router.get("/sites/{site}/export", response_class=StreamingResponse, responses=_FILE)
async def export_site(ctx: Owner) -> StreamingResponse:
    """Its definition, members, history, runs, events and audit trail, without secrets."""
    runtime = ctx.runtime
    return _sent(
        ctx, ctx.site, exports.of_site(runtime.database, ctx.caller, ctx.site, runtime.clock())
    )


@router.get("/users/{id}/export", response_class=StreamingResponse, responses=_FILE)
async def export_user(ctx: Admin, id: UserId) -> StreamingResponse:
    """Their record, grants and keys, and what they have done."""
    await ctx.runtime.read(users.one, id)
    return _sent(ctx, f"user-{id}", exports.of_user(ctx.runtime.database, id, ctx.runtime.clock()))


def _saved_as(name: str) -> dict[str, str]:
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name)}"}


def _sent(ctx: RequestContext, name: str, files: exports.Files) -> StreamingResponse:
    content = exports.zipped(files, ctx.runtime.clock(), ctx.require_again)
    return StreamingResponse(content, 200, _saved_as(f"{name}.zip"), _ZIP)

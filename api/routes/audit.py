from fastapi import APIRouter

from cuelight.api.access import Admin, Viewer
from cuelight.api.queries import IdFilter, Paging, Since
from cuelight.runtime.callers import Reply
from cuelight.runtime.views import audit

router = APIRouter(tags=["audit"])


@router.get("/sites/{site}/audit")
async def list_site_audit(
    visit: Viewer,
    page: Paging,
    since: Since = None,
    scene: IdFilter = None,
    device: IdFilter = None,
    product: IdFilter = None,
) -> Reply:
    """Who changed what and when, with the before and after. Newest first."""
    targets = {"scene": scene, "device": device, "product": product}
    return await visit.runtime.read(audit.page, visit.caller, visit.site, page, targets, since)


@router.get("/audit")
async def list_audit(visit: Admin, page: Paging, since: Since = None) -> Reply:
    """The whole server's trail: also users, keys and deleted sites."""
    return await visit.runtime.read(audit.page, visit.caller, None, page, {}, since)

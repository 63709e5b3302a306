from fastapi import APIRouter

from cuelight.api.access import Admin
from cuelight.runtime.callers import Reply

router = APIRouter(tags=["operations"])


@router.get("/cluster")
async def get_cluster(visit: Admin) -> Reply:
    """The workers with their last heartbeat, the partitions with their backlog, and the timers."""
    return await visit.runtime.overview()

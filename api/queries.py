"""Query parameters that several lists share."""

import re
from typing import Annotated

from fastapi import Depends, Query
from pydantic import AfterValidator

from cuelight.engine.model.faults import invalid
from cuelight.engine.model.instants import Instant, read_datetime, to_instant
from cuelight.engine.model.scalars import normal_id
from cuelight.runtime.views.pages import Page

MAX_PAGE = 1_000

Limit = Annotated[int, Query(ge=1, le=MAX_PAGE)]
Search = Annotated[str | None, Query(max_length=200, description="Text in the id or the name.")]
IdFilter = Annotated[Annotated[str, AfterValidator(normal_id)] | None, Query()]


async def _page(
    limit: Limit = 100,
    cursor: Annotated[str | None, Query(description="The `next` of the page before.")] = None,
) -> Page:
    return Page(limit, cursor)


async def _since(
    since: Annotated[str | None, Query(description="ISO 8601; UTC if it has no offset.")] = None,
) -> Instant | None:
    if since is None:
        return None
    try:
        # An offset's + that was not escaped in the URL arrives as a space.
        return to_instant(
            read_datetime(re.sub(r"(?<=:\d\d)(\.\d+)? (?=\d\d:?\d\d$)", r"\1+", since))
        )
    except ValueError as error:
        raise invalid(str(error), "since") from None


Paging = Annotated[Page, Depends(_page)]
Since = Annotated[Instant | None, Depends(_since)]

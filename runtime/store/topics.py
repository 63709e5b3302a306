"""Which site each custom MQTT topic belongs to."""

from collections.abc import Iterable, Mapping
from hashlib import blake2b

from sqlmodel import Session, col, select

from cuelight.connectors.devices.routes import Route
from cuelight.engine.model.faults import quote
from cuelight.runtime.errors import ConflictError
from cuelight.runtime.store.tables import TopicRow

_AT_A_GO = 5_000

Claims = Mapping[tuple[str, str], str]


def claims_of(routes: Iterable[Route | None]) -> Claims:
    """Each topic by its digest, which always fits into an index, and its device."""
    return {
        (blake2b(topic.encode(), digest_size=16).hexdigest(), route.device): topic
        for route in filter(None, routes)
        for topic in route.custom_topics()
    }


def require_free(session: Session, site_id: str, claims: Claims) -> None:
    keys = list(claims)
    for start in range(0, len(keys), _AT_A_GO):
        some = {key[0]: key for key in keys[start : start + _AT_A_GO]}
        query = select(TopicRow.digest).where(TopicRow.site_id != site_id)
        if taken := session.exec(query.where(col(TopicRow.digest).in_(some)).limit(1)).first():
            topic, device = claims[some[taken]], some[taken][1]
            message = f"The topic {quote(topic)} of {quote(device)} is another site's."
            raise ConflictError("topic_taken", message)

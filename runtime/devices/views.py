"""Products, devices with their state, and tags."""

from collections.abc import Sequence
from typing import Annotated, NotRequired, TypedDict, cast

from msgspec.json import decode
from sqlmodel import Session, col, func, select

from cuelight.engine.model.devices import Device, Product
from cuelight.engine.model.shown import always
from cuelight.engine.site import DeviceMemory
from cuelight.runtime.access.callers import Caller
from cuelight.runtime.access.policy.visibility import visible_device
from cuelight.runtime.base.errors import must_exist
from cuelight.runtime.base.paging import Page, Paged, among, mentions
from cuelight.runtime.base.replies import DeviceState, MaybeJudged, show_state
from cuelight.runtime.store.health.reading import ShownHealth, devices_with, of_devices
from cuelight.runtime.store.state.loading import load_devices
from cuelight.runtime.store.tables import DeviceRow, ProductRow, TagRow


class SavedProduct(MaybeJudged):
    __rest__: NotRequired[Product]
    id: str


class SavedDevice(DeviceState, MaybeJudged):
    __rest__: NotRequired[Annotated[Device, always("attributes", "commands", "tags")]]
    id: str
    health: ShownHealth


class ShownTag(TypedDict):
    id: str
    devices: int


def product(session: Session, site_id: str, product_id: str) -> SavedProduct:
    query = select(ProductRow).where(ProductRow.site_id == site_id, ProductRow.id == product_id)
    row = must_exist(session.exec(query).first(), "product", product_id)
    return cast(SavedProduct, decode(row.definition))


def products(
    session: Session, site_id: str, page: Page, q: str | None, ids: Sequence[str]
) -> Paged[SavedProduct]:
    query = select(ProductRow).where(ProductRow.site_id == site_id, mentions(ProductRow.search, q))
    query = query.where(among(ProductRow.id, ids))
    return page.of(session, query, ProductRow.position, lambda row: decode(row.definition))


def device(session: Session, site_id: str, device_id: str) -> SavedDevice:
    query = select(DeviceRow).where(DeviceRow.site_id == site_id, DeviceRow.id == device_id)
    return _show(session, site_id, [must_exist(session.exec(query).first(), "device", device_id)])[
        0
    ]


def definition(session: Session, site_id: str, device_id: str) -> Device:
    """With its product's keys merged."""
    return Device.model_validate(device(session, site_id, device_id))


def devices(
    session: Session,
    caller: Caller,
    site_id: str,
    page: Page,
    q: str | None,
    tag: str | None,
    product: str | None,
    health: str | None,
    ids: Sequence[str] = (),
) -> Paged[SavedDevice]:
    query = select(DeviceRow).where(DeviceRow.site_id == site_id, mentions(DeviceRow.search, q))
    query = query.where(
        among(DeviceRow.id, ids),
        devices_with(site_id, health),
        visible_device(caller, site_id, DeviceRow.id),
    )
    if tag is not None:
        tagged = select(TagRow.device_id).where(TagRow.site_id == site_id, TagRow.tag == tag)
        query = query.where(col(DeviceRow.id).in_(tagged))
    if product is not None:
        query = query.where(DeviceRow.product_id == product)
    return page.of_rows(
        session, query, DeviceRow.position, lambda rows: _show(session, site_id, rows)
    )


def tags(
    session: Session, caller: Caller, site_id: str, page: Page, q: str | None
) -> Paged[ShownTag]:
    seen = TagRow.site_id == site_id, visible_device(caller, site_id, TagRow.device_id)

    def show(names: Sequence[str]) -> list[ShownTag]:
        counts = select(TagRow.tag, func.count()).where(*seen)
        counts = counts.where(col(TagRow.tag).in_(names)).group_by(TagRow.tag).order_by(TagRow.tag)
        return [{"id": tag, "devices": count} for tag, count in session.exec(counts)]

    query = select(TagRow.tag).where(*seen, mentions(func.lower(TagRow.tag), q)).distinct()
    return page.of_rows(session, query, TagRow.tag, show)


def _show(session: Session, site_id: str, rows: Sequence[DeviceRow]) -> list[SavedDevice]:
    used = select(ProductRow.id, ProductRow.definition).where(
        ProductRow.site_id == site_id, col(ProductRow.id).in_({row.product_id for row in rows})
    )
    shared = {name: Product.model_validate_json(text) for name, text in session.exec(used)}
    memories = load_devices(session, site_id, [row.id for row in rows])
    healths, shown = of_devices(session, site_id, [row.id for row in rows]), list[SavedDevice]()
    for row in rows:
        merged = Device.model_validate_json(row.definition)
        if row.product_id is not None:
            merged = merged.merged_with(shared[row.product_id])
        keys = {"id": row.id, "attributes": {}, "commands": {}, "tags": []} | merged.as_data()
        state = show_state(memories.get(row.id) or DeviceMemory())
        shown.append({**cast(SavedDevice, keys), **state, "health": healths[row.id]})
    return shown

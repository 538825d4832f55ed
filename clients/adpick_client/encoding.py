"""Turns a caller's values into paths and JSON, and the service's selections into objects."""

import json
from collections.abc import Iterable, Mapping
from datetime import date
from decimal import Decimal
from numbers import Integral, Real
from typing import Any
from urllib.parse import quote, urlencode
from uuid import UUID

from adpick_client.errors import Refused, Unavailable
from adpick_client.messages import Context, LabelValues, Selection, Slot


def _plain(value: Any) -> object:
    """What JSON can hold of a value that it does not know."""
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real | Decimal):
        return float(value)
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, date):
        return value.isoformat()
    if hasattr(value, "tolist"):  # NumPy's booleans and arrays.
        return value.tolist()
    raise TypeError(f"adpick takes text, numbers, UUIDs and dates, not {value!r}")


_ENCODER = json.JSONEncoder(allow_nan=False, default=_plain, separators=(",", ":"))


def to_json(body: object) -> bytes:
    return _ENCODER.encode(body).encode()


def id_text(name: object) -> str:
    """An id where JSON or a URL allows only text."""
    return name if isinstance(name, str) else str(_plain(name))


def placement_path(placement: str, below: str = "", query: Mapping[str, object] = {}) -> str:
    name = id_text(placement)
    # A proxy would resolve these, and the call would reach something else.
    if name in ("", ".", "..") or "/" in name:
        raise ValueError(f"{name!r} cannot name a placement")
    return with_query(f"/placements/{quote(name, safe='')}{below}", query)


def with_query(path: str, query: Mapping[str, object]) -> str:
    given = urlencode({name: value for name, value in query.items() if value is not None})
    return f"{path}?{given}" if given else path


def ad_list(ads: Iterable[object]) -> list[object]:
    # A string is iterable too, and each of its letters would join the placement as an ad.
    if isinstance(ads, str):
        raise TypeError(f"expected a list of ad ids, not the string {ads!r}")
    return list(ads)


def _listed(values: Iterable[object]) -> list[object]:
    """One text is one value, and not its letters."""
    return [values] if isinstance(values, str) else list(values)


def splits(by: Iterable[str] | None) -> str | None:
    return None if by is None else ",".join(map(str, _listed(by)))


def select_body(
    placement: str = "default",
    ads: Iterable[str] | None = None,
    exclude: Iterable[str] | None = None,
    bids: Mapping[str, float] | None = None,
    context: Context | None = None,
    count: int | None = None,
    explain: bool = False,
    zone: str | None = None,
    only: LabelValues | None = None,
    without: LabelValues | None = None,
) -> dict[str, object]:
    body: dict[str, object] = {"placement": placement}
    if ads is not None:
        body["ads"] = ad_list(ads)
    if exclude is not None:
        body["exclude"] = ad_list(exclude)
    if bids is not None:
        body["bids"] = {id_text(ad): bid for ad, bid in bids.items()}
    if context is not None:
        body["context"] = dict(context)
    if count is not None:
        body["count"] = count
    if explain:
        body["explain"] = True
    if zone is not None:
        body["zone"] = zone
    for field, labels in (("only", only), ("without", without)):
        if labels is not None:
            body[field] = {key: _listed(values) for key, values in labels.items()}
    return body


def selection_of(answer: Mapping[str, Any]) -> Selection:
    slots = [
        Slot(slot["ad"], slot["decision_id"], slot.get("explain"))
        for slot in answer.get("slots", ())
    ]
    return Selection(
        answer["ad"],
        answer["decision_id"],
        answer["degraded"],
        answer.get("holdout", False),
        slots[0].explain if slots else answer.get("explain"),
        tuple(slots[1:]),
    )


def batch_result_of(result: Mapping[str, Any]) -> Selection | Refused | Unavailable | None:
    if result["status"] == "selected":
        return selection_of(result)
    if result["status"] == "none":
        return None
    return (Refused if result["status"] == "invalid" else Unavailable)(str(result["detail"]))

"""The JSON that `adpick export` prints: for each placement, its name and the body of a PUT."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import IO, Any, cast
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from adpick.errors import Invalid
from adpick.transfer import placement_name
from adpick.transfer.placements import Wanted, read_whole
from adpick_client import Client
from adpick_client.messages import Ad, AdStatistics, Placement, PlacementSettings
from adpick_tables.rows import FileError

FORMAT = 1


def export_lines(client: Client, names: list[str], with_counts: bool) -> Iterator[str]:
    """The document, with a line for each ad so that two of them compare well."""
    # Slow to load, and reports do not need it.
    from adpick import definitions

    # Only these are copied, so that nothing else that a service reports can end up in a file.
    setting_names = ["name", *definitions.public_fields(definitions.PlacementSettings)]
    ad_fields = ["id", *definitions.public_fields(definitions.Ad), "prior"]
    yield f'{{"adpick_export": {FORMAT}, "placements": ['
    counts_of: dict[str, int] = {}
    for number, name in enumerate(names, 1):
        # Taken first, so that a midnight in between cannot carry one day's selections to the next.
        now = datetime.now(UTC)
        placement = read_whole(client, name)
        today = now.astimezone(ZoneInfo(placement["timezone"])).date().isoformat()
        settings = _pick(placement, setting_names)
        yield f' {json.dumps(settings).removesuffix("}")}, "ads": ['
        ads = sorted(placement["ads"], key=lambda ad: ad["id"])
        for count, ad in enumerate(ads, 1):
            fields = _pick(ad, ad_fields)
            if with_counts and placement["reward_model"] == "bernoulli":
                fields["prior"] = _prior_with_counts(ad, placement)
                counts_of[name] = placement["started"]
            total, on_date = ad["delivered"] or 0, ad["delivered_today"] or 0
            if with_counts and (total or on_date):
                fields["used"] = {"total": total, "date": today, "on_date": on_date}
            yield f"  {json.dumps(fields)}{',' * (count < len(ads))}"
        yield f" ]}}{',' * (number < len(names))}"
    yield f'], "counts_of": {json.dumps(counts_of)}}}' if counts_of else "]}"


def _pick(source: Placement | AdStatistics, fields: list[str]) -> dict[str, object]:
    found = dict(source)
    return {field: found[field] for field in fields if field in found}


def _prior_with_counts(ad: AdStatistics, placement: Placement) -> dict[str, float]:
    misses = ad["failures"] + (ad["unanswered"] if placement["unanswered"] == "miss" else 0)
    return {
        "successes": float(ad["prior"]["successes"] + ad["successes"]),
        "failures": float(ad["prior"]["failures"] + misses),
    }


def is_document(start: bytes) -> bool:
    text = start.decode(json.detect_encoding(start), errors="ignore")
    return bool(re.match(r'\s*\{\s*"(adpick_export|placements)"', text))


def read_document(file: IO[bytes]) -> list[Wanted]:
    try:
        document = json.load(file)
    except json.JSONDecodeError as error:
        raise FileError(f"line {error.lineno}, column {error.colno}: {error.msg}") from None
    except (ValueError, RecursionError):
        raise FileError("the file is not what `adpick export` prints") from None
    entries, counts_of = document.get("placements"), document.get("counts_of", {})
    is_whole = isinstance(entries, list) and isinstance(counts_of, dict)
    if document.get("adpick_export") != FORMAT or not is_whole:
        raise FileError("the file is not what this version of `adpick export` prints")
    wanted = [_wanted(number, each, counts_of) for number, each in enumerate(entries, 1)]
    _check_distinct([each.name for each in wanted], "the placement")
    return wanted


def _wanted(number: int, entry: Any, counts_of: dict[str, int]) -> Wanted:
    if not isinstance(entry, dict) or not isinstance(entry.get("name"), str):
        raise FileError(f"placement {number} has no name")
    name = entry.pop("name")
    # Exports of 0.2.0 can have this placeholder, whose clock is UTC's.
    if entry.get("timezone") == "Factory":
        entry["timezone"] = "UTC"
    try:
        _check_as_the_service_would(placement_name(name), entry)
    except ValueError as error:
        raise FileError(str(error)) from None
    given = [ad if isinstance(ad, dict) else {"id": ad} for ad in entry.pop("ads", [])]
    ads = [cast(Ad, {**ad, "id": str(ad["id"])}) for ad in given]
    _check_distinct([ad["id"] for ad in ads], f"in placement {name!r}, the ad")
    return Wanted(name, cast(PlacementSettings, entry), ads, counts_of)


def _check_as_the_service_would(name: str, body: dict[str, Any]) -> None:
    # Slow to load, and reports do not need them.
    from pydantic import ValidationError

    from adpick.api.errors import in_words
    from adpick.api.schemas.updates import PlacementUpdate
    from adpick.engine.admin import as_changed
    from adpick.engine.rules import check_ads, settle_settings

    try:
        update = PlacementUpdate.model_validate(body)
        settings, _ = settle_settings(None, update.settings())
        # The shares wait for the plan, which knows what the caps have used.
        ads = (replace(ad, min_share=None) for ad in as_changed(None, update.ad_changes()))
        check_ads(settings, ads, priors_too=True)
        if "pause_others" in body:
            raise Invalid("pause_others is no setting; pass --pause-others")
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(str(part) for part in fault["loc"] if part != "object")
        raise FileError(f"placement {name!r}, {place}: {in_words(fault)}") from None
    except Invalid as error:
        raise FileError(f"placement {name!r}: {error}") from None


def _check_distinct(names: list[str], what: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise FileError(f"{what} {name!r} is listed {count} times")

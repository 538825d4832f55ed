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
from adpick.times import end_ms, start_ms
from adpick.transfer import pick, placement_name
from adpick.transfer.placements import Wanted, read_whole
from adpick_client import Client
from adpick_client.messages import (
    Ad,
    AdStatistics,
    Campaign,
    CampaignStatistics,
    Placement,
    PlacementSettings,
)
from adpick_tables.rows import FileError

FORMAT = 1


def export_lines(client: Client, names: list[str], with_counts: bool) -> Iterator[str]:
    """The document, with a line for each campaign and ad, so that two of them compare well."""
    # Slow to load, and reports do not need it.
    from adpick import definitions

    # Only these are copied, so that nothing else that a service reports can end up in a file.
    setting_names = ["name", *definitions.public_fields(definitions.PlacementSettings)]
    ad_fields = ["id", *definitions.public_fields(definitions.Ad), "prior"]
    campaign_fields = ["id", *definitions.public_fields(definitions.Campaign)]
    yield f'{{"adpick_export": {FORMAT}, "placements": ['
    counts_of: dict[str, int] = {}
    for number, name in enumerate(names, 1):
        # Taken first, so that a midnight in between cannot carry one day's selections to the next.
        now = datetime.now(UTC)
        placement = read_whole(client, name)
        today = now.astimezone(ZoneInfo(placement["timezone"])).date().isoformat()
        campaigns, ads = [], []
        for campaign in client.list_campaigns(name):
            campaigns.append(fields := pick(campaign, campaign_fields))
            fields["starts_at"] = _actual_start(campaign, placement["timezone"])
            if with_counts and (campaign["delivered"] or campaign["spend"]):
                spend = {"spend": campaign["spend"], "spend_on_date": campaign["spend_today"]}
                fields["used"] = _used(campaign, today) | spend
        for ad in sorted(placement["ads"], key=lambda ad: ad["id"]):
            ads.append(fields := pick(ad, ad_fields))
            if with_counts and placement["reward_model"] == "bernoulli":
                fields["prior"] = _prior_with_counts(ad, placement)
                counts_of[name] = placement["started"]
            if with_counts and (ad["delivered"] or ad["delivered_today"]):
                fields["used"] = _used(ad, today)
        opening = json.dumps(pick(placement, setting_names)).removesuffix("}")
        if campaigns:
            yield from (f' {opening}, "campaigns": [', *_one_a_line(campaigns))
            opening = "]"
        yield from (f' {opening}, "ads": [', *_one_a_line(ads))
        yield f" ]}}{',' * (number < len(names))}"
    yield f'], "counts_of": {json.dumps(counts_of)}}}' if counts_of else "]}"


def _one_a_line(entries: list[dict[str, object]]) -> Iterator[str]:
    for count, entry in enumerate(entries, 1):
        yield f"  {json.dumps(entry)}{',' * (count < len(entries))}"


def _actual_start(campaign: CampaignStatistics, zone: str) -> str | None:
    """A campaign that got its goal after it had ended never started."""
    start, end = campaign["flight_start"], campaign["ends_at"]
    return None if start and end and start_ms(start, zone) >= end_ms(end, zone) else start


def _used(limited: AdStatistics | CampaignStatistics, today: str) -> dict[str, object]:
    total, on_date = limited["delivered"] or 0, limited["delivered_today"] or 0
    return {"total": total, "date": today, "on_date": on_date}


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
    campaigns: list[Campaign] = entry.pop("campaigns", [])
    _check_distinct([each["id"] for each in campaigns], f"in placement {name!r}, the campaign")
    return Wanted(name, cast(PlacementSettings, entry), ads, campaigns, counts_of)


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
        # Shares and campaigns wait for the plan, which knows what the placement has.
        changed = as_changed(None, update.ad_changes())
        ads = (replace(ad, min_share=None, campaign=None) for ad in changed)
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

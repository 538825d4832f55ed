"""An import's plan in words."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from adpick.transfer.placements import Plan
from adpick_client.messages import Ad, Campaign
from adpick_replay.terminal import escaped

_LISTED = 10


def describe(plan: Plan, row_counts: dict[str, int], in_full: bool) -> Iterator[str]:
    wanted, known = plan.wanted, plan.known
    action = "Update" if plan.present else "Create"
    pausing = f", pause {len(plan.to_pause):,}" if plan.to_pause else ""
    yield (
        f"{action} placement {wanted.name}: add {_counted(plan.new_ads, 'ad')}, "
        f"update {len(wanted.ads) - plan.new_ads:,}{pausing}."
    )
    if wanted.settings and (changes := _changed_settings(plan)):
        yield f"  Set {'; '.join(changes)}."
    yield from _describe_campaigns(plan, in_full)
    ads = sorted(wanted.ads, key=lambda ad: ad["id"] in known)
    for ad in ads if in_full else ads[:_LISTED]:
        rows = row_counts.get(ad["id"], 1) if "prior" in ad else 1
        is_new = bool(known) and ad["id"] not in known
        yield f"  {_describe_ad(ad)}{f', from {rows:,} rows' * (rows > 1)}{', new' * is_new}"
    if len(ads) > _LISTED:
        yield from _the_rest(len(ads), in_full)
        clicks, impressions = map(sum, zip(*map(_history, ads), strict=True))
        if impressions:
            yield f"  In all, {_of(clicks, impressions)}"


def _changed_settings(plan: Plan) -> list[str]:
    # Slow to load, and most reports change no setting.
    from adpick.definitions import PlacementSettings

    present = dict(plan.present or asdict(PlacementSettings()))
    settings = {name: _in_words(value) for name, value in plan.wanted.settings.items()}
    return [f"{name} {new}" for name, new in settings.items() if _in_words(present[name]) != new]


def _describe_campaigns(plan: Plan, in_full: bool) -> Iterator[str]:
    campaigns = sorted(plan.wanted.campaigns, key=lambda campaign: campaign["id"] in plan.booked)
    for campaign in campaigns if in_full else campaigns[:_LISTED]:
        action = "Update" if campaign["id"] in plan.booked else "Add"
        yield f"  {action} campaign {campaign['id']}: {_terms(campaign)}."
    yield from _the_rest(len(campaigns), in_full)


def _the_rest(count: int, in_full: bool) -> Iterator[str]:
    if count > _LISTED and not in_full:
        yield f"  and {count - _LISTED:,} more, which --dry-run lists"


def _terms(campaign: Campaign) -> str:
    given = (it for it in campaign.items() if it[0] not in ("id", "used") and it[1] is not None)
    terms = [f"{name} {_in_words(value)}" for name, value in given]
    if used := campaign.get("used"):
        terms.append(f"{used['total']:,} delivered and {used.get('spend', 0):,.15g} spent so far")
    return "; ".join(terms) or "no terms"


def _in_words(setting: object) -> str:
    if isinstance(setting, list | tuple):
        return ", ".join(setting) or "none"
    return "none" if setting is None else str(setting).removesuffix(".0")


def _describe_ad(ad: Ad) -> str:
    history = f": {_of(*_history(ad))}" if "prior" in ad else ""
    bid = f", bid {ad['bid']:g}" if ad.get("bid") else ""
    labels = {"campaign": ad.get("campaign"), **(ad.get("labels") or {})}
    labelled = "".join(f", {key} {value}" for key, value in labels.items() if value)
    return escaped(f"{ad['id']}{history}{bid}{labelled}")


def _history(ad: Ad) -> tuple[float, float]:
    """Clicks and impressions, from either form of prior."""
    prior: dict[str, Any] = dict(ad.get("prior") or {})
    clicks = prior.get("clicks", prior.get("successes", 0))
    return clicks, prior.get("impressions", clicks + prior.get("failures", 0))


def _of(clicks: float, impressions: float) -> str:
    if not impressions:
        return "no prior"
    rate = clicks / impressions
    return f"{_counted(clicks, 'click')} of {_counted(impressions, 'impression')} ({rate:.2%})"


def _counted(number: float, noun: str) -> str:
    return f"{round(number, 2):,.15g} {noun}{'s' * (number != 1)}"

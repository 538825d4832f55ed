"""Reports whose rows are split in other ways than by date and ad, which takes adding them up."""

from collections.abc import AsyncIterator, Sequence

from adpick.clock import date_of
from adpick.reporting.daily import Contents, ReportRow, Split, sorted_in_steps
from adpick.store.calls import PAGE
from adpick.store.reports import Calendar, Reports
from adpick.store.sums import Sums

_PARTS: tuple[Split, ...] = ("date", "ad", "zone", "campaign")


async def split_rows(
    reports: Reports, contents: Contents, by: Sequence[Split]
) -> AsyncIterator[list[ReportRow]]:
    """Yields a few rows at a time: by date if that is in `by`, and then in the order of `by`."""
    days = list(contents.lengths)
    for stretch in [[day] for day in days] if "date" in by else [days]:
        groups = await _add_up(reports, contents.calendar, stretch, by)
        keys = list(groups)
        in_order = await sorted_in_steps([keys[at : at + PAGE] for at in range(0, len(keys), PAGE)])
        for first in range(0, len(in_order), PAGE):
            yield [_row(by, key, groups[key]) for key in in_order[first : first + PAGE]]


def _row(by: Sequence[Split], key: str, sums: Sums) -> ReportRow:
    names = {part: name or None for part, name in zip(by, key.split("\t"), strict=True)}
    return names | sums.figures()


async def _add_up(
    reports: Reports, calendar: Calendar, days: Sequence[int], by: Sequence[Split]
) -> dict[str, Sums]:
    """By the rows' names, joined with tabs. No name holds a control character, so these sort."""
    groups: dict[str, Sums] = {}
    zones, campaigns = ("", *calendar.head.settings.known_zones), {0: ""}
    parts = [_PARTS.index(part) for part in by]
    for day in days:
        date = date_of(day).isoformat()
        async for rows in reports.rows_of_day(calendar, day, split=max(parts) > 1):
            if unnamed := list({row.campaign for row in rows} - campaigns.keys()):
                ids = await reports.campaign_ids(calendar.place, unnamed)
                campaigns.update(zip(unnamed, ids, strict=True))
            if any(row.zone >= len(zones) for row in rows):
                # It was named while the report was being read.
                zones = ("", *(await reports.calendar(calendar.place)).head.settings.known_zones)
            for ad, zone, campaign, sums in rows:
                names = date, ad, zones[zone], campaigns[campaign]
                key = "\t".join(map(names.__getitem__, parts))
                groups[key] = groups[key].plus(sums) if key in groups else sums
    return groups

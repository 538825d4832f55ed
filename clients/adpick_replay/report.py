"""A replay's result beside its baselines, as text for a terminal and as JSON."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adpick_replay.recording import Recording
from adpick_replay.rounds import Played
from adpick_replay.terminal import aligned, escaped

TITLE = "Histogram of ads selections"
MAX_BARS = 500
_BAR_WIDTH = 50
# Below this many clicks, a rate's interval spans more than a factor of two.
_FEW_CLICKS = 30


@dataclass(frozen=True)
class Printout:
    played: Played
    # What the result is compared with, for JSON and for a terminal.
    comparison_fields: dict[str, Any]
    comparison_text: str

    @property
    def fields(self) -> dict[str, object]:
        return {
            "rounds": self.played.rounds,
            "total_reward": self.played.total_reward,
            "selections": self.played.selections,
            **self.comparison_fields,
        }

    @property
    def text(self) -> str:
        return f"{text_histogram(self.played.selections)}\n\n{self.comparison_text}"


def report_on(recording: Recording, played: Played) -> Printout:
    whole = _compare(recording, played, slice(played.rows_read))
    if not (column := recording.context.zone_column):
        return whole
    zones, codes = np.array(recording.context.zones), column.codes[: played.rows_read]
    parts = {
        zone: _compare(recording, its_part, np.flatnonzero((zones == zone)[codes]))
        for zone, its_part in played.zones.items()
    }
    rows = [
        (zone or "(none)", it.played.total_reward, _in_a_line(it)) for zone, it in parts.items()
    ]
    return Printout(
        played,
        whole.comparison_fields | {"zones": [{"zone": z, **it.fields} for z, it in parts.items()]},
        f"{whole.comparison_text}\n\nClicks by zone\n{aligned(rows)}",
    )


def _compare(recording: Recording, played: Played, rows: slice | NDArray[np.intp]) -> Printout:
    if recording.shown is None:
        return _against_hindsight(recording.ads, recording.clicks[rows], played)
    return _against_the_log(recording.clicks[rows], played)


def _in_a_line(part: Printout) -> str:
    played, fields = part.played, part.comparison_fields
    if not played.rounds:
        return f"none of its {played.rows_read:,} rows was kept"
    if "best_ad" in fields:
        baselines = (
            f"uniform choice {round(fields['uniform_reward']):,}; "
            f"best in hindsight {fields['best_ad_reward']:,} ({escaped(fields['best_ad'])})"
        )
    else:
        ours, logged = (
            "{:.2%} ({:.2%} to {:.2%})".format(fields[rate], *fields[f"{rate}_interval"])
            for rate in ("click_rate", "logged_click_rate")
        )
        baselines = f"{ours} against uniform choice's {logged}"
    favourite = max(played.selections, key=played.selections.__getitem__)
    return f"in {played.rounds:,} rounds; {baselines}; most selected: {escaped(favourite)}"


def bars_of(selections: dict[str, int]) -> tuple[dict[str, int], str]:
    """The ads to draw, in their order, and a caption if some had to be left out."""
    if len(selections) <= MAX_BARS:
        return selections, ""
    leaders = set(sorted(selections, key=lambda ad: -selections[ad])[:MAX_BARS])
    return (
        {ad: count for ad, count in selections.items() if ad in leaders},
        f"The {MAX_BARS} most selected of {len(selections):,} ads",
    )


def text_histogram(selections: dict[str, int]) -> str:
    bars, caption = bars_of(selections)
    tallest = max(*bars.values(), 1)
    rows = [
        (escaped(ad), count, "#" * round(_BAR_WIDTH * count / tallest))
        for ad, count in bars.items()
    ]
    return "\n".join(filter(None, [TITLE, caption, aligned(rows)]))


def _against_hindsight(ads: list[str], clicks: NDArray[np.uint8], played: Played) -> Printout:
    sums = clicks.sum(axis=0)
    uniform, best_reward, best_ad = float(sums.mean()), int(sums.max()), ads[sums.argmax()]
    rows = [
        ("adpick", played.total_reward, ""),
        ("uniform choice", round(uniform), "on average"),
        ("best ad in hindsight", best_reward, escaped(best_ad)),
    ]
    fields = {"uniform_reward": uniform, "best_ad": best_ad, "best_ad_reward": best_reward}
    return Printout(played, fields, f"Clicks in {played.rounds:,} rounds\n{aligned(rows)}")


def _against_the_log(logged: NDArray[np.uint8], played: Played) -> Printout:
    logged_clicks = int(logged.sum())
    fields: dict[str, object] = {"rows": played.rows_read}
    lines = [
        f"Kept {played.rounds:,} of {played.rows_read:,} rows: "
        "those where the service selected the logged ad.",
        "Click rate",
    ]
    for field, label, clicks, trials in [
        ("click_rate", "adpick", played.total_reward, played.rounds),
        ("logged_click_rate", "uniform choice", logged_clicks, played.rows_read),
    ]:
        fields[field] = fields[f"{field}_interval"] = None
        if trials:
            low, high = _wilson_interval(clicks, trials)
            fields |= {field: clicks / trials, f"{field}_interval": [low, high]}
            lines.append(
                f"  {label:<14}  {clicks / trials:6.2%}  95% interval {low:.2%} to {high:.2%}"
                f"  ({clicks:,} of {trials:,})"
            )
    if played.total_reward < _FEW_CLICKS:
        lines.append("So few clicks say little: a log needs many more rows to tell the two apart.")
    return Printout(played, fields, "\n".join(lines))


def _wilson_interval(clicks: int, trials: int) -> tuple[float, float]:
    z = NormalDist().inv_cdf(0.975)
    middle = clicks + z * z / 2
    reach = z * math.sqrt(clicks * (1 - clicks / trials) + z * z / 4)
    return max((middle - reach) / (trials + z * z), 0), min((middle + reach) / (trials + z * z), 1)

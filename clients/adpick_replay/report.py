"""A replay's result beside its baselines, as text for a terminal and as JSON."""

import math
from dataclasses import dataclass
from statistics import NormalDist

from adpick_replay.click_file import ClickFile
from adpick_replay.impression_log import ImpressionLog
from adpick_replay.rounds import Played, Recording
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
    comparison_fields: dict[str, object]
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
    if isinstance(recording, ClickFile):
        return _against_hindsight(recording, played)
    return _against_the_log(recording, played)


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


def _against_hindsight(file: ClickFile, played: Played) -> Printout:
    sums = file.clicks[: played.rounds].sum(axis=0)
    uniform, best_reward, best_ad = float(sums.mean()), int(sums.max()), file.ads[sums.argmax()]
    rows = [
        ("adpick", played.total_reward, ""),
        ("uniform choice", round(uniform), "on average"),
        ("best ad in hindsight", best_reward, escaped(best_ad)),
    ]
    fields = {"uniform_reward": uniform, "best_ad": best_ad, "best_ad_reward": best_reward}
    return Printout(played, fields, f"Clicks in {played.rounds:,} rounds\n{aligned(rows)}")


def _against_the_log(log: ImpressionLog, played: Played) -> Printout:
    logged_clicks = int(log.clicks[: played.rows_read].sum())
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

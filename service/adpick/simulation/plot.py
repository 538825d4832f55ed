"""The chart of regret against rounds."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from adpick.bandit.counts import Floats


def save_regret_plot(
    path: Path, title: str, unit: str, rounds: Floats, results: dict[str, Floats]
) -> None:
    figure = Figure(figsize=(8, 5), dpi=120, layout="constrained")
    axes = figure.subplots()
    for policy, curves in results.items():
        (line,) = axes.plot(rounds, curves.mean(axis=0), label=policy)
        low, high = np.percentile(curves, [10, 90], axis=0)
        axes.fill_between(rounds, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
    axes.set_title(title, parse_math=False)
    axes.set(xlabel="rounds", ylabel=f"regret in {unit}: mean, and 10th to 90th percentile")
    axes.set_xlim(0, rounds[-1])
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.legend(loc="upper left")
    figure.savefig(path)

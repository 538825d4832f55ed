import warnings

import matplotlib
import numpy as np
import pytest
from click import ClickException

from adpick_replay.drawing import draw_histogram
from adpick_replay.picture import check_writable, save_histogram
from adpick_replay.recording import Recording
from adpick_replay.report import bars_of, report_on, text_histogram
from adpick_replay.rounds import Played


def test_yardsticks_cover_only_the_rounds_played():
    file = Recording(["a", "b"], np.array([[0, 1], [1, 1], [1, 0], [1, 0]], dtype=np.uint8), [])
    played = Played({"a": 2, "b": 0}, rows_read=2, rounds=2, total_reward=1)
    assert report_on(file, played).fields == {
        "rounds": 2,
        "total_reward": 1,
        "selections": {"a": 2, "b": 0},
        "uniform_reward": 1.5,
        "best_ad": "b",
        "best_ad_reward": 2,
    }


def test_log_report_gives_the_wilson_interval_or_none():
    log = Recording(["a"], np.zeros(200, dtype=np.uint8), [], shown=np.zeros(200, dtype=np.uint16))
    report = report_on(log, Played({"a": 100}, rows_read=200, rounds=100, total_reward=10))
    assert report.fields["click_rate_interval"] == pytest.approx([0.0552, 0.1744], abs=1e-4)
    assert "10.00%  95% interval 5.52% to 17.44%" in report.text
    nothing_kept = report_on(log, Played({"a": 0}, rows_read=200))
    assert nothing_kept.fields["click_rate"] is None


def test_text_histogram_aligns_names_and_shows_invisible_characters():
    assert text_histogram({"广告": 1000, "a\u202eb": 100, "unchosen": 0}).splitlines()[1:] == [
        "  广告      1,000  " + "#" * 50,
        "  a\\u202eb    100  #####",
        "  unchosen      0",
    ]


def test_picture_has_a_labelled_bar_for_every_ad():
    [axes] = draw_histogram({"10": 3, "2": 0, "1": 7}).axes
    assert axes.get_title() == "Histogram of ads selections"
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("Ads", "Number of times each ad was selected")
    assert [label.get_text() for label in axes.get_xticklabels()] == ["10", "2", "1"]
    assert [bar.get_height() for bar in axes.patches] == [3, 0, 7]


def test_names_are_drawn_as_text_and_never_as_empty_boxes(tmp_path):
    names = ["$5 off, $10 back", r"$\nosuchcommand$", "50% & more_", "广告", "🎉", "\U00013000"]
    path = tmp_path / "picture.svg"
    with warnings.catch_warnings(), matplotlib.rc_context({"text.usetex": True}):
        warnings.simplefilter("error")
        save_histogram(dict.fromkeys(names, 1), path)
    assert "$5 off, $10 back" in path.read_text(encoding="utf-8")


def test_of_very_many_ads_the_leaders_are_drawn():
    bars, caption = bars_of({str(ad): ad for ad in range(600)})
    assert list(bars.values()) == list(range(100, 600))
    assert caption == "The 500 most selected of 600 ads"


def test_checking_a_path_leaves_it_as_it_was(tmp_path):
    old = tmp_path / "old.png"
    old.write_text("old")
    check_writable(old)
    check_writable(tmp_path / "new.png")
    assert list(tmp_path.iterdir()) == [old]
    assert old.read_text() == "old"
    with pytest.raises(ClickException, match="must end in"):
        check_writable(tmp_path / "clicks.csv")

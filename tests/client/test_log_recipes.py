"""Runs the recipes of docs/log.md on the files of a real service."""

import csv
import random
from pathlib import Path
from statistics import fmean

import duckdb
import pytest

from tests.client.test_guides import snippets

LINES = "read_json('log/*.jsonl', union_by_name = true, sample_size = -1)"


@pytest.fixture
def service(start_service, needs_redis):
    return start_service("--seed", "1", "--redis-deadline-ms", "10000")


def play(client, visitors):
    """Each visitor is a context, and the ad that they would click."""
    requests = [{"placement": "home", "context": context} for context, _ in visitors]
    answered = zip(client.select_batch(requests), visitors, strict=True)
    clicks = [shown.decision_id for shown, (_, liked) in answered if shown.ad == liked]
    client.reward_batch([{"decision_id": each, "reward": 1} for each in clicks])


def write_files(adpick, suffix="parquet"):
    """Leaves only the new events in the folder `log`."""
    for file in Path("log").glob(f"*.{suffix}"):
        file.unlink()
    adpick("log", "--placement", "home", "--out", "log", "--format", suffix)


def run_page():
    names = {}
    exec(snippets("log.md", "python", ""), names)
    return names


def rebuilt_report(suffix):
    query = snippets("log.md", "sql", "")
    assert LINES in (Path(__file__).parents[2] / "docs" / "log.md").read_text("utf-8")
    found = duckdb.sql(query.replace("'log/*.parquet'", LINES) if suffix == "jsonl" else query)
    rows = [dict(zip(found.columns, row, strict=True)) for row in found.fetchall()]
    return [row | {"date": str(row["date"])} for row in rows]


def coverage(adpick, client, population, rule, runs, requests):
    """The share of runs whose interval has the rule's true rate, and the mean half-width."""
    ads = sorted({liked for _, liked in population} - {None})
    context = list(population[0][0])
    client.put_placement("home", ads=ads, context=context, holdout=0.5, log_megabytes=8)
    truth = fmean(rule(context, ads) == liked for context, liked in population)
    intervals, evaluate = [], None
    for seed in range(runs):
        play(client, random.Random(seed).choices(population, k=requests))
        write_files(adpick)
        evaluate = evaluate or run_page()["evaluate"]
        intervals.append(evaluate(rule)[1])
    covered = fmean(low <= truth <= high for low, high in intervals)
    return truth, covered, fmean(high - low for low, high in intervals) / 2


def test_the_interval_covers_a_rules_true_rate(adpick, client):
    liked = {"phone": ["boots", "boots", "hats", None], "desk": ["hats", "boots", None, "coats"]}
    population = [({"device": device}, ad) for device, ads in liked.items() for ad in ads]

    def rule(context, _):
        return "boots" if context["device"] == "phone" else "hats"

    truth, covered, half_width = coverage(adpick, client, population, rule, runs=20, requests=600)
    assert truth == 0.375 and covered >= 0.75 and half_width < 0.125


def test_the_interval_covers_a_rules_true_rate_on_real_data(adpick, client, data_sets):
    with (data_sets / "nursery_clicks.csv").open() as file:
        population = [
            (
                {name: value for name, value in row.items() if not name.startswith("ad ")},
                next(name for name, value in row.items() if name[:3] == "ad " and value == "1"),
            )
            for row in csv.DictReader(file)
        ]

    def rule(context, _):
        if context["health"] == "not_recom":
            return "ad not_recom"
        return (
            "ad spec_prior" if context["has_nurs"] in ("critical", "very_crit") else "ad priority"
        )

    figures = coverage(adpick, client, population, rule, runs=200, requests=1_000)
    print("true rate {:.3f}, covered in {:.1%} of runs, ±{:.3f}".format(*figures))
    assert figures[1] >= 0.9


@pytest.mark.parametrize("suffix", ["parquet", "jsonl"])
def test_the_query_gives_the_report(suffix, adpick, client, capsys):
    ads = [{"id": "boots", "bid": 0.25}, {"id": "hats", "campaign": "sold"}]
    campaigns = [{"id": "sold", "cpm": 125}]
    client.put_placement("home", ads=ads, campaigns=campaigns, log_megabytes=1)
    for ad in ("boots", "hats"):
        first, voided, withdrawn = (client.select("home", ads=[ad]).decision_id for _ in range(3))
        client.reward(first, 1)
        client.convert(first, f"order-{ad}", value=9.5)
        client.reward(voided, 1)
        client.void(voided)
        client.withdraw(withdrawn)
        client.reward_ad(ad, 1, placement="home")
    write_files(adpick, suffix)
    assert rebuilt_report(suffix) == client.get_report("home")["rows"]
    if suffix == "parquet":
        assert run_page()["read"](client, None) == client.get_log("home")["next"]
        assert "18 events; 0 missed" in capsys.readouterr().out


@pytest.mark.parametrize("suffix", ["parquet", "jsonl"])
def test_the_query_gives_the_report_where_nothing_converted(suffix, adpick, client):
    client.put_placement("home", log_megabytes=1)
    client.reward(client.select("home", ads=["boots"]).decision_id, 1)
    client.select("home", ads=["hats"])
    write_files(adpick, suffix)
    absent = {"conversions", "value"} if suffix == "jsonl" else set()
    assert rebuilt_report(suffix) == [
        {name: value for name, value in row.items() if name not in absent}
        for row in client.get_report("home")["rows"]
    ]

"""`adpick log`, and the clients' calls that it rests on."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from pyarrow import parquet

from adpick.transfer.log_formats import Parquet
from adpick_client import AsyncClient
from adpick_client.report_replies import LogEvent
from harness.servers import ADPICK, PATIENCE_SECONDS, clean_environment, wait_for


@pytest.fixture
def placement(client, placement):
    client.put_placement(placement, ads=["a", "b"], context=["device"], log_megabytes=1)
    return placement


@pytest.fixture
def log(adpick, placement):
    return lambda *options, **more: adpick(
        "log", "--placement", placement, "--out", "out", *options, **more
    )


def select(client, placement, count):
    requests = [{"placement": placement, "context": {"device": "télé"}}] * count
    return [selection.decision_id for selection in client.select_batch(requests)]


def written():
    files = sorted(Path("out").glob("*.jsonl"))
    return [json.loads(line) for file in files for line in file.read_bytes().splitlines()]


def ids(events):
    return [event["decision_id"] for event in events]


async def test_both_clients_iterate_over_what_the_log_held_at_first(service, client, placement):
    made = select(client, placement, 5)
    async with AsyncClient(service.url, timeout=30) as other:
        pages = [page async for page in other.iter_log(placement, limit=2)]
    assert [ids(page["events"]) for page in pages] == [made[:2], made[2:4], made[4:]]
    for number, page in enumerate(client.iter_log(placement, after=pages[0]["next"], limit=1)):
        assert ids(page["events"]) == [made[2 + number]]
        select(client, placement, 2)
    assert number == 2


def test_it_goes_on_where_it_stopped_even_if_the_files_are_gone(log, client, placement):
    select(client, placement, 3)
    assert "Wrote 3 events" in log().stderr
    assert "Wrote 0 events" in log().stderr
    assert written() == client.get_log(placement)["events"]
    Path(f"out/{placement}-000000001.jsonl").unlink()
    made = select(client, placement, 2)
    log()
    assert [file.name for file in Path("out").glob("[!.]*")] == [f"{placement}-000000002.jsonl"]
    assert ids(written()) == made


@pytest.mark.parametrize("step", range(6))
def test_no_event_is_lost_or_doubled_wherever_it_is_cut_short(
    step, log, client, placement, monkeypatch
):
    """A file takes four syncs: its own, the position's, and one for each of their names."""
    made = select(client, placement, 3)
    syncs = iter(range(step))

    def fsync(_):
        if next(syncs, None) is None:
            raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        assert ("No space left" in log(fails=step < 4).stderr) == (step < 4)
    assert ids(written()) in ([], made)
    made += select(client, placement, 1)
    log()
    assert ids(written()) == made


def test_it_fails_once_for_missed_events_after_writing_the_rest(log, client, placement):
    log()
    select(client, placement, 3)
    client.put_placement(placement, log_megabytes=0)
    client.put_placement(placement, log_megabytes=1)
    made = select(client, placement, 2)
    result = log(fails=True)
    assert result.exit_code == 1 and "3 events were dropped" in result.stderr
    assert ids(written()) == made
    log()


def test_parquet_files_have_one_schema_whatever_they_hold(log, client, placement):
    client.put_placement(placement, holdout=0.5)
    decision_id = select(client, placement, 20)[0]
    log("--format", "parquet")
    client.convert(decision_id, "order-1", value=9.5)
    client.reward_ad("a", 1, placement=placement)
    log("--format", "parquet")
    tables = list(map(parquet.read_table, sorted(Path("out").glob("*.parquet"))))
    assert [table.schema for table in tables] == [Parquet().schema] * 2
    assert tables[0].column_names == list(LogEvent.__annotations__)
    rows = [row for table in tables for row in table.to_pylist(maps_as_pydicts="strict")]
    for row, event in zip(rows, client.get_log(placement)["events"], strict=True):
        row["time"] = row["time"].isoformat(timespec="milliseconds").replace("+00:00", "Z")
        row["date"] = row["date"].isoformat()
        assert row == dict.fromkeys(row) | event


def test_it_names_what_is_wrong(log, adpick, client, placement, monkeypatch):
    assert "no placement" in adpick("log", "--placement", "none", "--out", "x", fails=True).stderr
    select(client, placement, 1)
    log()
    position = Path(f"out/.{placement}.position")
    position.write_text("{")
    assert "is damaged" in log(fails=True).stderr
    position.unlink()
    assert "would be written again" in log(fails=True).stderr
    client.put_placement(placement, log_megabytes=0)
    assert "The log is off" in adpick("log", "--placement", placement, "--out", "x").stderr
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert "adpick[parquet]" in log("--format", "parquet", fails=True).stderr


def test_following_keeps_others_out_and_ends_cleanly(log, service, client, placement):
    command = [*ADPICK, "log", "--placement", placement, "--out", "out", "--url", service.url]
    made = select(client, placement, 3)
    with subprocess.Popen(
        [*command, "--follow", "--every", "0"], env=clean_environment()
    ) as reader:
        try:
            wait_for(lambda: ids(written()) == made, "the first events")
            assert "another adpick log" in log(fails=True).stderr
            client.delete_placement(placement)
            client.put_placement(placement, ads=["a"], context=["device"], log_megabytes=1)
            made += select(client, placement, 2)
            wait_for(lambda: ids(written()) == made, "the new placement's events")
            reader.send_signal(signal.SIGTERM)
            assert reader.wait(PATIENCE_SECONDS) == 0
        finally:
            reader.kill()

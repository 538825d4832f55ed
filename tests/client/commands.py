"""Helpers for the tests of `adpick import`, `export` and `report`."""

from pathlib import Path


def saved(name, content):
    Path(name).write_text(content, encoding="utf-8")
    return name


def by_ad(client, placement, field):
    return {ad["id"]: ad[field] for ad in client.get_placement(placement, limit=5000)["ads"]}

"""Zones, labels and campaigns in `adpick import`, `export` and `report`."""

import json
import re
import shlex

import pytest

from harness.stored_days import zone_at_noon
from tests.client.commands import by_ad, saved

FAR = "2999-12-31"
REPORT = """Day,Ad,Advertiser,Ad size,Impressions,Clicks
2026-03-01,boots,Acme,300x250,100,3
2026-03-02,boots,Acme,--,100,1
2026-03-01,hats,,728x90,50,2
Total,--,--,--,250,6
"""


def document(name, **body):
    placements = [{"name": name, **body}]
    return saved("hand.json", json.dumps({"adpick_export": 1, "placements": placements}))


def test_a_site_comes_back_as_it_was(adpick, client, placement):
    campaigns = [
        {"id": "late", "goal": 5, "ends_at": "2001-01-01"},
        {"id": "spring", "goal": 100, "ends_at": FAR, "cpm": 4},
    ]
    ads = [{"id": "a", "campaign": "spring", "labels": {"brand": "acme"}}]
    site = {"zones": ["top", "foot"], "separate_by": ["brand"], "policy": "thompson"}
    client.put_placement(placement, ads=ads, campaigns=campaigns, **site)
    start, copy = client.list_campaigns(placement)[1]["flight_start"], f"{placement}-2"
    export = adpick("export", placement).stdout
    assert adpick("import", saved("site.json", export), "--placement", copy).stdout.splitlines()[
        1:
    ] == [
        "  Set zones top, foot; separate_by brand.",
        "  Add campaign late: status active; ends_at 2001-01-01; goal 5.",
        f"  Add campaign spring: status active; starts_at {start}; ends_at {FAR}; cpm 4; goal 100.",
        "  a: no prior, campaign spring, brand acme",
        "Done.",
    ]
    assert adpick("export", copy).stdout == export.replace(placement, copy)
    assert client.get_placement(copy).items() >= site.items()


def test_with_counts_carries_what_goals_and_budgets_have_used(adpick, client, placement):
    campaigns = [{"id": "met", "cpm": 500, "ends_at": FAR}, {"id": "spent", "cpc": 2}]
    ads = [{"id": "a", "campaign": "met"}, {"id": "b", "campaign": "spent"}]
    client.put_placement(placement, ads=ads, campaigns=campaigns, timezone=zone_at_noon())
    for ad in "aaab":
        client.reward(client.select(placement, ads=[ad]).decision_id)
    client.put_placement(
        placement,
        campaigns=[{"id": "met", "goal": 3}, {"id": "spent", "daily_budget": 2}],
        # Only the goal's being met allows these.
        ads=[{"id": "a", "min_share": 0.6}, {"id": "c", "min_share": 0.6}],
    )
    file, copy = (
        saved("site.json", adpick("export", placement, "--with-counts").stdout),
        placement + "2",
    )
    for _ in range(2):
        assert "3 delivered and 1.5 spent" in adpick("import", file, "--placement", copy).stdout
        fields = ("state", "delivered", "spend", "spend_today")
        assert [[each[field] for field in fields] for each in client.list_campaigns(copy)] == [
            ["capped", 3, 1.5, 1.5],
            ["capped", 1, 2, 2],
        ]


def test_a_file_is_checked_with_the_campaigns_that_the_placement_has(adpick, client, placement):
    client.put_campaign("c", placement=placement, cpc=1)
    clash = document(placement, campaigns=[{"id": "c", "cpm": 2}])
    assert "both cpc and cpm" in adpick("import", clash, "--dry-run", fails=True).stderr
    ads = [{"id": "a", "campaign": "c"}]
    adpick("import", document(placement, campaigns=[{"id": "c", "budget": 9}]))
    adpick("import", document(placement, ads=ads))
    assert by_ad(client, placement, "campaign") == {"a": "c"}


def test_the_most_campaigns_go_in_beside_ads_that_fill_a_request(adpick, client, placement):
    campaigns = [{"id": f"{number:064}", "cpc": 1 / 3} for number in range(1000)]
    labels = dict.fromkeys("abcdefg", "x" * 116)
    ads = [{"id": it["id"], "campaign": it["id"], "labels": labels} for it in campaigns]
    adpick("import", document(placement, campaigns=campaigns, ads=ads))
    assert [campaign["ads"] for campaign in client.list_campaigns(placement)] == [1] * 1000


def test_label_columns_add_to_an_ads_labels(adpick, client, placement):
    client.put_ad("hats", placement=placement, labels={"brand": "zeta", "Ad_size": "1x1"})
    options = ["--label-column", "brand=Advertiser", "--label-column", "Ad size"]
    plan = adpick("import", saved("report.csv", REPORT), *options, "--placement", placement).stdout
    assert "Read the label Ad_size from 'Ad size'." in plan
    assert by_ad(client, placement, "labels") == {
        "boots": {"brand": "Acme", "Ad_size": "300x250"},
        "hats": {"brand": "zeta", "Ad_size": "728x90"},
    }


@pytest.mark.parametrize("separator", ",;\t")
def test_a_list_of_ads_may_have_labels(adpick, client, placement, separator):
    file = saved("list.csv", "Ad,Brand\nhats,\nboots,Acme\xa0Inc\n".replace(",", separator))
    adpick("import", file, "--label-column", "brand", "--placement", placement)
    assert by_ad(client, placement, "labels") == {"boots": {"brand": "Acme Inc"}, "hats": {}}


@pytest.mark.parametrize(
    ("columns", "row", "message"),
    [
        ("Advertiser", "boots,Zeta", "'boots' has .* 'Acme' on line 2 and 'Zeta' on line 5"),
        ("Advertiser", "socks,ACME", "spelt two ways"),
        ("campaign=Advertiser", "socks,Acme", 'own campaigns.*"KEY=Advertiser"'),
        ("'a b=Advertiser'", "socks,Acme", "a key is up to 64"),
        ("a=Advertiser a=Day", "socks,Acme", "the key 'a' is taken"),
        ("Brand", "socks,Acme", "there is no column 'Brand'"),
        (" ".join(f"{key}=Ad" for key in "abcdefghi"), "socks,Acme", "would have 9 labels"),
    ],
)
def test_doubtful_labels_change_nothing(adpick, client, placement, columns, row, message):
    file = saved("report.csv", REPORT.replace("Total", f"2026-03-01,{row},,0,0\nTotal"))
    options = [f"--label-column={column}" for column in shlex.split(columns)]
    result = adpick("import", file, *options, "--placement", placement, fails=True)
    assert re.search(message, result.stderr) and by_ad(client, placement, "id") == {}


def test_report_is_split_as_by_says(adpick, client, placement):
    client.put_placement(placement, ads=["a"], zones=["top", "foot"])
    client.select_batch([{"placement": placement, "zone": zone} for zone in ("top", "top", "foot")])
    for by in (["--by", "zone, ad"], ["--by", "Zone", "--by", "ad"]):
        lines = adpick("report", "--placement", placement, *by).stdout.splitlines()
        assert [line.split(",")[1:4] for line in lines] == [
            ["zone", "ad", "selections"],
            ["foot", "a", "1"],
            ["top", "a", "2"],
        ]
    assert "'slot' is not one of" in adpick("report", "--by", "ad,slot", fails=True).stderr

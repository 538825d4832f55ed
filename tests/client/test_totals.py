"""Reports of totals, in the forms that ad platforms and spreadsheets give them."""

import gzip
import io
from pathlib import Path

import openpyxl
import pytest

from adpick.transfer.layout import Layout
from adpick.transfer.totals import read_totals
from adpick_tables.rows import FileError
from adpick_tables.sources import Source, open_bytes

INPUTS = Path(__file__).parent / "inputs"
HEADER = "Ad,Impressions,Clicks\n"
ROWS = "Boots,12400,310\nHats,9800,150\n"
RIGHT = {"Boots": (12_400, 310), "Hats": (9_800, 150)}
GOOGLE = (
    'Ad report\n"March 1, 2026 - March 31, 2026"\n'
    "Ad status\tAd name\tCampaign\tImpr.\tClicks\tCTR\tImpr. (Top) %\n"
    'Enabled\tBoots\tTotal\t"12,400"\t310\t2.50%\t --\n'
    'Paused\tHats\tSpring\t"9,800"\t150\t1.53%\t --\n'
    'Total: Ads in your current view\t --\t --\t"22,200"\t460\t2.07%\t --\n'
    'Total: Account\t --\t --\t"30,000"\t500\t1.67%\t --\n'
    "Total: Display\t --\t --\t700\t5\t0.71%\t --\n"
)


def workbook(*sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, exact_names=False, **layout):
        path = tmp_path / "report"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        with open_bytes(path) as file:
            return read_totals(file, Source(path, exact_names=exact_names), Layout(**layout))

    return read


def priors(totals):
    return {ad["id"]: (ad["prior"]["impressions"], ad["prior"]["clicks"]) for ad in totals.ads}


FORMS = {
    "sample": (INPUTS / "totals_per_ad.csv").read_bytes(),
    "Google Ads": GOOGLE.encode("utf-16"),
    "gzip": gzip.compress(GOOGLE.encode()),
    "Meta": "Reporting starts,Ad name,Reach,Impressions,Link clicks\n2026-03-01,,9,22200,460\n"
    "2026-03-01,Boots,5,12400,310\n2026-03-01,Hats,4,9000,150\n2026-03-02,Hats,4,800,\n",
    "Meta's pivot": "Ad name,Age,Gender,Impressions,Clicks (all)\nAll,All,All,22200,460\n"
    "Boots,All,All,12400,310\nBoots,18-24,All,12400,310\nBoots,18-24,female,12000,300\n"
    "Boots,18-24,male,400,10\nHats,All,All,9800,150\nHats,25-34,male,9800,150\n",
    "Ad Manager": "Report name,March\nDate range,3/1/26 - 3/31/26\n\n"
    "Date,Creative,Ad server impressions,Ad server clicks,Ad server CTR\n"
    '3/1/26,Boots,"12,400",310,2.5%\n3/1/26,Hats,"9,800",150,1.5%\nTotal,,"22,200",460,2.1%\n',
    "workbook": workbook(
        [["Name", "March"], ["Metric", "Clicks"]],
        [
            [],
            [None, "Ad", "Impr", "Clicks"],
            [None, "Boots", 12400.0, 310],
            [None, "Hats", "9,800", 150],
        ],
    ),
    "German": "Anzeige;Impressionen;Klicks\nBoots;12.400;310\n"
    "Hats;9.800,00;150,0\nGesamt;22.200;460\n",
    "spaces in numbers": f"{HEADER}Boots,12\xa0400,310\nHats,9'800,1.5e2\n",
    "three decimals": f"{HEADER}Boots,12400.000,310.000\nHats,9800.000,150.000\n",
    "nothing": f"{HEADER}{ROWS}Hats,--,--\nBoots,,\u2014\n",
    "a day with only clicks": f"{HEADER}Boots,12400,300\nBoots,0,10\nHats,9800,150\n",
    "subtotals": f"{HEADER}Boots,12000,300\nBoots,400,10\nBoots Total,12400,310\n"
    "Hats,9800,150\nHats Total,9800,150\nGrand Total,22200,460\n",
    "subtotals without names": f"{HEADER}Boots,12400,310\n,12400,310\nHats,9800,150\n,9800,150\n",
    "an ad's total in the day's column": "Ad,Day,Impressions,Clicks\nBoots,,12400,310\n"
    "Boots,2026-03-01,12000,300\nBoots,2026-03-02,400,10\n"
    "Hats,2026-03-01,9800,150\nHats,Total,9800,150\n",
    "daily totals below": "Day,Ad,Impressions,Clicks\n1,Boots,12000,300\n2,Boots,400,10\n"
    "1,Hats,9000,100\n2,Hats,800,50\n1,Total,21000,400\n2,Total,1200,60\n",
    "total on top": f"{HEADER}TOTAL (2 ads),22200,460\n{ROWS}",
    "stale total": f"{HEADER}{ROWS}Totals,20000,400\n",
    "total in another language": f"{HEADER}Boots,12000,300\nBoots,400,10\nHats,9800,150\n"
    "Kokku,22200,460\n",
    "a count of ads in the total": "Day,Ad,Impressions,Clicks\n1,Boots,12400,310\n"
    "1,Hats,9800,150\nTotal,2 ads,22200,460\n",
    "all ads": f"{HEADER}{ROWS}All ads,22200,460\n",
    "a breakdown that is always All": "Ad,Device,Impressions,Clicks\nBoots,All,12400,310\n"
    "Hats,All,9800,150\nTotal,All,22200,460\n",
    "full-width total": f"{HEADER}{ROWS}\uff34\uff2f\uff34\uff21\uff2c\u3000\uff1a all,700,5\n",
    "invisible marks": f"{HEADER}{ROWS}\u200eGrand\xa0 total,30000,500\n",
    "an ad's total with a no-break space": "Ad,Device,Impressions,Clicks\nBoots,phone,12400,310\n"
    "Boots,Total\xa0:,12400,310\nHats,phone,9800,150\n",
    "a total with no traffic": f"{HEADER}{ROWS}Total: Video,0,0\n",
    "a figure in two columns": "Ad,Clicks,Impressions,Clicks\nBoots,310,12400,310\n"
    "Hats,150,9800,150\n",
    "footer": f"{HEADER}{ROWS}Generated on 1 April 2026,,\n",
    "two reports joined": f"March\n{HEADER}Boots,12400,310\nApril\n{HEADER}Hats,9800,150\n",
}


@pytest.mark.parametrize("exact_names", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_report_gives_the_right_priors(read, form, exact_names):
    assert priors(read(FORMS[form], exact_names)) == RIGHT


def test_days_are_added_up(read):
    totals = read((INPUTS / "daily_totals.csv").read_bytes())
    assert priors(totals) == {"Big": (540_496, 10_863), "Small": (6_583, 178)}


@pytest.mark.parametrize("name", ["Total Gym", "Sum 41", "Grand total sale", "All", "Yoga total"])
@pytest.mark.parametrize("last", [False, True])
def test_ad_that_is_named_like_a_total_is_kept(read, name, last):
    ad = f"{name},50000,70\n"
    totals = read(HEADER + (ROWS + ad if last else ad + ROWS) + "Total,72200,530\n")
    assert priors(totals) == {**RIGHT, name: (50_000, 70)}
    assert "Left out the totals on line 5." in totals.notes


def test_new_ad_among_the_others_needs_no_figures(read):
    assert priors(read(f"{HEADER}Boots,12400,310\nNew,,\nHats,9800,150\n"))["New"] == (0, 0)


def test_formulas_without_values_are_not_zeros(read):
    with pytest.raises(FileError, match="column 'Clicks' is empty, or holds formulas"):
        read(workbook([["Ad", "Impr.", "Clicks"], ["a", 900, "=B2*0.01"]]))


def test_only_an_ads_total_is_capped(read):
    totals = read(f"{HEADER}{ROWS}Socks,3,4\nSocks,1,2\n")
    assert priors(totals)["Socks"] == (4, 4)
    assert "Capped the clicks at the impressions, which were fewer, for 'Socks'." in totals.notes


@pytest.mark.parametrize(
    ("content", "message", "remedy"),
    [
        (
            "Ad name,Ad ID,Impr.,Clicks\na,1,9,1\n",
            "'Ad name' or 'Ad ID'.*--ad-column",
            {"ad": ("ad name",)},
        ),
        (
            "Ad,Impr.,Link clicks,Clicks (all)\na,9,1,2\n",
            "'Clicks .all.'.*--clicks-column",
            {"clicks": "Link clicks"},
        ),
        ("Campaign,Impr.,Clicks\na,9,1\n", "has 'Campaign', .*--ad-column", {"ad": ("Campaign",)}),
        ("Ad,Seen,Clicks\na,9,1\n", "--impressions-column", {"impressions": "Seen"}),
        (
            f"{HEADER}a,9.000,1.000\n",
            "'9.000' may be 9 or 9000; .*--decimal-mark",
            {"decimal_mark": "."},
        ),
    ],
)
def test_ambiguity_names_the_option_that_settles_it(read, content, message, remedy):
    with pytest.raises(FileError, match=message):
        read(content)
    assert priors(read(content, **remedy)) == {"a": (9, 1)}


@pytest.mark.parametrize("row", ["Total,5,1", "boots,5,1", "1.2021E+17,5,1"])
def test_doubtful_name_is_refused_unless_it_is_meant(read, row):
    content = f"{HEADER}Boots,12400,310\n{row}\nHats,9800,150\n"
    with pytest.raises(FileError, match=r"line 3.*--exact-names"):
        read(content)
    assert priors(read(content, exact_names=True)) == {**RIGHT, row.split(",")[0]: (5, 1)}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("Socks,12.5,1", r"line 4, column 2 \('Impressions'\): expected a whole number"),
        ("Socks,-5,1", "line 4, column 2"),
        ("Socks,1.2K,1", "line 4, column 2"),
        ("Socks,500,n/a", "line 4, column 3"),
        ("Socks,500,NaN", "line 4, column 3"),
        ("Socks,1,200,5", "fewer names .* line 4"),
        ('Socks,1.200,5\nBags,"1,200",5', "need different decimal marks"),
        ("Socks,1e13,1", "over 1,000,000,000,000 impressions"),
        (",500,5", "line 4, column 1 .*has no ad"),
        ("Socks,98", "line 4 ends before column 'Clicks'"),
        ("\nSummer campaign,,\nSocks,98,1", "line 5 has only 'Summer campaign'"),
        ("Socks,,", "line 4 has only 'Socks'"),
    ],
)
def test_fault_is_named(read, rows, message):
    with pytest.raises(FileError, match=message):
        read(f"{HEADER}{ROWS}{rows}\n")


@pytest.mark.parametrize(
    ("impressions", "cell", "bid"),
    [
        ("900", "0,40", 0.4),
        ("900", "$1.25", 1.25),
        ("900", "0,405 €", 0.405),
        ("900", "CHF 2", 2),
        ("9.100", "1,250", 1.25),
        ("9,100", "1,250", 1250),
        ("900", "--", None),
    ],
)
def test_bid_is_read_in_the_files_own_style(read, impressions, cell, bid):
    [ad] = read(f"Ad;Impr.;Clicks;CPC\na;{impressions};1;{cell}\n", bid="CPC").ads
    assert ad.get("bid") == bid


def test_workbooks_number_keeps_its_decimal_point(read):
    content = workbook([["Ad", "Impr.", "Clicks", "Bid"], ["a", "9.100", 1.125, 1.234]])
    [ad] = read(content, bid="Bid").ads
    assert ad == {"id": "a", "prior": {"impressions": 9100, "clicks": 1.125}, "bid": 1.234}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a;1,250", "may be 1250 or 1.25"),
        ("a;0", "a price above 0"),
        ("a;0,4\na;0,5", "line 3: 'a' bids 0.5 here and 0.4 above"),
    ],
)
def test_doubtful_bid_is_refused(read, rows, message):
    with pytest.raises(FileError, match=message):
        read(f"Ad;Bid\n{rows}\n", bid="Bid")


@pytest.mark.parametrize("exact_names", [False, True])
def test_row_that_may_be_a_stale_subtotal_is_never_an_ad(read, exact_names):
    with pytest.raises(FileError, match=r"line 3.*Delete the row, or rename it"):
        read(f"{HEADER}Boots,12400,310\nTotal: Winter,13000,320\nHats,9800,150\n", exact_names)


def test_subtotals_are_left_out_where_two_columns_name_an_ad(read):
    rows = "Winter,a,9,1\nWinter,Total,9,1\nSummer,a,5,2\nSummer,b,4,1\nSummer,,9,3\n"
    totals = read(f"Campaign,{HEADER}{rows}", ad=("Campaign", "Ad"))
    assert priors(totals) == {"Winter / a": (9, 1), "Summer / a": (5, 2), "Summer / b": (4, 1)}


@pytest.mark.parametrize("name", ["Warm\xa0boots", "1.2021E+17"])
def test_each_of_two_naming_columns_is_checked_for_slips(read, name):
    with pytest.raises(FileError, match=r"line 3.*--exact-names"):
        read(f"Group,{HEADER}Men,Warm boots,9,1\nWomen,{name},5,1\n", ad=("Ad", "Group"))


def test_footer_is_not_a_search_ad(read):
    assert priors(read(f"Headline,{HEADER}Warm,a,9,1\nMade on 1 April\n")) == {"a": (9, 1)}


def test_one_search_ads_days_are_added_up(read):
    rows = "2026-03-01,Warm,Men,5,1\n2026-03-02,Warm,Men,4,1\n"
    totals = read(f"Day,Headline 1,Ad group,Impr.,Clicks\n{rows}", ad=("Headline 1",))
    assert priors(totals) == {"Warm": (9, 2)}
    assert "Added up each ad's rows, which differ in 'Day'." in totals.notes


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "Ad,Headline,Impr.,Clicks\n--,Warm,900,9\nb,--,5,1\n",
            "line 2 has no 'Ad'; add the Ad ID",
        ),
        ("Ad,Impr.,Clicks,Ad\na,9,1,a\nb,9,1,c\n", "columns 1 and 4 .* differ on line 3"),
        (f"{HEADER}{'a' * 99}1{'a' * 99},9,1\n{'a' * 99}2{'a' * 99},9,1\n", "lines 2 and 3 both"),
        (",".join(f"c{n}" for n in range(203)) + "\n1,2\n", "'c199' and 3 more"),
        ("date,ad,selections,successes\n2027-01-01,a,9,1\nINCOMPLETE: no Redis\n", "incomplete"),
    ],
    ids=["search ad on top", "unlike twins", "long names", "many headings", "broken off"],
)
def test_what_would_lose_or_merge_ads_is_refused(read, content, message):
    with pytest.raises(FileError, match=message):
        read(content)


def test_list_of_ads_sets_no_priors(read):
    assert read("Ad name\nRed hat\nBoots, brown\n").ads == [
        {"id": "Red hat"},
        {"id": "Boots, brown"},
    ]

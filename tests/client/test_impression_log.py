from pathlib import Path

import numpy as np
import pytest

from adpick_replay.click_file import read_click_file
from adpick_replay.impression_log import read_impression_log
from adpick_tables.rows import FileError
from adpick_tables.sources import Source

INPUTS = Path(__file__).parent / "inputs"
FIRST_ROWS = ([0, 1, 0, 1, 1, 1, 0, 1], [0, 1, 0, 0, 0, 0, 0, 1])
LOG = "time,ad,click\n9:00,01,0\n9:01,red hat,1\n9:02,1,0\n9:03,01,1\n"


@pytest.fixture
def read(tmp_path):
    def read(content, ad="ad", reward="click", context=(), exact_names=False):
        path = tmp_path / "log.csv"
        path.write_text(content, encoding="utf-8")
        return read_impression_log(Source(path, exact_names=exact_names), ad, reward, context)

    return read


def shuffled(ads):
    return np.random.default_rng(1).permutation(list(ads))


def drawn(*periods):
    """Ads drawn evenly from each period's own."""
    generator = np.random.default_rng(2)
    return np.concatenate([generator.choice(list(ads), rows) for ads, rows in periods])


def log_of(ads):
    return "ad,click\n" + "".join(f"{ad},0\n" for ad in ads)


@pytest.mark.parametrize(
    "content",
    [
        LOG,
        LOG.replace(",", "\t"),
        "\ufeff" + LOG.replace(",", ";").replace(";1\n", ";1,0\n"),
        LOG.replace("time,ad,click", "Time, Ad, Click"),
        LOG.replace(",0\n", ",f\n").replace(",1\n", ",t\n"),
        LOG.replace(",0\n", ",N\n").replace(",1\n", ",Y\n"),
        LOG.replace("time", "n").replace("9:0", "1"),
        LOG.replace("time", "Impression").replace("9:0", "7"),
        LOG.replace("9:", "a|b;0|1;"),
        f"March impressions\n\n{LOG}Total,,2\nEnd of report\n",
    ],
)
def test_log_is_read_however_it_was_saved(read, content):
    log = read(content)
    assert log.ads == ["01", "red hat", "1"]
    assert (log.shown.tolist(), log.clicks.tolist()) == ([0, 1, 2, 0], [0, 1, 0, 1])


@pytest.mark.parametrize("later", ["", 'b,0,"hat\n', 'b,0,"a, b"\n'], ids=repr)
@pytest.mark.parametrize("rows_before", [2, 200])
def test_stray_quote_does_not_swallow_rows(read, rows_before, later):
    pair = "a,0,x\nb,1,y\n"
    content = f'ad,click,query\n{pair * (rows_before // 2)}a,0,"red shoes\n{pair * 9}{later}{pair}'
    with pytest.raises(FileError, match=f"line {rows_before + 2}, column 3: .* left open"):
        read(content)


def test_rows_that_two_stray_quotes_join_are_refused(read):
    with pytest.raises(FileError, match="line 3, column 3: a quotation mark is left open"):
        read("ad,click,query\n" + 'a,0,x\nb,0,"red\na,1,hat\nb,1,shoes"\n' * 2)


def test_quoted_cells_may_span_lines(read):
    log = read("ad,click,query\n" + 'a,0,"red\n""shoes"""\nb,1,"big" hat\n' * 100)
    assert (log.ads, len(log), log.clicks.sum(), log.notes) == (["a", "b"], 200, 100, [])
    # Whichever line the first hundred end on.
    assert len(read("ad,click,query\n" + 'a,0,"x\ny"\nb,1,"x\ny"\n' * 100)) == 200


def test_only_the_logged_ad_has_a_reward(read):
    log = read(LOG)
    assert [log.reward(1, ad) for ad in range(3)] == [None, 1, None]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LOG.replace("ad,", "item,"), "no column 'ad'; line 1 has 'time', 'item', 'click'"),
        (LOG.replace("time", "ad"), "more than one column 'ad'"),
        (LOG + "9:04,hat,3\n", r"line 6, column 3 \('click'\).*found '3'"),
        (LOG + "9:04,,1\n", "line 6, column 2: the ad has no name"),
        (LOG + "9:04,size,1,0\n", "fewer names .* line 6"),
        (log_of([]), "no rows"),
        (log_of("aaa"), "only 'a'"),
        (log_of(range(200)), "no two rows have the same 'ad'"),
        (log_of(range(10_001)), "over 10,000 ads"),
    ],
    ids=lambda value: repr(value[-20:]),
)
def test_fault_is_named(read, content, message):
    with pytest.raises(FileError, match=message):
        read(content)


def test_uniformity_is_refused_at_one_in_a_million(read):
    # Chi-squared with one degree of freedom has p = 1e-6 at 23.9. These give 23.0 and 25.0.
    assert len(read(log_of(shuffled("ab" * 4760 + "a" * 480)))) == 10_000
    with pytest.raises(FileError, match=r"not shown uniformly.*'a' has 5,250 rows"):
        read(log_of(shuffled("ab" * 4750 + "a" * 500)))


CHANGING = {
    "sorted by ad": np.sort(drawn(("abcdefgh", 2000))),
    "swapped, in a short log": drawn(("ab", 24), ("cd", 24)),
    "one of many replaced": drawn((range(100), 5000), (range(1, 101), 5000)),
    "one takes over from another": drawn(("abc", 900), ("abd", 900), ("acd", 900), ("bcd", 900)),
    "taking turns": drawn(*[("ab", 40), ("cd", 40)] * 50),
    "shares reversed": drawn(("aab", 1000), ("abb", 1000)),
    "a short pause": drawn(("abc", 5000), ("ab", 150), ("abc", 5000)),
}


@pytest.mark.parametrize("form", CHANGING)
def test_log_whose_ads_change_is_refused(read, form):
    with pytest.raises(FileError, match="a lift that is not there"):
        read(log_of(CHANGING[form]))


def test_random_logs_of_any_shape_are_read(read):
    generator = np.random.default_rng(3)
    for ads, rows in [(2, 12), (2, 3000), (5, 60), (34, 3000), (300, 900)] * 4:
        assert len(read(log_of(generator.integers(ads, size=rows)))) == rows


def test_ads_must_be_even_on_each_day_and_for_each_attribute_in_any_row_order(read):
    rows = [f"{ad},0,2026-03-0{1 + (ad > 'b')} 09:00,{ad > 'b'}\n" for ad in drawn(("abcd", 400))]
    with pytest.raises(FileError, match=r"come and go.*where the date is '2026-03-0"):
        read("ad,click,time,mobile\n" + "".join(rows))
    undated = "ad,click,time,mobile\n" + "".join(rows).replace("2026-03-0", "")
    with pytest.raises(FileError, match="depend on who was looking: where mobile is"):
        read(undated, context=["mobile"])


@pytest.mark.parametrize(
    ("name", "ad", "reward", "message"),
    [
        ("ads_change_midway.csv", "ad", "click", "come and go.*in lines 2 to 801"),
        ("daily_totals.csv", "Ad name", "Conversions", "holds totals.*`adpick import`"),
        ("totals_per_ad.csv", "Ad", "Clicks", "holds totals.*`adpick import`"),
        ("daily_totals.csv", None, None, "holds totals.*`adpick import`"),
        ("totals_per_ad.csv", None, None, "holds totals.*`adpick import`"),
        ("ab_log.csv", None, None, "--ad-column and --reward-column"),
        ("rounded_ids.csv", "ad_id", "click", "line 2: a spreadsheet has rounded the id"),
        ("stray_name.csv", "ad", "click", "'Socks', and 'socks' on line 9, look like one name"),
        ("log.jsonl", "ad", "click", "JSON lines, which is not read"),
        ("log_without_header.csv", "ad", "click", "no header, give the columns' numbers"),
    ],
)
def test_sample_is_refused_with_its_cause(name, ad, reward, message):
    source = Source(INPUTS / name)
    with pytest.raises(FileError, match=message):
        read_impression_log(source, ad, reward) if ad else read_click_file(source)


@pytest.mark.parametrize(
    ("name", "ad", "reward"),
    [
        ("yes_no.csv", "ad", "click"),
        ("utf16_bom.csv", "ad", "click"),
        ("log.csv.gz", "ad", "click"),
        ("log.xlsx", "ad", "click"),
        ("log_without_header.csv", "1", "2"),
    ],
)
def test_sample_is_read(name, ad, reward):
    log = read_impression_log(Source(INPUTS / name), ad, reward)
    assert (len(log), log.notes) == (40, [])
    assert (log.shown[:8].tolist(), log.clicks[:8].tolist()) == FIRST_ROWS


def test_numbers_name_columns_with_or_without_a_header(read):
    for header in ("", "when,what,outcome\n"):
        assert read(header + LOG.partition("\n")[2], "2", "3").clicks.tolist() == [0, 1, 0, 1]
    # As pandas heads a table that has no names.
    assert read(LOG.replace("time,ad,click", "0,1,2"), "1", "2").clicks.tolist() == [0, 1, 0, 1]
    with pytest.raises(FileError, match="line 1 is data, not a header"):
        read("a,0\nb,1\n", "a", "0")
    with pytest.raises(FileError, match="no column 3; they are numbered 1 to 2"):
        read("a,0\nb,1\n", "1", "3")


@pytest.mark.parametrize(
    "content",
    [
        "ad,click,count\na,0,950\na,1,50\nb,0,990\nb,1,10\n",
        "ad,Impr.,click\n" + "a,1,0\nb,1,1\n" * 100 + 'a,"1,200",0\n',
        "dag,ad,visningar,click\n"
        + "".join(f"2026-03-{day},{ad},90,1\n" for day in range(10, 30) for ad in "ab"),
    ],
    ids=["grouped", "mostly single", "unknown headings"],
)
def test_totals_are_not_a_log(read, content):
    with pytest.raises(FileError, match="holds totals"):
        read(content)


@pytest.mark.parametrize(
    ("ads", "message"),
    [
        (["1,2021E+17", "b"], "rounded the id"),
        (["1e+17", "b"], "rounded the id"),
        (["120210987654321000", "120210987654322000"], "rounded long ids"),
        (["#N/A", "b"], "'#N/A' in place of"),
        (["red hat", "Red  hat."], "line 3: .* and 'red hat' on line 2, look like one name"),
        (["hat", "hat\u200b"], "spelt two ways"),
    ],
)
def test_damaged_names_are_refused_unless_they_are_meant(read, ads, message):
    content = log_of(f'"{ad}"' for ad in ads)
    with pytest.raises(FileError, match=message):
        read(content)
    assert read(content, exact_names=True).ads == ads


def test_rare_slip_is_named_with_its_line(read):
    with pytest.raises(FileError, match="only on line 202; is it a slip for 'Socks'"):
        read(log_of([*drawn((["Socks", "Hats"], 200)), "Sokcs"]))


def test_accents_are_one_name_however_they_are_stored(read):
    assert read(log_of(["caf\xe9", "b", "cafe\u0301"])).ads == ["caf\xe9", "b"]


def test_open_bandit_files(data_sets):
    uniform = data_sets / "open_bandit_random_men.csv"
    log = read_impression_log(Source(uniform), "item_id", "click")
    assert (len(log), len(log.ads), log.clicks.sum(), log.notes) == (10_000, 34, 46, [])
    with pytest.raises(FileError, match="not shown uniformly"):
        read_impression_log(Source(data_sets / "open_bandit_bts_men.csv"), "item_id", "click")
    with pytest.raises(FileError, match=r"line 2, column 2 \('timestamp'\).*--ad-column"):
        read_click_file(Source(uniform))

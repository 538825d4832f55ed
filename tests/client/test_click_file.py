import gzip
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from adpick_replay.click_file import read_click_file
from adpick_replay.generated import generate_click_file
from adpick_tables import sources
from adpick_tables.rows import FileError
from adpick_tables.sources import Source

INPUTS = Path(__file__).parent / "inputs"
ADS = ["Ad 1", "Ad 2", "Ad 3"]
CLICKS = [[1, 0, 0], [0, 0, 1], [0, 0, 1], [0, 1, 1], [0, 0, 0], [1, 0, 1]]
CLEAN = (INPUTS / "clean.csv").read_text()
HEADER, _, BODY = CLEAN.partition("\n")


def saved(delimiter=",", cell="{}", name="{}", label=None, end=""):
    """The clean file in another form. `label` makes a first column from a line's position."""
    rows = [[name.format(ad) for ad in ADS], *([cell.format(c) for c in row] for row in CLICKS)]
    if label:
        rows = [[label(position), *row] for position, row in enumerate(rows)]
    return "".join(f"{delimiter.join(row)}{end}\n" for row in rows)


@pytest.fixture
def read(tmp_path):
    def read(content, encoding=None, context=(), exact_names=False):
        path = tmp_path / "clicks.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_click_file(Source(path, encoding, exact_names=exact_names), context)

    return read


@pytest.mark.parametrize(
    ("name", "note"),
    [
        ("clean.csv", None),
        ("tabs_crlf.csv", None),
        ("bom_semicolons.csv", None),
        ("floats.csv", None),
        ("title_and_blank_rows.csv", "Left out line 1, above the header."),
        ("index_column.csv", "Left out column 1, which labels the rows."),
        ("no_header.csv", "The file has no header, so the ads are named Ad 1 to Ad 3."),
        ("totals_row.csv", "Left out line 8, which holds the column sums."),
    ],
)
def test_sample_gives_the_clean_result(name, note):
    file = read_click_file(Source(INPUTS / name))
    assert (file.ads, file.clicks.tolist()) == (ADS, CLICKS)
    assert file.notes == ([note] if note else [])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("short_header.csv", r"header on line 1 has fewer names \(2\) than line 2 has values"),
        ("empty_cell.csv", r"line 4, column 2 \('Ad 2'\): .* an empty cell$"),
        ("repeated_name.csv", "line 1, column 3: the name 'Ad 1' is already used"),
    ],
)
def test_sample_is_refused(name, message):
    with pytest.raises(FileError, match=message):
        read_click_file(Source(INPUTS / name))


OTHER_FORMS = {
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "doubled carriage returns": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "all quoted": saved(cell='"{}"', name='"{}"'),
    "quoted after a byte-order mark": "\ufeff" + saved(name='"{}"'),
    "spaces around commas": saved(" , "),
    "pipes": saved("|"),
    "spaces": saved("  ", name='"{}"'),
    "decimal commas": saved(";", cell="{},0"),
    "quoted decimal commas": saved(cell='"{},00"'),
    "numpy.savetxt": "".join(" ".join(f"{c:.18e}" for c in row) + "\n" for row in CLICKS),
    "numpy.savetxt with a header": "# " + CLEAN,
    "the same with spaces": "# " + saved(" ", name='"{}"'),
    "row numbers named #": saved(label=lambda row: str(row or "#")),
    "booleans": HEADER + "\n" + BODY.replace("1", "TRUE").replace("0", "False"),
    "yes and no": HEADER + "\n" + BODY.replace("1", "Yes").replace("0", "No"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16, big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "gzip": gzip.compress(CLEAN.encode()),
    "trailing commas": saved(end=",,"),
    "Excel's sep line": "sep=;\n" + saved(";"),
    "title with commas": "Clicks, spring, all sites, final\nExported,2024-03-01\n" + CLEAN,
    "footer": CLEAN + "\nExported by the ad server\n\x1a",
    "empty first column": saved(label=lambda _: ""),
    "named row numbers": saved(label=lambda row: str(row or "Visitor")),
    "shuffled index": saved(label=lambda row: str(row * 5 % 7 or "")),
    "index saved twice": saved(label=lambda row: f"{row},{row}" if row else ",Unnamed: 0"),
    "index and no header": "".join(f"{n},{line}\n" for n, line in enumerate(BODY.split())),
    "labelled totals": saved(label=lambda row: str(row or "")) + "Total,2.0,1.0,4.0\n",
    "two files joined": f"{HEADER}\n{BODY[:18]}\ufeff{HEADER}\n{BODY[18:]}",
}


@pytest.mark.parametrize("form", OTHER_FORMS)
def test_other_ways_of_saving_give_the_clean_result(read, form):
    file = read(OTHER_FORMS[form])
    assert (file.ads, file.clicks.tolist()) == (ADS, CLICKS)


@pytest.mark.parametrize(
    "ads",
    [
        ["0", "1", "2"],
        ["1", "2", "3"],
        ["101", "07", "1.5"],
        ["a;b", "c|d", "广告 $x$"],
        ["y", "n", "t"],
    ],
    ids=str,
)
def test_names_are_kept(read, ads):
    file = read(",".join(ads) + "\n" + BODY)
    assert (file.ads, file.clicks.tolist()) == (ads, CLICKS)


def test_names_that_all_start_with_a_hash_are_kept(read):
    assert read("# 1,# 2,# 3\n" + BODY).ads == ["# 1", "# 2", "# 3"]


@pytest.mark.parametrize("first", ["0,1,2", "0.5,0.2,0", "NA,n/a,1"])
def test_header_that_may_be_a_faulty_round_gets_a_note(read, first):
    assert read(f"{first}\n{BODY}").notes == ["Took line 1 for the ads' names, not for a round."]


def test_column_of_row_sums_is_not_an_ad(read):
    with pytest.raises(FileError, match=r"column 3 \('Total'\) holds each row's sum"):
        read("a,b,Total\n1,0,1\n0,0,0\n0,1,1\n")
    assert read("a,b,Total\n" + BODY).ads == ["a", "b", "Total"]


def test_one_ad(read):
    file = read("Ad 1\n1\n0\n")
    assert (file.ads, file.clicks.tolist()) == (["Ad 1"], [[1], [0]])


@pytest.mark.parametrize("encoding", ["cp1252", "mac-roman"])
def test_another_encoding_is_refused_with_the_fix_and_then_read(read, encoding):
    content = CLEAN.replace("Ad 1", "Café").encode(encoding)
    with pytest.raises(FileError, match="--encoding"):
        read(content)
    file = read(content, encoding)
    assert (file.ads[0], file.clicks.tolist()) == ("Café", CLICKS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows"),
        (CLEAN + "1,0\0,0\n", "line 8 holds NUL characters"),
        (CLEAN + "2,1,5\n", "line 8, column 1 .*found '2'"),
        (CLEAN + "2,1,4\n1,0,0\n", "line 8, column 1 .*found '2'"),
        (CLEAN + "0,0.5,1\n", "line 8, column 2 .*found '0.5'"),
        (CLEAN + "0,1\n", "line 8, column 3 .*empty cell"),
        (CLEAN + "0\n", "line 8, column 2 .*empty cell"),
        (CLEAN + "0,1,0,1\n", "fewer names .* line 8"),
        (CLEAN + "Second week\n" + BODY, "line 8, column 1"),
        (CLEAN + '"x,1,0\n' + BODY, "line 8, column 1"),
        (f"{HEADER}\nmaybe,no,no\n{BODY}", "line 2, column 1 .*found 'maybe'"),
        ("1,x,0\n" + BODY, r"line 1, column 2 \('Ad 2'\)"),
        ("1,,0\n" + BODY, "line 1, column 2 .*empty cell"),
        (BODY + "1,0,0,1\n", "line 7 has 4 values"),
        (",b,c\n" + BODY, "line 1, column 1: the ad has no name"),
        ("a,,c\n" + BODY, "line 1, column 2: the ad has no name"),
        ("a,..,c\n" + BODY, "column 2: '..' cannot"),
        ('a,"b\nb",c\n' + BODY, "column 2: .* line break"),
        (f"a,b,{'c' * 129}\n{BODY}", "column 3: .* at most 128"),
        ("ad,click\nhat,0\nshoes,1\nbag,0\n", "--ad-column and --reward-column"),
        (",time,item,click\n0,9:00,14,0\n1,9:01,3,0\n", "line 2, column 2 .*--ad-column"),
    ],
    ids=lambda value: repr(value[-20:]),
)
def test_fault_is_named(read, content, message):
    with pytest.raises(FileError, match=message):
        read(content)


def test_unknown_encoding(read):
    with pytest.raises(FileError, match="'klingon' is not the name of an encoding"):
        read(CLEAN, "klingon")


def test_totals_with_a_thousands_separator(read):
    file = read("a,b\n" + "1,0\n" * 1200 + '"1,200",0\n')
    assert len(file) == 1200
    assert file.notes == ["Left out line 1202, which holds the column sums."]


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("a,b,Any\n1,0,1\n0,1,1\n0,0,0\n", "Took column 3 ('Any') for an ad, though it holds each"),
        ("a,b,c\n1,0,0\n0,0,0\n0,0,1\n1,0,1\n", "Took the last row for a round, though it holds"),
    ],
)
def test_zeros_and_ones_that_may_be_something_else_get_a_note(read, content, note):
    file = read(content)
    assert file.clicks.size == content.count("0") + content.count("1")
    assert any(each.startswith(note) for each in file.notes)


@pytest.mark.parametrize(
    "names",
    ["item_id,click", "variant,purchased", "Test group,Converted", "is_b,isClicked", "arm,y"],
)
def test_log_of_two_variants_is_not_a_click_file(read, names):
    content = f"{names}\n0,0\n1,0\n1,1\n0,0\n"
    with pytest.raises(FileError, match="--ad-column and --reward-column"):
        read(content)
    assert read(content, exact_names=True).ads == names.split(",")


@pytest.mark.parametrize("names", ["control,treatment", "Variant A,Variant B", "sale,boots"])
def test_ads_may_be_named_like_variants(read, names):
    assert read(f"{names}\n0,0\n1,0\n1,1\n0,0\n").ads == names.split(",")


def test_context_columns_are_attributes_wherever_they_stand(read):
    content = "Clicks\n,Device type,a,2nd visit,b\n0,phone,1,1,0\n1,,0,0,1\n2,tv,0,1,0\n"
    file = read(content, context=["device type", "2nd visit"])
    assert (file.ads, file.clicks.tolist()) == (["a", "b"], [[1, 0], [0, 1], [0, 0]])
    assert file.context.of(0) == {"Device_type": "phone", "column4_2nd_visit": "1"}
    assert file.context.of(1) == {"Device_type": "", "column4_2nd_visit": "0"}
    with pytest.raises(FileError, match="no column 'os'; line 2 has 'Device type', 'a'"):
        read(content, context=["os"])
    with pytest.raises(FileError, match=r"line 3, column 2 \('Device type'\).*--context-column"):
        read(content, context=["2nd visit"])


def test_limits(read, tmp_path):
    huge = tmp_path / "huge.csv"
    with huge.open("wb") as file:
        file.truncate(sources.MAX_FILE_BYTES + 1)
    with pytest.raises(FileError, match="limit of 250 MB"):
        read_click_file(Source(huge))
    with pytest.raises(FileError, match="line 1 is over 2,000,000 characters"):
        read("0," * sources.MAX_LINE_CHARACTERS)
    with pytest.raises(FileError, match="10,001 ads; the limit is 10,000"):
        read(",".join("0" * 10_001))


def test_memory_is_about_a_byte_a_cell(read):
    content = b"1,0,0,0,1,0,0,0,1,0\n" * 20_000
    tracemalloc.start()
    try:
        file = read(content)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert file.clicks.shape == (20_000, 10)
    assert peak < 3 * file.clicks.size


def test_generated_data_has_the_tutorials_sums_and_follows_its_seed():
    file = generate_click_file(seed=1)
    assert file.clicks.shape == (10_000, 10)
    sums = [1703, 1295, 728, 1196, 2695, 126, 1112, 2091, 952, 489]
    assert file.clicks.sum(axis=0).tolist() == sums
    assert np.abs(np.corrcoef(file.clicks.T) - np.eye(10)).max() < 0.05
    assert np.array_equal(file.clicks, generate_click_file(seed=1).clicks)
    assert not np.array_equal(file.clicks, generate_click_file(seed=2).clicks)

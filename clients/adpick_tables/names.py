"""Ads' names in a file, and what spreadsheets and typing do to them."""

import re
import unicodedata
from collections.abc import Iterable

from adpick_tables.rows import FileError

_MAX_CHARACTERS = 128
_MAX_NAME_CHARACTERS = 64
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_INVISIBLE = re.compile(r"[\xad\u200b-\u200f\u202a-\u202e\u2060\ufeff]")
_SCIENTIFIC = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NAME\?|REF!|VALUE!|NUM!|DIV/0!|ERROR!|##+)")
# A spreadsheet keeps this many digits of a number, and turns the rest into zeros.
_KEPT_DIGITS = 15
_EXPORT_AGAIN = "Use the file as it was exported, or open it with that column as text"


def ad_id(name: str, line: int, index: int) -> str:
    """The ad that a cell names."""
    ad = unicodedata.normalize("NFC", str(name))
    if not ad:
        problem = "the ad has no name"
    elif len(ad) > _MAX_CHARACTERS:
        problem = f"an ad's name may have at most {_MAX_CHARACTERS} characters"
    elif _CONTROL.search(ad):
        problem = f"the name {ad!r} holds a line break or another control character"
    elif ad in (".", ".."):
        problem = f"{ad!r} cannot be an ad's name"
    else:
        return ad
    raise FileError(f"line {line}, column {index + 1}: {problem}; correct it in the file")


def fitted(name: str) -> str:
    """The name with spaces for its control characters, and without its middle if it is too long."""
    if _CONTROL.search(name):
        name = " ".join(_CONTROL.sub(" ", name).split())
    if len(name) <= _MAX_CHARACTERS:
        return name
    # Long names tend to differ at the end, where platforms put a number.
    half = _MAX_CHARACTERS // 2
    return f"{name[: half - 3]}...{name[-half:]}"


def as_name(text: str) -> str:
    """The text as the name of a zone or a label's key. It is empty if nothing of it can stay."""
    bare = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return re.sub(r"[^A-Za-z0-9_.-]+", "_", bare).strip("_.-")[:_MAX_NAME_CHARACTERS]


def check_spellings(first_lines: dict[str, int], typed: bool = True) -> None:
    """Refuses names that would merge two ads or, if people `typed` them, split one."""
    seen: dict[str, str] = {}
    for ad, line in first_lines.items():
        if _SCIENTIFIC.fullmatch(ad):
            problem = f"a spreadsheet has rounded the id {ad!r}, which merges ads. {_EXPORT_AGAIN}"
        elif _SPREADSHEET_ERROR.fullmatch(ad):
            problem = f"a spreadsheet has put {ad!r} in place of an ad's name. {_EXPORT_AGAIN}"
        elif typed and (twin := seen.setdefault(loosely(ad), ad)) != ad:
            problem = (
                f"{ad!r}, and {twin!r} on line {first_lines[twin]}, look like one name "
                "spelt two ways. Spell them alike"
            )
        else:
            continue
        raise FileError(f"line {line}: {problem}; or pass --exact-names if the names are right")
    if rounded := _ending_in_zeros(first_lines):
        raise FileError(
            f"line {first_lines[rounded]}: a spreadsheet has rounded long ids such as {rounded!r} "
            f"to {_KEPT_DIGITS} digits, which merges ads. {_EXPORT_AGAIN}; "
            "or pass --exact-names if the names are right"
        )


def loosely(ad: str) -> str:
    """The same text for names that differ only by case, spacing, width or a last full stop."""
    visible = _INVISIBLE.sub("", unicodedata.normalize("NFKC", ad))
    return " ".join(visible.casefold().split()).rstrip(".")


def _ending_in_zeros(ads: Iterable[str]) -> str | None:
    """The first long number, if all of them end in more zeros than chance explains."""
    long = [ad for ad in ads if len(ad) > _KEPT_DIGITS and ad.isdecimal()]
    endings = "".join(ad[_KEPT_DIGITS:] for ad in long)
    return long[0] if len(endings) >= 4 and not endings.strip("0") else None

"""The words that reports and logs usually head their columns and totals with."""

import re

from adpick_tables.names import loosely
from adpick_tables.rows import Row


def _names(*spellings: str) -> re.Pattern[str]:
    return re.compile("|".join(spellings))


# These match a heading in lower case, without its spaces and punctuation. Where a figure has
# two patterns, the second is tried only if no column matches the first.
AD = (
    _names(
        "(ad|advert|creative|banner)(name|id|title)?",
        "anzeigen?(name|id)?|(nameder)?werbeanzeige(nid)?",
        "(nomdel|iddel)?annonce|(nomdela)?publicité",
        "(nombredel|iddel|nomedo|iddo)?an[uú]ncio",
        "(広告|广告|廣告)(名|の名前|名称|名稱|id)?",
    ),
    _names("name|id|item(name|id)?|variant"),
)
IMPRESSIONS = (
    _names(
        "(total|ad|adserver|served)?(impressions?|imprs?|imps?)(served|delivered|count|total)?",
        "impressionen|impresiones|impressões|impressioni|vertoningen",
        "インプレッション数?|表示回数|展示次数|曝光次數",
    ),
    _names("(ad)?views|shown|shows|displays|selections"),
)
CLICKS = (
    _names(
        "(total|ad|adserver|link)?clicks(all|total)?|clickcount|clickthroughs",
        "(link)?klicks(alle)?|(clics|cliques)(todos|tous|enelenlace|surunlien|nolink)?|klikken",
        "クリック数|リンクのクリック|点击次数|點擊次數",
    ),
    _names("click|clic|clicked|inlinelinkclicks|clicksdestination|successes"),
)
# A search ad has no name, only parts and a place, each of which it may share with other ads.
AD_PART = _names(r"(long|short)?(headline|description)\d*|(final|display)urls?|path\d")
AD_PLACE = _names("(campaign|adgroup|adset)(name|id)?")
BID = _names("bid|maxcpc")
# Heads a column that says how many impressions a row stands for.
ROW_COUNT = _names("n|count|cnt|rows|trials|visitors|users")
# Heads the column of a log that says what was shown, or what came of it.
LOG_COLUMN = _names(
    "(ab|test|experiment)?(ad|item|creative|variante?|variation|version|group|gruppe|arm|bucket"
    "|treatment|treated|condition|cohort|segment|action|exposed|assignment|abtest)(id)?",
    "(is|has|did|was)?(click(s|ed)?|reward|convert(ed)?|conversions?|purchased?|bought|ordered"
    "|signedup|subscribed|visit(ed)?|outcome|result|success|respon(se|ded)|label)",
)

TOTAL_WORDS = (
    *("total", "totals", "grand total", "subtotal", "sub-total", "sub total", "sum", "overall"),
    *("summary", "gesamt", "insgesamt", "summe", "gesamtsumme", "gesamtergebnis", "totaal"),
    *("totale", "totales", "totaux", "total general", "total général", "total geral"),
    *("totalt", "suma", "razem", "celkem", "toplam", "итого", "合計", "总计", "合计", "합계"),
    *("総計", "總計", "小計", "小计"),
)
_TOTAL = "|".join(TOTAL_WORDS)
# "Total", "Total: Account", "Total (3 ads)", "Account total", "Results from 3 ads".
_TOTAL_LABEL = re.compile(
    rf"((account|report|row) )?({_TOTAL})( clicks| results)?( ?[:(].*| [-–] .*| (for|of|all) .*)?"
    r"|results from \d+ .*"
)
# "Boots Total" is a spreadsheet's subtotal, but "Total Gym" may well be an ad.
TOTAL_WITH_NAME = re.compile(rf"({_TOTAL}|all) (?P<after>.+)|(?P<before>.+) ({_TOTAL}|ergebnis)")
# What reporting APIs put before a field's name, as in Column.AD_SERVER_CLICKS.
_QUALIFIER = re.compile(r"^(dimension|column|metrics|ad_group_ad)\.")


def is_total_label(text: str) -> bool:
    return bool(_TOTAL_LABEL.fullmatch(loosely(text)))


def plain(heading: str) -> str:
    return re.sub(r"[\W_]+", "", _QUALIFIER.sub("", loosely(heading)))


def columns_for(usual_names: tuple[re.Pattern[str], ...], row: Row) -> list[int]:
    headings = list(map(plain, row.cells))
    for pattern in usual_names:
        if found := [at for at, heading in enumerate(headings) if pattern.fullmatch(heading)]:
            return found
    return []

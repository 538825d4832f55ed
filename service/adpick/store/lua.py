"""The Lua scripts, one an operation, each joined to the shared parts that it uses."""

from collections.abc import Mapping
from hashlib import sha1
from importlib.resources import files

from adpick.store import keys, sums
from adpick.store.records import AD_FIELDS


def _table(name: str, indexes: Mapping[str, int] | Mapping[int, int]) -> str:
    """From names or indexes to indexes. Lua counts from 1."""
    entries = ", ".join(
        f"[{key + 1 if isinstance(key, int) else repr(key)}] = {index + 1}"
        for key, index in indexes.items()
    )
    return f"local {name} = {{{entries}}}\n"


_KEY_NAMES = [f"{part.replace(':', '_')}_key" for part in ("guard", *keys.PARTS)]
# These parts have no file: they tell Lua of layouts that are declared in Python.
_DECLARATIONS = {
    "KEYS": f"local FIXED_KEYS = {len(_KEY_NAMES)}",
    "AD": _table("AD", {field: at for at, field in enumerate(("version", *AD_FIELDS))}),
    "SUMS": _table("MEASURES", sums.FIELDS)
    + _table("REMAINDERS", sums.REMAINDERS)
    + _table("SQUARES", sums.SQUARES),
}


class Script:
    def __init__(self, *parts: str) -> None:
        folder = files("adpick.store") / "scripts"
        texts = (
            _DECLARATIONS.get(part) or (folder / f"{part}.lua").read_text("utf-8") for part in parts
        )
        body = "\n".join(texts)
        # Only the keys that it uses, since Lua allows 200 local names.
        used = [
            f"local {name} = KEYS[{at}]\n"
            for at, name in enumerate(_KEY_NAMES, 1)
            if "KEYS" in parts and name in body
        ]
        self.source = "".join((*used, body)).encode()
        self.sha = sha1(self.source, usedforsecurity=False).hexdigest().encode()


_PLACEMENT = ("KEYS", "_placement")
_CATALOGUE = (*_PLACEMENT, "_records", "AD", "_ads", "_catalogue")
COUNTING = (*_PLACEMENT, "_records", "_blocks", "_campaigns", "SUMS", "_counting")
_LOG_WRITING = ("_log", "_log_writing")

COUNT_ROWS = Script(*_PLACEMENT, "count_rows")
DELETE_AD = Script(*_CATALOGUE, "delete_ad")
DELETE_PLACEMENT = Script(*_PLACEMENT, "delete_placement")
DROP_DAYS = Script(*_PLACEMENT, "drop_days")
EDIT = Script(*_CATALOGUE, "_journal", "_campaigns", "_log", "_log_switch", "edit")
FORGET_CONVERSIONS = Script(*_PLACEMENT, "forget_conversions")
ENLIST = Script("enlist")
IDLE_ADS = Script(*_CATALOGUE, "idle_ads")
JOIN = Script(*_CATALOGUE, "join")
LIST_DAYS = Script(*_PLACEMENT, "list_days")
MIGRATE = Script("KEYS", "migrate")
NOTE_SILENCE = Script(*_PLACEMENT, "_records", "note_silence")
PROBE = Script("probe")
READ_DAY = Script(*_PLACEMENT, "read_day")
READ_HISTORY = Script(*_PLACEMENT, "_history", "read_history")
READ_JOURNAL = Script(*_PLACEMENT, "_journal", "read_journal")
READ_LIFT = Script(*_PLACEMENT, "read_lift")
READ_LOG = Script(*_PLACEMENT, "_log", "read_log")
READ_MEMORY = Script(*_PLACEMENT, "read_memory")
RESET = Script(*_PLACEMENT, "_records", "_journal", "reset")
REWARD = Script(*COUNTING, "AD", "_ads", *_LOG_WRITING, "_log_outcomes", "_conversions", "reward")
SAVE_MEMORY = Script(*_PLACEMENT, "_journal", "save_memory")
SAVE_READING = Script(*_PLACEMENT, "_history", "save_reading")
SUMMARISE = Script(*_PLACEMENT, "summarise")
SYNC = Script(*COUNTING, "_traffic", *_LOG_WRITING, "sync")
TRIM_LOG = Script(*_PLACEMENT, "_log", "trim_log")

"""The Lua scripts, one an operation, each joined to the shared parts that it uses."""

from collections.abc import Callable, Mapping, Sequence
from hashlib import sha1
from importlib.resources import files
from operator import itemgetter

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
    "AD": _table("AD", {field: at for at, field in enumerate(("version", *AD_FIELDS))}),
    "SUMS": _table("MEASURES", sums.FIELDS)
    + _table("REMAINDERS", sums.REMAINDERS)
    + _table("SQUARES", sums.SQUARES),
}


class Script:
    def __init__(self, *parts: str, takes_all_keys: bool = False) -> None:
        folder = files("adpick.store") / "scripts"
        texts = (
            _DECLARATIONS.get(part) or (folder / f"{part}.lua").read_text("utf-8") for part in parts
        )
        body = "\n".join(texts)
        # Each key slows every call, and takes one of the 200 local names that Lua allows.
        used = [at for at, name in enumerate(_KEY_NAMES) if takes_all_keys or name in body]
        if used:
            names = ", ".join(_KEY_NAMES[at] for at in used)
            body = f"local OWN_KEYS, {names} = {len(used)}, unpack(KEYS, 1, {len(used)})\n{body}"
            # Picks its keys from `PlacementKeys.all`. A call's other keys follow them.
            self.own_keys: Callable[[Sequence[bytes]], tuple[bytes, ...]] = itemgetter(*used)
        self.source = body.encode()
        self.sha = sha1(self.source, usedforsecurity=False).hexdigest().encode()


_CATALOGUE = ("_placement", "_records", "AD", "_ads", "_catalogue")
_ACCOUNTS = ("_campaigns", "_delivery")
COUNTING = ("_placement", "_records", "_blocks", *_ACCOUNTS, "SUMS", "_sums", "_counting")
_LOG_WRITING = ("_log", "_log_writing")

COUNT_ROWS = Script("_placement", "count_rows")
DELETE_AD = Script(*_CATALOGUE, "delete_ad")
DELETE_PLACEMENT = Script("_placement", "delete_placement", takes_all_keys=True)
DROP_DAYS = Script("_placement", "drop_days")
EDIT = Script(*_CATALOGUE, "_journal", "_campaigns", "_log", "_log_switch", "edit")
FORGET_CONVERSIONS = Script("_placement", "forget_conversions")
ENLIST = Script("enlist")
IDLE_ADS = Script(*_CATALOGUE, "idle_ads")
JOIN = Script(*_CATALOGUE, "join")
LIST_DAYS = Script("_placement", "list_days")
MIGRATE = Script("migrate")
NOTE_SILENCE = Script("_placement", "_records", "note_silence")
PROBE = Script("probe")
READ_DAY = Script("_placement", "read_day")
READ_HISTORY = Script("_placement", "_history", "read_history")
READ_JOURNAL = Script("_placement", "_journal", "read_journal")
READ_LIFT = Script("_placement", "read_lift")
READ_LOG = Script("_placement", "_log", "read_log")
READ_MEMORY = Script("_placement", "read_memory")
RESET = Script("_placement", "_records", "_journal", "reset")
REWARD = Script(*COUNTING, "AD", "_ads", *_LOG_WRITING, "_log_outcomes", "_conversions", "reward")
SAVE_MEMORY = Script("_placement", "_journal", "save_memory")
SAVE_READING = Script("_placement", "_history", "save_reading")
SUMMARISE = Script("_placement", "summarise")
SYNC = Script(*COUNTING, "_traffic", *_LOG_WRITING, "_commit", "sync")
TRIM_LOG = Script("_placement", "_log", "trim_log")

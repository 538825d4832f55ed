"""Which of each attribute's values are told apart, and the codes that decision ids carry."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from adpick.bandit.adaptive.arrays import Keys
from adpick.bandit.adaptive.cells import Codes
from adpick.bandit.counts import Bools, Floats, Ints
from adpick.definitions import PlacementSettings

# An attribute's first two values: none was sent, and one with no code of its own.
UNKNOWN, RARE = 0, 1
MOST_VALUES = 1024
# The zone is an attribute, under a name that no other can have.
ZONE = "(zone)"
# Of all attributes together, values × ads.
MOST_CELLS = 4_000_000
# A value's traffic fades over this many selections.
RECENT_SELECTIONS = 100_000
CODES = 1 << 16
_MOST_LISTED = MOST_VALUES + RARE + 1


@dataclass
class Attribute:
    name: str
    # By value: its text, which is empty for the first two; its code; and its recent selections.
    values: list[str]
    codes: Keys
    traffic: Floats

    def indexes(self, codes: Codes | Ints) -> Ints:
        """A value that has lost its place counts as rare."""
        index_of = np.full(CODES, RARE, np.int16)
        index_of[self.codes] = np.arange(len(self.codes))
        return index_of.take(codes).astype(np.intp)

    def own_codes(self) -> dict[str, int]:
        return dict(zip(self.values[RARE + 1 :], self.codes[RARE + 1 :].tolist(), strict=True))


def attribute_names(settings: PlacementSettings) -> tuple[str, ...]:
    return (ZONE, *settings.context) if settings.zones else settings.context


@dataclass
class Vocabulary:
    attributes: list[Attribute] = field(default_factory=list)
    last_code: int = 0

    @property
    def names(self) -> list[str]:
        return [attribute.name for attribute in self.attributes]

    def follow(self, names: tuple[str, ...]) -> None:
        """Takes the attributes that the settings name now, in their order."""
        for name in names:
            if name not in self.names:
                codes = np.append(0, self._new_codes(1))
                self.attributes.append(Attribute(name, ["", ""], codes, np.zeros(2)))
        self.attributes = [self.attributes[self.names.index(name)] for name in names]

    def sort_codes(self, codes: Codes) -> tuple[Codes, Bools]:
        """Takes codes by event, in any order. Returns a line an attribute, 0 if it had none.

        Also tells which events have a code that has been given up.
        """
        owners = np.full(CODES, len(self.attributes), np.int8)
        for at, attribute in enumerate(self.attributes):
            owners[attribute.codes[RARE:]] = at
        lines = np.zeros((len(self.attributes) + 1, len(codes)), np.uint16)
        codes = codes[:, codes.any(axis=0)]
        lines[owners[codes], np.arange(len(codes))[:, None]] = codes
        return lines[:-1], ((owners[codes] == len(self.attributes)) & (codes != 0)).any(axis=1)

    def code_zones(self, zones: Codes, names: tuple[str, ...], rows: int) -> Codes:
        """The codes for these zones' numbers. Unlike other values, a new zone gets one at once."""
        attribute, zones = self.attributes[0], zones * (zones <= len(names))
        listed = attribute.own_codes()
        seen, counts = np.unique(zones[zones > 0], return_counts=True)
        sightings = {
            (ZONE, names[zone - 1]): count for zone, count in zip(seen, counts, strict=True)
        }
        self.admit(
            {each: count for each, count in sightings.items() if each[1] not in listed}, rows
        )
        # Their traffic is yet to be counted.
        attribute.traffic[RARE + 1 :] *= [value in listed for value in attribute.values[RARE + 1 :]]
        listed, codes = attribute.own_codes(), np.zeros(len(names) + 1, np.uint16)
        codes[seen] = [listed.get(name, attribute.codes[RARE]) for _, name in sightings]
        return codes.take(zones)

    def count_traffic(self, codes: Codes, selections: Floats) -> None:
        fading = np.exp(-selections.sum() / RECENT_SELECTIONS)
        for attribute, line in zip(self.attributes, codes, strict=True):
            seen = np.bincount(attribute.indexes(line), selections, len(attribute.codes))
            attribute.traffic = attribute.traffic * fading + seen

    def admit(self, new_values: Mapping[tuple[str, str], int], rows: int) -> None:
        """Lists the commonest values that there is room for."""
        sightings: dict[str, dict[str, int]] = {name: {} for name in self.names}
        for (name, value), count in new_values.items():
            if name in sightings:
                sightings[name][value] = count
        lines = MOST_CELLS // max(rows, 1)
        # Attributes with few values leave their room to the others.
        waiting = sorted(self.attributes, key=lambda a: len(a.values) + len(sightings[a.name]))
        for place, attribute in enumerate(waiting):
            room = min(lines // (len(waiting) - place), _MOST_LISTED)
            if sightings[attribute.name] or len(attribute.values) > room:
                self._admit(attribute, sightings[attribute.name], room)
            lines -= len(attribute.values)

    def is_full(self, attribute: Attribute, rows: int) -> bool:
        """Whether a new value would have to take the place of another."""
        lengths = [len(each.values) for each in self.attributes]
        is_longest = len(attribute.values) + 1 >= max(lengths)
        has_no_room = (sum(lengths) + 1) * rows > MOST_CELLS
        return len(attribute.values) >= _MOST_LISTED or (has_no_room and is_longest)

    def _admit(self, attribute: Attribute, sightings: dict[str, int], room: int) -> None:
        new, listed = sorted(sightings.keys() - set(attribute.values)), len(attribute.values)
        traffic = np.append(attribute.traffic, [sightings[value] for value in new])
        # One sighting never displaces a value, or user ids would use up the codes.
        claims = traffic + (np.arange(len(traffic)) < listed)
        claims[: RARE + 1] = np.inf
        chosen = np.sort(np.argsort(-claims, kind="stable")[: max(room, RARE + 1)])
        kept, admitted = chosen[chosen < listed], chosen[chosen >= listed]
        # These selections were counted as rare ones.
        traffic[RARE] = max(traffic[RARE] - traffic[admitted].sum(), 0.0)
        values = attribute.values + new
        attribute.codes = np.append(attribute.codes[kept], self._new_codes(len(admitted)))
        attribute.values, attribute.traffic = [values[at] for at in chosen], traffic[chosen]

    def _new_codes(self, count: int) -> Ints:
        """Codes go round, so that a late click is unlikely to find its code given to another."""
        if not count:
            return np.zeros(0, np.intp)
        taken = np.concatenate([[0], *(each.codes for each in self.attributes)])
        codes = (self.last_code + 1 + np.arange(count + len(taken))) % CODES
        codes = codes[~np.isin(codes, taken)][:count]
        self.last_code = int(codes[-1])
        return codes

"""A worker's copy of one placement, kept current by applying what changed."""

import time
from array import array

from adpick.choice.catalogue import Catalogue
from adpick.definitions import Ad, Delivery
from adpick.engine.decision_id import Sealer
from adpick.limits import ADS_PER_PLACEMENT
from adpick.store.records import DIGEST_MODULUS, Changes, Definition, Head, Summary, Total, Totals


def row_of(number: int) -> int:
    return number % ADS_PER_PLACEMENT


class Mirror:
    """It belongs to one epoch: a reset starts a new mirror."""

    def __init__(self, name: str, head: Head) -> None:
        self.name = name
        self.head = head
        self.sealer = Sealer(name, head)
        self.catalogue = Catalogue(head.settings)
        self.cursor = self.edition = self.memory_version = 0
        self.synced_at = 0.0
        # How many pages of changes to ask for at once, and the version that it is catching up with.
        self.pages, self._goal = 1, 0
        self._total = Total()
        # By row. The number is 0 where there is no ad.
        self._numbers, self._ad_versions, self._counts_versions = (array("q") for _ in range(3))
        self._digest = 0
        self._clock_offset_ms = 0.0

    @property
    def totals(self) -> Totals:
        return Totals(self._total.selections, self._total.successes, self._total.failures)

    def now_ms(self) -> int:
        """The time by Redis's clock, which is the one that expires decisions and starts ads."""
        return int(time.monotonic() * 1000 + self._clock_offset_ms)

    def has(self, number: int) -> bool:
        row = row_of(number)
        return row < len(self._numbers) and self._numbers[row] == number

    def ad(self, ad_id: str) -> Ad | None:
        row = self.catalogue.row_of.get(ad_id)
        return None if row is None else self.catalogue.ads[row]

    def summary(self) -> Summary:
        ads = len(self.catalogue.row_of)
        return Summary(self.name, self.head, ads, self.totals, self._total.amount)

    def apply(self, changes: Changes) -> None:
        catalogue = self.catalogue
        if changes.head:
            self.head, self.sealer = changes.head, Sealer(self.name, changes.head)
            catalogue.configure(changes.head.settings)
        for definition in changes.definitions:
            self._define(definition)
        for at, number in enumerate(changes.counted):
            row, record = self._claim(number), changes.counts[at]
            version, counts = record[0], record[1:]
            self._digest += version - self._counts_versions[row]
            self._counts_versions[row] = version
            catalogue.evidence.set_counts(row, counts)
        for number, (conversions, value, _) in changes.converted:
            catalogue.evidence.set_converted(self._claim(number), conversions, value)
        for number, caps in changes.caps:
            if self.has(number):
                delivery = Delivery(caps.used, caps.day, caps.used_on_day)
                catalogue.set_delivery(row_of(number), delivery)
        if changes.traffic is not None:
            catalogue.campaigns.pacer.set_traffic(changes.traffic, catalogue.day(changes.now_ms))
        for number, account in changes.accounts:
            catalogue.set_campaign_delivery(number, account.delivery())

        self._note_progress(changes)
        self.cursor, self._total = changes.cursor, changes.total
        self.edition, self.memory_version = changes.edition, changes.memory_version
        self.synced_at = time.monotonic()
        self._clock_offset_ms = changes.now_ms - self.synced_at * 1000

    def agrees_with(self, changes: Changes) -> bool:
        """False if Redis has lost writes that this mirror saw, as in a failover or a restore."""
        return (self._digest - changes.ads_digest - changes.total.digest) % DIGEST_MODULUS == 0

    def _note_progress(self, changes: Changes) -> None:
        """Doubles the pages if Redis is ahead again at the goal, to outrun any flood of writes."""
        if changes.complete:
            self.pages, self._goal = 1, 0
        elif not self._goal:
            self._goal = changes.version
        elif changes.cursor >= self._goal:
            self.pages, self._goal = 2 * self.pages, changes.version

    def _define(self, definition: Definition) -> None:
        number, version, ad = definition
        row = self._claim(number)
        if ad is None:
            self._clear(row)
            return
        self._digest += version - self._ad_versions[row]
        self._ad_versions[row] = version
        self.catalogue.put(row, ad)

    def _claim(self, number: int) -> int:
        """Returns the ad's row, cleared of any ad that had it before."""
        row = row_of(number)
        if (lacking := row + 1 - len(self._numbers)) > 0:
            for column in (self._numbers, self._ad_versions, self._counts_versions):
                column.extend([0] * lacking)
        if self._numbers[row] != number:
            if self._numbers[row]:
                self._clear(row)
            self._numbers[row] = number
        return row

    def _clear(self, row: int) -> None:
        self._digest -= self._ad_versions[row] + self._counts_versions[row]
        self._numbers[row] = self._ad_versions[row] = self._counts_versions[row] = 0
        self.catalogue.remove(row)

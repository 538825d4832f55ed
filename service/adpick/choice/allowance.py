"""Keeps a group of requests within caps, goals and budgets, before Redis has counted any."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from adpick.choice.catalogue import Catalogue


class Allowance:
    def __init__(self, catalogue: Catalogue, now_ms: int) -> None:
        self._catalogue, self._now_ms = catalogue, now_ms
        # The selections that are left, by row and by campaign id, for those that pages have had.
        self._ad_rooms: dict[int, float] = {}
        self._campaign_rooms: dict[str, float] = {}
        self._full: set[int] = set()
        # The ads that the next page must do without, since their campaign has no room for all.
        self._surplus: set[int] = set()
        # How often it has barred ads or moved `progress`. Pages drawn before that are out of date.
        self.changes = 0
        self._pacer = catalogue.campaigns.pacer
        self.progress = catalogue.progress(now_ms)
        # By the pacer's column, the selections that `progress` does not include.
        self._unpaced: defaultdict[int, int] = defaultdict(int)

    @property
    def barred(self) -> set[int]:
        return self._full | self._surplus

    def take(self, page: Sequence[int]) -> bool:
        """Takes the rows of a page's capped ads, all or none. False means: draw it again."""
        catalogue, campaigns = self._catalogue, self._catalogue.campaigns
        by_campaign: dict[str, list[int]] = {}
        for row in page:
            if its_id := catalogue.campaign_of(catalogue.ad(row)).id:
                by_campaign.setdefault(its_id, []).append(row)
        for its_id, rows in by_campaign.items():
            if len(rows) > (room := self._room_of(its_id)):
                self._surplus |= {*campaigns.rows_of(its_id)} - {*rows[: int(room)]}
                return False

        self._surplus.clear()
        full_ads = len(self._full)
        for row in page:
            if row not in self._ad_rooms:
                self._ad_rooms[row] = catalogue.room(row, self._now_ms)
            self._ad_rooms[row] -= 1
            if self._ad_rooms[row] <= 0:
                self._full.add(row)
        for its_id, rows in by_campaign.items():
            self._campaign_rooms[its_id] -= len(rows)
            if self._campaign_rooms[its_id] == 0:
                self._full.update(campaigns.rows_of(its_id))
            self._pace(campaigns.by_id[its_id].number, len(rows))
        self.changes += len(self._full) > full_ads
        return True

    def _pace(self, number: int, selections: int) -> None:
        column = self._pacer.lines.column_of[number]
        self._unpaced[column] += selections
        if self.progress and self._unpaced[column] >= self.progress.steps.item(column):
            taken = np.zeros(len(self.progress.steps))
            taken[list(self._unpaced)] = list(self._unpaced.values())
            self.progress = self.progress.after(taken)
            self._unpaced.clear()
            self.changes += 1

    def _room_of(self, its_id: str) -> float:
        if its_id not in self._campaign_rooms:
            campaigns, day = self._catalogue.campaigns, self._catalogue.day(self._now_ms)
            self._campaign_rooms[its_id] = campaigns.room(campaigns.by_id[its_id], day)
        return self._campaign_rooms[its_id]

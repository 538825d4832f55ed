"""Keeps a group of requests within caps, goals and budgets, before Redis has counted any."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from adpick.choice.catalogue import Catalogue


class Allowance:
    def __init__(self, catalogue: Catalogue, now_ms: int) -> None:
        self._catalogue, self._now_ms = catalogue, now_ms
        # The selections taken so far, by row and by campaign id.
        self._of_ads, self._of_campaigns = Counter[int](), Counter[str]()
        self._full: set[int] = set()
        # The ads that the next page must do without, since their campaign has no room for all.
        self._surplus: set[int] = set()
        # How often it has barred ads or moved `progress`. Pages drawn before that are out of date.
        self.changes = 0
        self._pacer = catalogue.campaigns.pacer
        self.progress = catalogue.progress(now_ms)
        # By the pacer's column, the selections that `progress` does not include.
        self._unpaced = Counter[int]()

    @property
    def barred(self) -> set[int]:
        return self._full | self._surplus

    def take(self, page: Sequence[int]) -> bool:
        """Takes the rows of a page's capped ads, all or none. False means: draw it again."""
        catalogue = self._catalogue
        by_campaign: dict[str, list[int]] = {}
        for row in page:
            if its_id := catalogue.campaign_of(catalogue.ad(row)).id:
                by_campaign.setdefault(its_id, []).append(row)
        rooms = {its_id: self._room_of(its_id) for its_id in by_campaign}
        for its_id, rows in by_campaign.items():
            if len(rows) > rooms[its_id]:
                self._surplus |= {*catalogue.campaigns.rows_of(its_id)} - {
                    *rows[: int(rooms[its_id])]
                }
                return False

        self._surplus.clear()
        full_ads = len(self._full)
        for row in page:
            self._of_ads[row] += 1
            if self._of_ads[row] >= catalogue.room(row, self._now_ms):
                self._full.add(row)
        for its_id, rows in by_campaign.items():
            self._of_campaigns[its_id] += len(rows)
            if len(rows) == rooms[its_id]:
                self._full.update(catalogue.campaigns.rows_of(its_id))
            self._pace(catalogue.campaigns.by_id[its_id].number, len(rows))
        self.changes += len(self._full) > full_ads
        return True

    def _pace(self, number: int, selections: int) -> None:
        column = self._pacer.lines.column_of[number]
        self._unpaced[column] += selections
        if self.progress and self._unpaced[column] >= self.progress.steps[column]:
            taken = np.zeros(len(self.progress.steps))
            taken[list(self._unpaced)] = list(self._unpaced.values())
            self.progress = self.progress.after(taken)
            self._unpaced.clear()
            self.changes += 1

    def _room_of(self, its_id: str) -> float:
        campaigns, day = self._catalogue.campaigns, self._catalogue.day(self._now_ms)
        return campaigns.room(campaigns.by_id[its_id], day) - self._of_campaigns[its_id]

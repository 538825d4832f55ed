"""A placement in memory, for the tests of the stages of a decision."""

from collections import Counter

import numpy as np

from adpick.bandit.models import model_class
from adpick.choice.catalogue import Catalogue
from adpick.choice.chooser import Chooser
from adpick.choice.decision import Query
from adpick.choice.pages import write_pages
from adpick.definitions import Ad, PlacementSettings

NOW = 1_800_000_000_000


class Stage:
    def __init__(self, seed=1, **settings):
        self.catalogue = Catalogue(PlacementSettings(**settings))
        self.model = model_class(self.catalogue.settings)(self.catalogue.settings)
        self.chooser = Chooser(np.random.default_rng(seed))

    def add(self, id, clicks=0, shown=0, **terms):
        row = len(self.catalogue.ads)
        self.catalogue.put(row, Ad(row + 1, id, **terms))
        self.catalogue.evidence.set_counts(row, (shown, clicks, 0, 1, 0))
        return self

    def choose(self, queries, now=NOW, degraded=False):
        choices = self.chooser.choose(self.catalogue, self.model, queries, now, degraded=degraded)
        return write_pages(self.catalogue, choices, now)

    def pages(self, requests, now=NOW, degraded=False, **query):
        return self.choose([Query(**query)] * requests, now, degraded)

    def page(self, **query):
        return self.pages(1, **query)[0]

    def shown(self, requests, **query):
        return Counter(ad for page in self.pages(requests, **query) for ad in page.ads)

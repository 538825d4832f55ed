"""Compare-and-set: an edit goes ahead only while fields have the values that its caller saw."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from adpick.engine.mirror import Mirror
from adpick.errors import Conflict, NotFound

Fields = Mapping[str, Any]


class Values(NamedTuple):
    """Some settings, and some fields of ads and campaigns, by id."""

    settings: Fields
    ads: Mapping[str, Fields]
    campaigns: Mapping[str, Fields]


def check_expected(mirror: Mirror | None, expected: Values, wanted: Values) -> None:
    if mirror is None:
        raise NotFound("there is no such placement")
    settings = mirror.head.settings
    campaigns = {campaign.id: campaign for campaign in settings.campaigns}
    _compare("placement", settings, expected.settings, wanted.settings)
    for its_id, fields in expected.ads.items():
        _compare(f"ad {its_id!r}", mirror.ad(its_id), fields, wanted.ads.get(its_id, {}))
    for its_id, fields in expected.campaigns.items():
        changes = wanted.campaigns.get(its_id, {})
        _compare(f"campaign {its_id!r}", campaigns.get(its_id), fields, changes)


def _compare(what: str, stored: object, expected: Fields, wanted: Fields) -> None:
    if stored is None:
        raise NotFound(f"the placement has no {what}")
    for name, value in expected.items():
        # The wanted value passes too, so that an edit can be sent again after a lost reply.
        if getattr(stored, name, value) not in (value, wanted.get(name, value)):
            raise Conflict(f"the {what} has had its {name} changed meanwhile")

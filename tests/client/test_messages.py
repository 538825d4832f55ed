"""The client installs alone, so it names the service's fields again. They must agree."""

import pytest

from adpick.api.schemas import ads, campaigns, replies, requests, updates
from adpick.choice.decision import Reason
from adpick.store.sums import MEASURES
from adpick_client import messages, report_replies


@pytest.mark.parametrize(
    ("known", "accepted", "other"),
    [
        (messages.AdChanges, ads.AdUpdate, set()),
        (messages.PlacementSettings, updates.PlacementValues, {"ads", "campaigns"}),
        (messages.Campaign, campaigns.CampaignUpdate, set()),
    ],
)
def test_the_client_can_send_every_field(known, accepted, other):
    assert known.__annotations__.keys() == accepted.model_fields.keys() - other


def test_the_client_can_send_every_field_of_a_selection():
    known, accepted = messages.SelectRequest, requests.SelectRequest
    assert known.__annotations__.keys() == accepted.__annotations__.keys()


@pytest.mark.parametrize(
    ("known", "sent"),
    [
        (messages.AdStatistics, replies.AdStatistics),
        (messages.CampaignStatistics, campaigns.CampaignReply),
        (messages.PlacementSummary, replies.PlacementReply),
        (report_replies.Lift, replies.LiftReply),
    ],
)
def test_the_client_knows_every_field_of_a_reply(known, sent):
    assert known.__annotations__.keys() == sent.__annotations__.keys()


def test_the_replies_describe_every_measure():
    assert [*report_replies.ReportRow.__annotations__] == [
        "date",
        "ad",
        "zone",
        "campaign",
        *MEASURES,
    ]
    assert report_replies.GroupTotals.__annotations__.keys() == {*MEASURES} - {"successes"}


def test_the_replies_describe_every_reason():
    assert messages.Reason == Reason

import pytest

from adpick.choice.decision import Decision
from adpick.definitions import PlacementSettings
from adpick.engine.decision_id import Sealer, parse
from adpick.errors import Invalid
from adpick.store.records import Head

HEAD = Head("a1b2c3d4e5f6", b"secret", 0, "a1b2c3d4e5f6", "1", {}, PlacementSettings(), ())
DECISION = Decision(100_000, 1_800_000_000_000, 20_833, 0, (), "draw", 0, 0.0)


@pytest.mark.parametrize("name", ["home", "homes", "homely"])
def test_an_id_that_lost_or_gained_a_letter_names_no_other_placement(name):
    sealer = Sealer(name, HEAD)
    for at in range(2_000):
        issued = sealer.issue(DECISION, 1, at)
        assert sealer.verify(parse(issued)).decision == DECISION
        for mangled in (issued[:-1], issued + "A", issued + "AA"):
            with pytest.raises(Invalid):
                parse(mangled)


def test_an_id_whose_checksum_starts_from_zero_counts():
    issued = (
        "IKGywwAAAAAAAAABAABob21lXdL1uAC5g16wVUuVpwxh4l8Ph71OS8hTp_Hq9_8jmPHopoxuwiY-hweEyRS_rFX-"
    )
    assert Sealer("home", HEAD).verify(parse(issued)).decision == DECISION

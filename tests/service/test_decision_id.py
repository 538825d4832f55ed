import base64
import binascii
import re
from contextlib import suppress

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from adpick import limits
from adpick.choice.decision import Decision
from adpick.definitions import PlacementSettings
from adpick.engine.decision_id import Sealer, parse
from adpick.errors import Invalid
from adpick.store.records import Head
from adpick.store.writes import Ticket

HEAD = Head("a1b2c3d4e5f6", b"secret", 0, "a1b2c3d4e5f6", "1", {}, PlacementSettings())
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


def as_bytes(issued):
    return base64.urlsafe_b64decode(issued + "==")


def with_checksum(body, start):
    raw = body + binascii.crc_hqx(body, start).to_bytes(2)
    return base64.urlsafe_b64encode(raw).decode().rstrip("=")


@settings(derandomize=True, database=None, deadline=None)
@given(
    name=st.from_regex(limits.PLACEMENT_NAME, fullmatch=True),
    codes=st.lists(st.integers(0, 65_535), max_size=limits.ATTRIBUTES),
    block=st.integers(0, 2**128 - 1),
    at=st.integers(0, 4_095),
)
@example(name="9" + "-" * 63, codes=[65_535] * limits.ATTRIBUTES, block=2**128 - 1, at=4_095)
def test_any_id_fits_and_says_what_was_decided(name, codes, block, at):
    decision = Decision(2**50, 2**43, 99_999, 19, tuple(codes), "min_share", 50_000, 0.1 + 0.2)
    issued = Sealer(name, HEAD).issue(decision, block, at)
    assert re.fullmatch(r"[A-Za-z0-9_-]{1,200}", issued)
    claim = parse(issued)
    assert claim.placement == name
    assert Sealer(name, HEAD).verify(claim) == Ticket(decision, 2**43 + 86_400_000, block, at)


def test_every_bit_of_the_block_and_the_index_gives_another_key_stream():
    sealer = Sealer("home", HEAD)
    places = [(0, 0), *((1 << bit, 0) for bit in range(128)), *((0, 1 << bit) for bit in range(12))]
    assert len({parse(sealer.issue(DECISION, *place)).sealed[:16] for place in places}) == 141


def test_a_worker_names_its_blocks_with_128_random_bits(redis_server, start_service, connect):
    home = connect(start_service("--redis-url", redis_server.url).url)
    home.put(ads=["a"])
    home.select()
    with redis_server.client() as redis:
        (key,) = redis.keys("*:block:*")
    assert int(key.rpartition(b":")[2], 16).bit_length() > 96


def test_no_altered_byte_counts_even_with_its_checksum_mended():
    sealer = Sealer("home", HEAD)
    body = as_bytes(sealer.issue(DECISION, 1, 7))[:-2]
    for at in range(len(body)):
        for bit in range(8):
            altered = bytearray(body)
            altered[at] ^= 1 << bit
            with suppress(Invalid):
                assert sealer.verify(parse(with_checksum(bytes(altered), len(body)))) is None


def test_an_id_of_format_2_counts_with_its_own_checksum_only():
    issued = (
        "IKGywwAAAAAAAAABAABob21lXdL1uAC5g16wVUuVpwxh4l8Ph71OS8hTp_Hq9_8jmPHopoxuwiY-hweEyRS_rFX-"
    )
    body = as_bytes(issued)[:-2]
    ticket = Sealer("home", HEAD).verify(parse(with_checksum(body, len(body))))
    assert (ticket.decision, ticket.block, ticket.at) == (DECISION, 1, 0)
    with pytest.raises(Invalid):
        parse(with_checksum(body, 0))

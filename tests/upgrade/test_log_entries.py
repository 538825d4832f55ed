"""Entries of the decision log as format 3 stores them. Every later version must read them alike."""

from base64 import b64decode

from adpick.reporting.log_events import events_of

SHARED = "lKwwMTIzNDU2Nzg5YWLEIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4fzgABUYCRpmRldmljZQ=="
SELECTION = (
    "lgDEEIAAAAAAAAAAAAAAAAAAAAUHzwAAAaMYXFAAzVFhkZiRmAGlYm9vdHOnaG9sZG91dMs/2ZmZmZmZmgOkYWNtZcDL"
    "P/AAAAAAAACRAJGlcGhvbmXNw1ABo3RvcMKRpWJvb3Rz"
)
REWARD = (
    "lgGmcmV3YXJkzwAAAaMYXFXcxFAxAAcBI0WAAAAAAAAAAAAAAAAAAAAFFc4p6mMUBYZwnFRJCiqZcB8JBgHeG0O8X1jg"
    "ATELaygH0eQFFqBlv5QD83U0iLB6G2DAMja5i1OepqN0b3DA"
)
BOTH = {
    "decision_id": "MQAHASNFgAAAAAAAAAAAAAAAAAAABRXOKepjFAWGcJxUSQoqmXAfCQYB3htDvF9Y4AExC2soB9Hk"
    "BRagZb-UA_N1NIiwehtgwDI2uYtTnqZhLg",
    "ad": "boots",
    "date": "2027-01-15",
    "zone": "top",
    "campaign": "acme",
}


def read(body, note):
    (event,) = events_of("home", b64decode(SHARED), b64decode(body), note)
    return event


def test_a_held_selection():
    assert read(SELECTION, b"held") == BOTH | {
        "type": "selection",
        "time": "2027-01-15T08:00:00.000Z",
        "selections": 1,
        "revenue": 0,
        "slot": 1,
        "context": {"device": "phone"},
        "price": 0.4,
        "cpm": None,
        "reason": "holdout",
        "degraded": True,
        "probability": 1,
        "candidates": ["boots"],
    }


def test_a_reward():
    assert read(REWARD, b"boots\t20833\tacme\t[0,1,1,0.40000000000000002,0]") == BOTH | {
        "type": "reward",
        "time": "2027-01-15T08:00:01.500Z",
        "selections": 0,
        "revenue": 0.4,
        "successes": 1,
        "reward": 1,
    }

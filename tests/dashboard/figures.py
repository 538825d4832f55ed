"""Gives a placement figures, and reads them off its page."""

import random
import re

import pytest

from tests.caller import accepted

MARKUP = "<img src=x onerror=alert(1)>"
PHONE = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True}


def earn(placement, ad, successes, failures, value=1):
    values = [value] * successes + [0] * failures
    placement.batch([{"placement": placement.name, "ad": ad, "reward": v} for v in values])


def numbers(locator):
    """Each number in the element's text, to within the rounding that it was written with."""
    found = []
    for whole, decimals, percent in re.findall(
        r"(-?[\d,]*\d)(?:\.(\d+))?(%?)", " ".join(locator.all_inner_texts())
    ):
        unit = 0.01 if percent else 1
        value = float(f"{whole.replace(',', '')}.{decimals}") * unit
        found.append(pytest.approx(value, abs=0.501 * unit * 10 ** -len(decimals)))
    return found


def update(page):
    """As on coming back to the tab, since a busy machine makes the page rest for long."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def ids(page):
    return page.locator("#ads tbody .id")


def row_of(page, ad):
    return page.locator("#ads tbody tr").filter(has=page.get_by_text(ad, exact=True))


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def get(placement, part, **params):
    return accepted(placement.http.get(f"{placement.path}/{part}", params=params))


def play(placement, batches, request, rate):
    """`request` makes a selection's body, and `rate` takes that, an ad and its slot."""
    rng = random.Random(17)
    for _ in range(batches):
        bodies = [{"placement": placement.name, **request(rng)} for _ in range(500)]
        reply = accepted(placement.http.post("/select/batch", json={"selections": bodies}))
        placement.batch(
            [
                {"decision_id": shown["decision_id"], "reward": 1}
                for body, result in zip(bodies, reply["results"], strict=True)
                for slot, shown in enumerate(result.get("slots", [result]))
                if rng.random() < rate(body, shown["ad"], slot)
            ]
        )


def complaint(page):
    return page.get_by_role("dialog").get_by_role("alert")

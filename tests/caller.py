"""Calls one placement over HTTP, with nothing between a test and the wire."""

from urllib.parse import quote


def accepted(response):
    assert response.is_success, f"{response.status_code} {response.text}"
    return response.json() if response.content else None


class Caller:
    """Methods named `try_…` return the response; the others require success and return JSON."""

    def __init__(self, http, name):
        self.http, self.name, self.path = http, name, f"/placements/{name}"

    def ad_path(self, ad):
        return f"{self.path}/ads/{quote(ad, safe='')}"

    def try_put(self, **body):
        return self.http.put(self.path, json=body)

    def put(self, **body):
        return accepted(self.try_put(**body))

    def try_put_ad(self, ad, **body):
        return self.http.put(self.ad_path(ad), json=body)

    def put_ad(self, ad, **body):
        return accepted(self.try_put_ad(ad, **body))

    def delete_ad(self, ad):
        accepted(self.http.delete(self.ad_path(ad)))

    def reset(self):
        accepted(self.http.post(f"{self.path}/reset"))

    def delete(self):
        accepted(self.http.delete(self.path))

    def get(self, **params):
        return accepted(self.http.get(self.path, params=params))

    def ads(self):
        return {ad["id"]: ad for ad in self.get()["ads"]}

    def counts(self):
        """For each ad: successes, failures and unanswered selections."""
        counts = {}
        for name, ad in self.ads().items():
            counts[name] = ad["successes"], ad["failures"], ad["unanswered"]
            assert ad["selections"] == sum(counts[name])
        return counts

    def campaigns(self):
        listed = accepted(self.http.get(f"{self.path}/campaigns"))["campaigns"]
        return {campaign["id"]: campaign for campaign in listed}

    def report(self, **params):
        return accepted(self.http.get(f"{self.path}/report", params=params))["rows"]

    def try_select(self, **body):
        return self.http.post("/select", json={"placement": self.name, **body})

    def select(self, **body):
        return accepted(self.try_select(**body))

    def select_batch(self, *bodies):
        selections = [{"placement": self.name} | body for body in bodies]
        return accepted(self.http.post("/select/batch", json={"selections": selections}))["results"]

    def decide(self, ad):
        """Selects `ad` and returns the decision id."""
        return self.select(ads=[ad])["decision_id"]

    def try_reward(self, decision_id, reward):
        return self.http.post("/reward", json={"decision_id": decision_id, "reward": reward})

    def reward(self, decision_id, reward):
        return accepted(self.try_reward(decision_id, reward))["status"]

    def try_withdraw(self, decision_id):
        return self.http.post("/reward", json={"decision_id": decision_id, "shown": False})

    def withdraw(self, decision_id):
        return accepted(self.try_withdraw(decision_id))["status"]

    def try_void(self, decision_id):
        return self.http.post("/reward", json={"decision_id": decision_id, "void": True})

    def void(self, decision_id):
        return accepted(self.try_void(decision_id))["status"]

    def try_convert(self, decision_id, conversion, **body):
        body |= {"decision_id": decision_id, "conversion": conversion}
        return self.http.post("/reward", json=body)

    def convert(self, decision_id, conversion, **body):
        return accepted(self.try_convert(decision_id, conversion, **body))["status"]

    def try_reward_ad(self, ad, reward):
        return self.http.post("/reward", json={"placement": self.name, "ad": ad, "reward": reward})

    def reward_ad(self, ad, reward):
        return accepted(self.try_reward_ad(ad, reward))["status"]

    def batch(self, rewards):
        results = accepted(self.http.post("/reward/batch", json={"rewards": rewards}))["results"]
        return [result["status"] for result in results]

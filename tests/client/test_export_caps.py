"""What caps have used travels with `export --with-counts`."""

import pytest
from click.testing import CliRunner

from adpick.cli import main
from harness.stored_days import zone_at_noon
from tests.caller import Caller


@pytest.mark.parametrize("reward_model", ["bernoulli", "gaussian"])
def test_an_exhausted_cap_stays_exhausted(home, service, tmp_path, reward_model):
    def copy_of(name, *options):
        runner, file = CliRunner(env={"ADPICK_URL": service.url}), tmp_path / "export.json"
        file.write_text(runner.invoke(main, ["export", home.name, *options]).stdout)
        for _ in range(2):
            result = runner.invoke(main, ["import", str(file), "--placement", name])
            assert result.exit_code == 0, result.output
        return Caller(home.http, name)

    ads = [{"id": "a", "max_selections": 3}, {"id": "b", "max_daily_selections": 3}]
    ads.append({"id": "c", "max_selections": 5, "max_daily_selections": 9})
    home.put(ads=ads, timezone=zone_at_noon(), reward_model=reward_model)
    for ad in "abc" * 3:
        home.decide(ad)
    assert copy_of(f"{home.name}-plain").ads()["a"]["delivered"] == 0

    # These add up to more than 1, which only a's exhausted cap allows.
    home.put(ads=[{"id": "a", "min_share": 0.6}, {"id": "c", "min_share": 0.6}])
    copy = copy_of(f"{home.name}-2", "--with-counts")
    assert [each.get("ad") for each in copy.select_batch(*[{}] * 3)] == ["c", "c", None]

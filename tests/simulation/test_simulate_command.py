"""`adpick simulate`, and the scenario files it reads."""

import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from adpick.cli import main
from adpick.simulation.policies import POLICIES
from adpick.simulation.reader import MAX_FILE_BYTES, load
from adpick.simulation.scenario import Dip, Scenario

MANUAL = Path(__file__).parents[2] / "docs" / "simulate.md"
SMALL = b"rates = [0.02, 0.3]\nrounds = 1000\nbatch = 100\n"


@pytest.fixture
def simulate(tmp_path):
    def invoke(content, *options):
        path = tmp_path / "scenario.toml"
        path.write_bytes(content)
        return CliRunner().invoke(main, ["simulate", str(path), "--jobs", "1", *options])

    return invoke


def test_json_has_a_regret_for_each_run_of_the_policy_named(simulate):
    regrets = json.loads(simulate(SMALL, "--json", "--policy", "uniform", "--runs", "3").stdout)
    assert regrets["regret"] == pytest.approx([140] * 3, rel=0.1)


def test_json_defaults_to_thompson_and_follows_the_seed(simulate):
    default = simulate(SMALL, "--json").stdout
    assert default == simulate(SMALL, "--json", "--policy", "thompson").stdout
    assert default != simulate(SMALL, "--json", "--seed", "1").stdout


def test_the_table_and_the_plot_cover_all_policies(simulate, tmp_path):
    result = simulate(SMALL, "--runs", "1", "--plot", str(tmp_path / "regret.png"))
    assert [line.split()[0] for line in result.stdout.splitlines()[3:]] == list(POLICIES)
    assert (tmp_path / "regret.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("name", "cause"), [("missing/regret.png", "does not exist"), ("regret.txt", "must end in")]
)
def test_a_bad_plot_path_is_refused_before_the_runs(simulate, tmp_path, name, cause):
    result = simulate(SMALL, "--plot", str(tmp_path / name))
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


def test_every_key_is_read_from_a_file_saved_on_windows(tmp_path):
    path = tmp_path / "scenario.toml"
    path.write_bytes(
        b"\xef\xbb\xbfads = 5\r\nbeta = [4, 400]\r\nrounds = 1e6\r\nlifetime = 1_000\r\n"
        b"shuffle_every = 20\r\nclick_delay = 30\r\ndip = {every = 9, length = 3, factor = 0.5}\r\n"
    )
    assert load(str(path)) == Scenario(
        ads=5,
        beta=(4, 400),
        rounds=1_000_000,
        lifetime=1000,
        shuffle_every=20,
        click_delay=30,
        dip=Dip(every=9, length=3, factor=0.5),
    )


@pytest.mark.parametrize("example", re.findall(r"```toml\n(.*?)```", MANUAL.read_text(), re.S))
def test_the_manuals_examples_run(simulate, example):
    shortened = re.sub(r"(?m)^rounds = .*", "rounds = 600", example)
    result = simulate(shortened.encode(), "--runs", "1")
    regrets = [float(line.split()[1].replace(",", "")) for line in result.stdout.splitlines()[3:]]
    assert len(regrets) == len(POLICIES) and min(regrets) >= 0 and max(regrets) > 0


BAD_FILES = {
    "rounds is missing": b"",
    "either rates, or both ads and beta": b"rounds = 5\nads = 3",
    "not both": SMALL + b"ads = 3",
    "rates is empty": b"rounds = 5\nrates = []",
    "rates item 2: Input should be less than or equal to 1": b"rounds = 5\nrates = [0.1, 2.4]",
    "rates item 1: Input should be a finite number": b"rounds = 5\nrates = [nan]",
    "rates: Input should be a list": b"rounds = 5\nrates = 0.1",
    "rounds: expected a number": b"rounds = true\nrates = [0.1]",
    "less than or equal to 1000000000": b"rounds = 1e10\nrates = [0.1]",
    "unknown key round ": b"round = 5\nrates = [0.1]",
    "lifetime needs ads and beta": SMALL + b"lifetime = 50",
    "lifetime must be at least ads": b"rounds = 5\nads = 9\nbeta = [1, 1]\nlifetime = 2",
    "dip: length must be less": SMALL + b"dip = {every = 5, length = 5, factor = 0.5}",
    "bids needs one item for each of rates": SMALL + b"bids = [1]",
    "priors item 1: clicks must not exceed": SMALL + b"priors = [{impressions = 1, clicks = 2}]",
    "either priors or history": SMALL + b"priors = []\nhistory = 5",
    "launch needs ads and beta": SMALL + b"launch = {ads = 3}",
    "slots is empty": SMALL + b"slots = []",
    "context: Input should be a table": SMALL + b'context = ["device"]',
    "(the keys are values, level, affinity, eligible, factors)": SMALL + b"context.a = {value = 3}",
    "must name two attributes": SMALL + b'pairs = [{of = ["a", "b"], affinity = 1}]',
    "is over 10,000,000": b"rounds = 5\nads = 11\nbeta = [1, 1]\ncontext.a = {values = 1e6}",
    "line 1": b"rates = [2%]",
    "not valid TOML": b"rates = " + b"[" * 5000,
    "not UTF-8": SMALL.decode().encode("utf-16"),
    "over the limit of 4 MiB": b"#" * (MAX_FILE_BYTES + 1),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_refused_with_its_cause(simulate, cause):
    result = simulate(BAD_FILES[cause])
    assert (result.exit_code, result.stdout) == (1, "")
    assert cause in result.stderr


@pytest.mark.parametrize(("name", "cause"), [("catalog", "catalogue"), (".", "cannot read")])
def test_a_name_that_is_no_scenario_is_refused(name, cause):
    result = CliRunner().invoke(main, ["simulate", name])
    assert result.exit_code == 1
    assert cause in result.stderr

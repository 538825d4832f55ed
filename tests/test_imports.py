"""Imports run one way, as the layout in docs/architecture.md says."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# From the top down. A package may import itself and those after it.
LAYERS = [
    *("tests", "benchmarks", "harness"),
    *("adpick.cli", "adpick.serving", "adpick.transfer", "adpick.api", "adpick.reporting"),
    *("adpick.engine", "adpick.store", "adpick.simulation", "adpick.choice", "adpick.bandit"),
    # The modules that every folder shares, such as `definitions` and `limits`.
    "adpick",
    *("adpick_replay", "adpick_tables", "adpick_client"),
]


def layer_of(module):
    found = (layer for layer in LAYERS if f"{module}.".startswith(f"{layer}."))
    return next(found, None)


def imported_by(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "a relative import would escape this check"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.fixture(scope="module")
def imports():
    """Each module of ours, with the layers that it imports."""
    found = {}
    for top in ("service", "clients", "benchmarks", "harness"):
        base = ROOT / top if top in ("service", "clients") else ROOT
        for path in (ROOT / top).rglob("*.py"):
            module = ".".join(path.relative_to(base).with_suffix("").parts)
            if layer_of(module) and module != "adpick.__main__":
                found[module] = set(map(layer_of, imported_by(path.read_bytes()))) - {None}
    assert set(map(layer_of, found)) == set(LAYERS) - {"tests"}
    return found


def test_no_import_runs_upward(imports):
    upward = [
        (module, layer)
        for module, layers in imports.items()
        for layer in layers
        if LAYERS.index(layer) < LAYERS.index(layer_of(module))
    ]
    assert upward == []


def test_only_the_commands_use_the_replay(imports):
    users = {layer_of(module) for module, layers in imports.items() if "adpick_replay" in layers}
    assert users == {"adpick.cli", "adpick_replay"}


def test_every_folder_of_the_service_has_a_layer():
    packages = (ROOT / "service" / "adpick").glob("*/__init__.py")
    assert {f"adpick.{path.parent.name}" for path in packages} <= set(LAYERS)

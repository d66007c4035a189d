"""The commands that the docs' figures come from take too long to run here, but they must start."""

import importlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
COMMANDS = [
    ".".join(file.relative_to(ROOT).with_suffix("").parts)
    for file in sorted((ROOT / "benchmarks").rglob("*.py"))
    if "def main(" in file.read_text("utf-8")
]


@pytest.mark.parametrize("name", COMMANDS)
def test_it_can_be_imported(name):
    assert callable(importlib.import_module(name).main)

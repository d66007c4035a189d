import sys

import pytest

pytest.register_assert_rewrite("tests.release.samples")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))  # running a user's file adds its folder

import gc
import logging
import os
import subprocess
import sys

import pytest

gc.set_threshold(20_000)  # as the f3 command does
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
logging.getLogger("f3_envs.runtime.codecache").disabled = True  # any test may be the first to compile


@pytest.fixture(autouse=True, scope="module")
def _unburdened_by_earlier_modules():
    """Each run searches all unfrozen objects for wrappers, and each worker imports every registered game."""
    import gymnasium  # with NumPy, so after the thread counts are set

    gc.collect()
    gc.freeze()
    before = set(gymnasium.registry)
    yield
    for env_id in gymnasium.registry.keys() - before:
        if env_id.startswith("User/"):
            del gymnasium.registry[env_id]


@pytest.fixture
def f3(monkeypatch, capsys):
    """Run the f3 command in this process, and give its exit code, stdout and stderr."""
    from f3_agents.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["f3", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_:
            main()
        out, err = capsys.readouterr()
        return subprocess.CompletedProcess(arguments, exit_.value.code or 0, out, err)

    return run

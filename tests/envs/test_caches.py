"""Any trouble with a cache is a miss."""

import os
import subprocess
import sys

import pytest

CODE = "from f3_envs.runtime.streams import mix; print(mix(1), sum(mix.stats.cache_hits.values()))"


def run(cache, **variables):
    environment = {**os.environ, "F3_CACHE_DIR": str(cache), **variables}
    done = subprocess.run([sys.executable, "-c", CODE], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    value, hits = done.stdout.split()
    assert value == "3119036373970289394"
    return int(hits)


def flip_a_bit(file):
    raw = bytearray(file.read_bytes())
    raw[len(raw) // 2] ^= 1
    file.write_bytes(raw)


@pytest.mark.parametrize("damage", [lambda file: file.write_bytes(b""), flip_a_bit])
def test_damaged_code_is_compiled_again_and_then_cached(tmp_path, damage):
    assert run(tmp_path) == 0
    (file,) = tmp_path.rglob("*.nbc")
    damage(file)
    assert [run(tmp_path), run(tmp_path)] == [0, 1]


def test_code_that_cannot_be_written_is_kept_in_memory(tmp_path):
    run(tmp_path)
    (file,) = tmp_path.rglob("*.nbc")
    file.unlink(), file.mkdir()
    assert run(tmp_path) == 0
    assert list(file.parent.iterdir()) == [file]


def test_unlike_processors_share_a_folder_and_no_code(tmp_path):
    assert [run(tmp_path), run(tmp_path, NUMBA_CPU_NAME="generic"), run(tmp_path)] == [0, 0, 1]

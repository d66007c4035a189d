"""Any trouble with a cache is a miss."""

import os
import subprocess
import sys

import numpy as np
import pytest

from f3_envs.game import Level
from f3_envs.worlds import store

NOTICE = "F3 Suite is compiling, which takes some seconds. Later runs skip this.\n"
CODE = "from f3_envs.runtime.streams import mix; print(mix(1), sum(mix.stats.cache_hits.values()))"


def run(cache, **variables):
    environment = {**os.environ, "F3_CACHE_DIR": str(cache), **variables}
    done = subprocess.run([sys.executable, "-c", CODE], env=environment, capture_output=True, text=True)
    assert done.returncode == 0
    value, hits = done.stdout.split()
    assert done.stderr == ("" if int(hits) else NOTICE)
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


def test_the_world_cache_stays_under_its_cap_and_goes_on_working(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MAX_BYTES", 100_000)
    cache, rng, kept = store.WorldStore(tmp_path), np.random.default_rng(0), 0
    for number in range(100):
        content = rng.bytes(5_000)
        cache.write(str(number), content)
        kept += cache.read(str(number)) == content
        assert sum(file.stat().st_size for file in tmp_path.iterdir()) <= 100_000
    assert kept > 85


def test_worlds_that_are_read_ahead_are_the_ones_that_were_stored(tmp_path):
    levels = {
        f"{kind}/{number}": Level(np.array([number, len(kind)], np.uint8), "d" * 32, "easy", (number,))
        for kind in ("easy/train", "easy/test")
        for number in range(100)
    }
    writer, reader = store.WorldStore(tmp_path), store.WorldStore(tmp_path)
    for name, level in levels.items():
        writer.put(name, level)
    for name, level in levels.items():
        assert reader.get(name, "easy").data.tolist() == level.data.tolist()
    assert reader.get("easy/train/100", "easy") is None

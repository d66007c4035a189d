import gc
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from f3_envs import F3Error, WorldPlan, rhae
from f3_envs.registry import GAMES, load_game
from f3_envs.worlds.generation import build
from f3_envs.worlds.names import compress
from f3_envs.worlds.plans import PRESETS, load_plan
from f3_envs.worlds.sets import WorldSet
from f3_envs.worlds.store import WorldStore

ICE = load_game("IceSlide")


def write_levels(path, names, **encoding):
    path.write_text("\n\n".join(ICE.format(w.level) for w in WorldSet(ICE, names)), **encoding)
    return path


def test_a_huge_range_is_built_lazily():
    worlds = WorldSet(ICE, ["classic-2", f"hard/train/5..{2**31 - 1}"])
    assert len(worlds) == 2**31 - 4
    assert (worlds[-1].name, worlds[1].name) == (f"hard/train/{2**31 - 1}", "hard/train/5")
    assert (worlds.find("hard/train/9"), worlds.find("hard/train/4")) == (5, None)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("classic-4", "Unknown IceSlide world"),
        ("district-01", "Unknown IceSlide world"),
        ("expert/test/0", "Unknown IceSlide tier"),
        ("easy/valid/0", "Did you mean 'validation'"),
        ("easy/train/9..3", "backwards"),
        (f"easy/train/{2**31}", "must be below"),
        ("easy/train/-1", "Unknown IceSlide world"),
        ("file:missing.txt", "Cannot read"),
        (3, "named by a string"),
    ],
)
def test_unknown_worlds_are_refused(name, message):
    with pytest.raises(F3Error, match=message):
        WorldSet(ICE, name)


def test_novel_worlds_are_only_for_the_test():
    with pytest.raises(F3Error, match="only test worlds"):
        WorldSet(load_game("SkylineRun"), "novel/train/0")


def test_names_compress_into_ranges():
    names = ["easy/train/2", "classic-1", "easy/train/0..1", "easy/train/4", "hard/train/5", "easy/train/1"]
    assert compress(names) == ["classic-1", "easy/train/0..2", "easy/train/4", "hard/train/5"]


@pytest.mark.parametrize("env_id", GAMES)
def test_presets_share_one_test_set(env_id):
    game = load_game(env_id)
    plans = {name: load_plan(game, name) for name in PRESETS}
    scarce = plans.pop("scarce")
    assert scarce.train == ("easy/train/0..99", "medium/train/0..99")
    assert scarce.test == ("easy/test/0..99", "medium/test/0..99")
    assert {plan.test for plan in plans.values()} == {tuple(f"{tier}/test/0..99" for tier in game.tiers)}
    assert [len(plan.worlds(game, "train")) for plan in plans.values()][:2] == [1, 10]
    assert len(plans["procedural"].worlds(game, "validation")) >= 30


def test_overlapping_names_are_refused():
    with pytest.raises(F3Error, match=r"train and test worlds overlap: both have easy/train/5\.\.9"):
        WorldPlan("easy/train/0..9", test="easy/train/5..20")
    with pytest.raises(F3Error, match="overlap: both have classic-1"):
        WorldPlan("classic-1", ["classic-2", "classic-1"])


@pytest.mark.parametrize("name", ["classic-1", "easy/train/3"])
def test_a_copy_of_a_training_world_in_a_file_is_refused(tmp_path, name):
    copy = write_levels(tmp_path / "copy.txt", name)
    with pytest.raises(F3Error, match=f"{name} and file:.*copy.txt#0 are the same world"):
        load_plan(ICE, WorldPlan(["classic-1", "easy/train/0..9"], test=copy))


def test_a_saved_plan_outlives_its_level_files(tmp_path):
    levels = write_levels(tmp_path / "mine.txt", "hard/train/0..1", encoding="utf-16", newline="\r\n")
    (tmp_path / "plan.toml").write_bytes(
        b'\xef\xbb\xbftrain = "mine.txt#1"\r\nvalidation = ["classic-1"]\r\n'
    )
    saved = json.dumps(load_plan(ICE, tmp_path / "plan.toml").to_dict())
    levels.unlink()
    (world,) = load_plan(ICE, WorldPlan(**json.loads(saved))).worlds(ICE, "train")
    assert world.digest == WorldSet(ICE, "hard/train/1")[0].digest


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('trian = "classic-1"', "Did you mean 'train'"),
        ("train = classic", "not valid TOML"),
        ("", "at least one"),
    ],
)
def test_a_wrong_plan_file_is_refused(tmp_path, text, message):
    (tmp_path / "plan.toml").write_text(text)
    with pytest.raises(F3Error, match=f"plan.toml.*{message}"):
        load_plan(ICE, tmp_path / "plan.toml")


def test_the_world_cache_returns_whole_worlds_or_nothing(tmp_path):
    level, store = build(ICE, "easy", "train", 0), WorldStore(tmp_path)
    store.put("w", level)
    back = WorldStore(tmp_path).get("w", "easy")
    assert (back.digest, back.solution) == (level.digest, level.solution)
    assert np.array_equal(back.data, level.data)
    store._execute("UPDATE entries SET content = x'0100'")
    assert store.get("w", "easy") is None
    (tmp_path / "bad").mkdir()
    (tmp_path / "bad" / "worlds.sqlite").write_text("not a database" * 100)
    damaged = WorldStore(tmp_path / "bad")
    assert damaged.get("w", "easy") is None
    damaged.put("w", level)
    assert damaged.get("w", "easy").digest == level.digest


@pytest.mark.filterwarnings("error")
def test_the_world_cache_closes_quietly_whichever_thread_used_it(tmp_path):
    store = WorldStore(tmp_path)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(store.write, "w", b"kept").result()
        assert store.read("w") == b"kept"
        del store
        gc.collect()


def test_kernels_compile_without_a_writable_cache(tmp_path):
    (tmp_path / "file").touch()
    code = "from f3_envs.runtime.streams import mix; print(mix(1), mix.stats.cache_path)"
    environment = {**os.environ, "F3_CACHE_DIR": str(tmp_path / "file" / "cache")}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert done.stdout.split() == [str(0x5692161D100B05E5 >> 1), "None"]


def test_rhae_reproduces_the_published_figures():
    references = [(5, 7, 9), (5, 7, 8), (3, 4, 5), (2, 3, 4), (5, 6, 7)]
    actions = [(5, 7, 11), (6, 9, 10), (3, 4, 5), (2, 3, 4), (5, 6, 7)]
    weighted = [rhae(r, a, [1, 2, 3]) for r, a in zip(references, actions, strict=True)]
    assert [round(100 * score, 2) for score in (*weighted[:2], np.mean(weighted))] == [83.47, 63.74, 89.44]
    # The exact figure is 90.7254, which the paper gives as 90.72.
    assert 100 * rhae(sum(references, ()), sum(actions, ())) == pytest.approx(90.7254, abs=1e-4)
    assert rhae([4, 4], [None, 2]) == 0.5


@pytest.mark.parametrize("arguments", [([], []), ([1], [1, 2]), ([None], [1]), ([1], [0]), ([1], [1], [0])])
def test_rhae_refuses_nonsense(arguments):
    with pytest.raises(F3Error):
        rhae(*arguments)

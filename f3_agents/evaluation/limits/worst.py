"""The worst episodes of a search, with their GIFs and the commands that replay them."""

import collections
import contextlib
import functools
import math
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from f3_agents.evaluation.limits.trials import Failed, Parameter, Trials, Values
from f3_agents.evaluation.loop import replay
from f3_agents.evaluation.player import Player, look_at_env
from f3_agents.storage.episodes import Episode
from f3_agents.storage.limits import GIFS, Point, Replay
from f3_agents.storage.tests import STICKY
from f3_envs import pictures
from f3_envs.errors import F3Error, blame
from f3_envs.outside.making import PICTURES
from f3_envs.processes import Worker
from f3_envs.registry import GameSource, load_game
from f3_envs.worlds.sets import WorldSet

FRAMES, FRAME_RATE, FRAME_SIZE = 60, 15, 320  # a GIF shows the end of an episode
DRAWING_SECONDS = 300
OFTEN = 0.3  # a failure rate


def _gif(env: GameSource, options: dict[str, Any], episode: Episode) -> bytes:
    game = load_game(env)
    every = math.ceil(game.render_fps / FRAME_RATE)
    drawn, frames = range(episode.steps, 0, -every)[:FRAMES], []
    for step, (slots, _) in enumerate(replay(WorldSet(game, ()), episode, options)):
        if step in drawn:
            frame = pictures.enlarged(slots.engine.render(slots.levels[0], slots.states[0]), FRAME_SIZE)
            frame.thumbnail((FRAME_SIZE, FRAME_SIZE), Image.Resampling.BOX)
            frames.append(frame)
    return pictures.gif(frames, game.render_fps / every)


def drawn_gifs(player: Player, source: GameSource, worst: Sequence[Failed]) -> tuple[dict[str, bytes], str]:
    """The GIFs, or why there are none. Another process draws, since OpenGL without a screen can end its process."""
    if not worst:
        return {}, ""
    modes = look_at_env(player.game, player.env_args, lambda env: env.metadata.get("render_modes", ()))
    if modes is not None and PICTURES not in modes:
        return {}, f"{player.game.name} has no render mode {PICTURES!r}."
    gifs = {}
    try:
        with blame("Drawing"), contextlib.closing(Worker(Path(os.devnull))) as worker:
            for name, (_, test, episode) in zip(GIFS, worst, strict=False):
                worker.submit(_gif, source, test.env_args, episode)
                if not worker.wait(DRAWING_SECONDS):
                    raise F3Error(f"Drawing one episode took more than {DRAWING_SECONDS} seconds.")
                gifs[name] = worker.result()
    except F3Error as error:
        fix = " Without a screen, MuJoCo needs MUJOCO_GL=egl or MUJOCO_GL=osmesa."
        return {}, str(error) + fix * ("mujoco" in sys.modules)
    return gifs, ""


def worst_episodes(trials: Trials, parameters: Sequence[Parameter], first: Point | None) -> Iterator[Failed]:
    """The worst episode of the `first` setting, and then of the nearest that often failed in each other direction.

    Each is played again alone, as its command will play it, since a network rounds otherwise in a batch.
    """
    spans, kinds = {own.name: own.high - own.low for own in parameters}, collections.defaultdict(list)
    rate = functools.cache(lambda items: trials.total(dict(items)).rate)

    def place(failed: Failed) -> tuple[bool, bool, float, float]:
        distance = max((abs(v - trials.nominal[k]) / spans[k] for k, v in failed.values.items()), default=0)
        is_first, is_rare = (
            first and first.values == failed.values,
            rate(tuple(failed.values.items())) < OFTEN,
        )
        return not is_first, is_rare, distance, failed.episode.total_reward

    for failed in sorted(trials.failed, key=place):
        sides = tuple((name, value > trials.nominal[name]) for name, value in failed.values.items())
        kinds["together" if len(sides) > 1 else sides or failed.episode.seed].append(failed)
    for own in kinds.values():
        for values, test, episode in own[:5]:
            again = trials.player.play(test.replace(worlds=[episode.world]), record=True)
            if trials.rule.failed(again, trials.player.time_limit(test.env_args)).all():
                yield Failed(values, test, next(iter(again)))
                break


def replay_of(failed: Failed, nominal: Values, run: Sequence[str], gif: str | None) -> Replay:
    """`f3 watch` needs an env that draws, and `f3 eval` only prints the outcome."""
    values, test, episode = failed
    command = ["watch" if gif else "eval", *run, "--worlds", episode.world]
    command += ["--seed", str(episode.seed)] if gif else ["--seed", str(test.seed), "--episodes", "1"]
    for name, value in (nominal | values).items():
        command += ["--sticky", str(value)] if name == STICKY else ["--env-arg", f"{name}={value}"]
    return Replay(
        values=values, steps=episode.steps, total_reward=episode.total_reward, command=command, gif=gif
    )

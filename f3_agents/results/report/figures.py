"""A report's plot of the gaps, and its replays."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import gymnasium
import matplotlib
import numpy as np
from matplotlib.figure import Figure

from f3_agents.results.groups import SeedGroup, by_env
from f3_agents.results.report.document import Picture
from f3_agents.results.report.leaderboard import gaps, held_out_name, plain_metric, ranked
from f3_agents.results.report.plots import LOOK, fit, picture
from f3_agents.storage.folder import env_folder
from f3_envs import pictures
from f3_envs.registry import GAMES, load_game, short_name
from f3_envs.worlds.names import FILE_PREFIX

_REPLAY_RATE = 10  # pictures a second, at most


@matplotlib.rc_context(LOOK)
def gap_figures(groups: Sequence[SeedGroup]) -> list[Picture]:
    found = []
    for env, listed in by_env(groups).items():
        pairs = {}
        for group in listed:
            both = [
                (train, unseen) for train, _, unseen in gaps(group).values() if None not in (train, unseen)
            ]
            if both:
                pairs[f"{group.label}, {group.plan}"] = [fmean(pair[k] or 0 for pair in both) for k in (0, 1)]
        if not pairs:
            continue
        figure = Figure((5.6, 1.1 + 0.24 * len(pairs)), layout="constrained")
        axes, places, (train, unseen) = figure.subplots(), range(len(pairs)), np.array(list(pairs.values())).T
        axes.hlines(places, train, unseen, color="#bbbbbb", zorder=1)
        axes.scatter(train, places, 46, facecolors="white", edgecolors="#c2571a", label="training worlds")
        axes.scatter(unseen, places, 20, color="#1f6fb2", label=f"{held_out_name(listed)} worlds")
        axes.set_yticks(places, list(pairs))
        axes.set(
            ylim=(len(pairs) - 0.5, -0.5),
            title=short_name(env),
            xlabel="return" if plain_metric(listed[0]) == "return" else "completed",
        )
        fit(axes, "x", plain_metric(listed[0]))
        figure.legend(loc="outside lower center", ncols=2, frameon=False)
        caption = (
            f"{short_name(env)}: means over the tiers that each plan trains on. A long line is memorisation."
        )
        found.append(picture(figure, f"gap-{env_folder(env)}", caption))
    return found


def _replay(group: SeedGroup, number: int) -> Picture | None:
    run = group.runs[0]
    played = run.scores.table(run.main) if run.scores and run.main in run.scores.tests else ()
    saved = [episode for episode in played if episode.actions and not episode.world.startswith(FILE_PREFIX)]
    if not saved or group.env not in GAMES:
        return None
    game = load_game(group.env)
    replay = next((r for r in saved if r.tier == game.usual_tier), saved[0])
    options: dict[str, Any] = run.options
    options |= {"full_action_space": True} if "full_action_space" in game.interface else {}
    with gymnasium.make(group.env, worlds=replay.world, render_mode="rgb_array", **options) as env:
        env.reset(seed=replay.seed)
        frames: list[np.ndarray] = [np.asarray(env.render())]
        every, actions = (
            math.ceil(game.render_fps / _REPLAY_RATE),
            (replay.actions or ())[: game.time_limit * 2 // 5],
        )
        for step, action in enumerate(actions, 1):
            env.step(action)
            frames += [np.asarray(env.render())] if step % every == 0 or step == len(actions) else []
        speed = env.metadata["render_fps"] / every
    outcome = f"completed in {replay.steps} actions" if replay.completed else "not completed"
    caption = (
        f"{group.label}, {group.plan}, seed {run.seed}, on {short_name(group.env)} {replay.world}: {outcome}."
    )
    content = pictures.gif((pictures.enlarged(frame, 256) for frame in frames), speed)
    return Picture(f"replay-{env_folder(group.env)}-{number}.gif", caption, content)


def replays(groups: Sequence[SeedGroup]) -> list[Picture]:
    """For each game, the leading agent of its best plan and of its worst."""
    found: list[Picture] = []
    for listed in by_env(groups).values():
        leaders = list({group.plan: group for group in reversed(ranked(listed))}.values())
        chosen = ranked(leaders)
        for number, group in enumerate(dict.fromkeys(chosen[:1] + chosen[-1:]), 1):
            found += filter(None, [_replay(group, number)])
    return found

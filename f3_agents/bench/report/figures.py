"""A report's plots and replays."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

import gymnasium
import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from f3_agents.bench.entries import Entry
from f3_agents.bench.jobs import env_folder
from f3_agents.bench.report.document import Picture
from f3_agents.bench.report.leaderboard import by_env, gaps, ranked
from f3_agents.bench.report.plots import LOOK, Style, picture
from f3_agents.contract.evaluation.options import judging_options
from f3_envs import pictures
from f3_envs.registry import GAMES, load_game, short_name
from f3_envs.worlds.names import FILE_PREFIX

_REPLAY_RATE = 10  # pictures a second, at most


@matplotlib.rc_context(LOOK)
def gap_figures(entries: Sequence[Entry]) -> list[Picture]:
    found = []
    for env, listed in by_env(entries).items():
        pairs = {}
        for entry in listed:
            both = [
                (train, unseen) for train, _, unseen in gaps(entry).values() if None not in (train, unseen)
            ]
            if both:
                pairs[f"{entry.label}, {entry.plan}"] = [fmean(pair[k] or 0 for pair in both) for k in (0, 1)]
        if not pairs:
            continue
        figure = Figure((5.6, 1.1 + 0.24 * len(pairs)), layout="constrained")
        axes, places, (train, unseen) = figure.subplots(), range(len(pairs)), np.array(list(pairs.values())).T
        axes.hlines(places, train, unseen, color="#bbbbbb", zorder=1)
        axes.scatter(train, places, 46, facecolors="white", edgecolors="#c2571a", label="training worlds")
        axes.scatter(unseen, places, 20, color="#1f6fb2", label="unseen worlds")
        axes.set_yticks(places, list(pairs))
        axes.set(xlim=(-0.03, 1.03), ylim=(len(pairs) - 0.5, -0.5), title=short_name(env), xlabel="completed")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        figure.legend(loc="outside lower center", ncols=2, frameon=False)
        caption = (
            f"{short_name(env)}: means over the tiers that each plan trains on. A long line is memorisation."
        )
        found.append(picture(figure, f"gap-{env_folder(env)}", caption))
    return found


@matplotlib.rc_context(LOOK)
def curve_figures(entries: Sequence[Entry], styles: Mapping[str, Style]) -> list[Picture]:
    found = []
    for env, listed in by_env(entries).items():
        for number, plan in enumerate(dict.fromkeys(entry.plan for entry in listed), 1):
            shown = [entry for entry in listed if entry.plan == plan]
            figure = Figure((5.6, 3.3), layout="constrained")
            axes, lines = figure.subplots(), []
            last = max(run.result.steps_used for entry in shown for run in entry.runs)
            for entry in shown:
                curves = [
                    np.array([(r["steps"], r["clean_completion"]) for r in run.result.curve])
                    for run in entry.runs
                ]
                steps = np.unique(np.concatenate([curve[:, 0] for curve in curves]))
                if entry.is_baseline:  # a level to beat, drawn across the whole plot
                    steps = np.array([0, last])
                    curves = [np.array([(0, run.result.validation.clean.completion)]) for run in entry.runs]
                values = np.array([np.interp(steps, *curve.T) for curve in curves])
                colour, marker, dashes = styles[entry.label]
                lines += axes.plot(
                    steps,
                    values.mean(0),
                    color=colour,
                    linestyle=":" if entry.is_baseline else dashes,
                    marker=marker,
                    markersize=4,
                    markevery=[-1],
                )
                axes.fill_between(steps, values.min(0), values.max(0), color=colour, alpha=0.12, linewidth=0)
            kind = shown[0].runs[0].result.validation.label
            axes.set(ylim=(-0.03, 1.03), title=f"{short_name(env)}, {plan}", xlabel="training steps")
            axes.set_ylabel(f"completed ({kind})")
            axes.locator_params("x", nbins=5)
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            axes.yaxis.set_major_formatter(PercentFormatter(1))
            figure.legend(lines, [entry.label for entry in shown], loc="outside right center", frameon=False)
            caption = f"{short_name(env)}, {plan}: each candidate's clean pass. The band spans the seeds, "
            caption += "and a mark shows where training ended."
            found.append(picture(figure, f"curve-{env_folder(env)}-{number}", caption))
    return found


def _replay(entry: Entry, number: int) -> Picture | None:
    run = entry.runs[0]
    saved = [r for r in (run.scores.replays if run.scores else []) if not r.world.startswith(FILE_PREFIX)]
    if not saved or entry.env not in GAMES:
        return None
    game = load_game(entry.env)
    replay = next((r for r in saved if r.tier == game.usual_tier), saved[0])
    options = judging_options(run.result.env_args)
    options |= {"full_action_space": True} if "full_action_space" in game.interface else {}
    with gymnasium.make(entry.env, worlds=replay.world, render_mode="rgb_array", **options) as env:
        env.reset(seed=replay.seed)
        frames: list[np.ndarray] = [np.asarray(env.render())]
        every, actions = math.ceil(game.render_fps / _REPLAY_RATE), replay.actions[: game.time_limit * 2 // 5]
        for step, action in enumerate(actions, 1):
            env.step(action)
            frames += [np.asarray(env.render())] if step % every == 0 or step == len(actions) else []
        speed = env.metadata["render_fps"] / every
    outcome = f"completed in {len(replay.actions)} actions" if replay.completed else "not completed"
    caption = (
        f"{entry.label}, {entry.plan}, seed {run.seed}, on {short_name(entry.env)} {replay.world}: {outcome}."
    )
    content = pictures.gif((pictures.enlarged(frame, 256) for frame in frames), speed)
    return Picture(f"replay-{env_folder(entry.env)}-{number}.gif", caption, content)


def replays(entries: Sequence[Entry]) -> list[Picture]:
    """For each game, the leading agent of its best plan and of its worst."""
    found: list[Picture] = []
    for listed in by_env(entries).values():
        leaders = list({entry.plan: entry for entry in reversed(ranked(listed))}.values())
        chosen = ranked(leaders)
        for number, entry in enumerate(dict.fromkeys(chosen[:1] + chosen[-1:]), 1):
            found += filter(None, [_replay(entry, number)])
    return found

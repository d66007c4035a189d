"""A report's answers for the user's agents: whether each learned the game, how it plays, and why it fails.

A report never imports a user's game, so only ours have replays and causes of failure.
"""

import collections
import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any

import gymnasium
import numpy as np

from f3_agents.results.failures import (
    ACTIONS,
    CAUSES,
    Failures,
    diagnose,
    has_solver,
    legend_of,
    scores_by_group,
)
from f3_agents.results.groups import SeedGroup, in_order
from f3_agents.results.report.document import Picture, Section, Table, percent, with_interval
from f3_agents.results.report.plots import gap_figure, picture
from f3_agents.results.runs import HELD_OUT, SavedRun
from f3_agents.results.stats.units import counted
from f3_agents.results.verdicts import memorisation
from f3_agents.storage.episodes import Episode, Episodes
from f3_agents.storage.scores import load_scores
from f3_agents.storage.tests import TRAINED
from f3_envs import pictures
from f3_envs.errors import F3Error
from f3_envs.registry import GAMES, load_game, short_name
from f3_envs.worlds.names import FILE_PREFIX
from f3_envs.worlds.sets import WorldSet

MOST_ANSWERS, MOST_REPLAYED = 12, 2
_REPLAY_RATE = 10  # pictures a second, at most
MOST_WORLDS, MOST_PICTURES = 100, 4  # for one agent, and for the section
_DIAGNOSIS = (
    f"The solver judged one episode on each of up to {MOST_WORLDS} held-out worlds, spread over all tiers, with the "
    "seeds taking turns. An agent goes in circles if it comes no nearer to a win in the last quarter of an episode. "
    "A necessary action brings a win nearer, and a fatal action makes a win impossible without a restart. In the "
    "shares of actions, each episode weighs the same. The scores count all held-out episodes of all seeds."
)


def _typical(run: SavedRun, name: str, tier: str) -> Episode | None:
    """The first episode that had the more usual outcome."""
    if not (run.scores and name in run.rows):
        return None
    worlds = run.rows[name].episodes["world"].tolist()
    played = run.scores.table(name).where("tier", [tier]).where("world", worlds)
    kept = [episode for episode in played if episode.actions and not episode.world.startswith(FILE_PREFIX)]
    return min(kept, key=lambda own: own.completed != (played["completed"].mean() >= 0.5), default=None)


def _gif(run: SavedRun, episode: Episode) -> bytes:
    game = load_game(run.result.env)
    options: dict[str, Any] = run.options
    if "full_action_space" in game.interface:
        options["full_action_space"] = True
    every = math.ceil(game.render_fps / _REPLAY_RATE)
    actions = (episode.actions or ())[: game.time_limit * 2 // 5]
    with gymnasium.make(run.result.env, worlds=episode.world, render_mode="rgb_array", **options) as env:
        env.reset(seed=episode.seed)
        frames = [np.asarray(env.render())]
        for step, action in enumerate(actions, 1):
            env.step(action)
            frames += [np.asarray(env.render())] if step % every == 0 or step == len(actions) else []
    legend = legend_of(WorldSet(game, episode.world), episode.world, options)
    images = (pictures.with_legend(pictures.enlarged(frame, 256), legend) for frame in frames)
    return pictures.gif(images, game.render_fps / every)


def _replays(group: SeedGroup, number: int) -> Iterator[Picture]:
    run, profile, count = group.runs[0], group.profile, group.profile.levels_trained
    tiers = in_order(profile.trained_tiers or profile.tiers(profile.main))
    who = f"{group.label}, trained on {counted(count, 'level')}," if count else group.label
    for name, place in ((TRAINED, "a training world"), (run.main, "an unseen world")):
        if group.env in GAMES and tiers and (episode := _typical(run, name, tiers[len(tiers) // 2])):
            end = f"completes it in {episode.steps} actions" if episode.completed else "does not complete it"
            caption = f"{who} plays {place} ({episode.world}), and {end}."
            yield Picture(f"replay-{number}-{name}.gif", caption, _gif(run, episode))


def answer(groups: Sequence[SeedGroup]) -> Section:
    shown = [group.profile for group in groups[:MOST_ANSWERS]]
    findings = list(map(memorisation, shown))
    if rest := len(groups) - len(shown):
        findings.append(
            f"The tables below have {rest} more results. --agents chooses the agents that are named here."
        )
    caption = "The grey bar is the gap. The thin line is the 95% interval of the score on unseen worlds."
    found = [picture(figure, "gap", caption)] if (figure := gap_figure(shown)) else []
    for number, group in enumerate(groups[:MOST_REPLAYED], 1):
        found += _replays(group, number)
    return Section("answer", "The answer", "", findings=findings, pictures=found, folded=False)


def _recorded(group: SeedGroup, names: Sequence[str]) -> Iterator[Episode]:
    """One episode on each world. A loaded run holds few of its actions, so its scores are read again."""
    for turn, run in enumerate(group.runs):
        is_archived = run.file.parent != run.folder  # an archive keeps few actions
        if not is_archived and (scores := load_scores(run.folder)):
            played = scores.table(run.main).where("world", names[turn :: len(group.runs)])
            yield from {episode.world: episode for episode in played}.values()


def _failures(group: SeedGroup) -> Failures:
    first, tables = group.runs[0], group.scores(HELD_OUT)
    names = Episodes.joined(tables).distinct("world")
    texts = collections.ChainMap(*(run.tests[run.main].levels for run in group.runs))
    worlds, count = WorldSet(load_game(group.env), names, texts), min(len(names), MOST_WORLDS)
    options = first.options | first.tests[first.main].env_args | {"full_action_space": True}
    episodes = _recorded(group, [names[k * len(names) // count] for k in range(count)])
    scores = scores_by_group(worlds, [run.lineage for run in group.runs], tables)
    with contextlib.suppress(F3Error):  # without every episode's actions, the counts would mislead
        return Failures(worlds, options, diagnose(worlds, options, episodes), scores)
    return Failures(worlds, options, [], scores)


def failures(groups: Sequence[SeedGroup]) -> Section:
    ours = [group for group in groups[:MOST_ANSWERS] if group.profile.main and group.env in GAMES]
    ours = [group for group in ours if has_solver(load_game(group.env))]
    causes, actions, tables, boards, lacking = [], [], [], list[Picture](), []
    for group in ours:
        found, key = _failures(group), [group.label, short_name(group.env), group.plan]
        who = "{} on {}, with the plan {}".format(*key)
        if found.diagnoses:
            causes.append([*key, *map(str, found.causes.values())])
            actions.append([*key, *map(percent, found.shares.values())])
        else:
            lacking.append(who)
        room = min(max(MOST_PICTURES // len(ours), 1), MOST_PICTURES - len(boards))
        for image, words in found.fatal_pictures(room):
            boards.append(Picture(f"fatal-{len(boards) + 1}.png", f"{who}. {words}", pictures.png(image)))
        rows = [[by, name, str(count), with_interval(score)] for by, name, count, score in found.scores]
        header = ["By", "Group", "Worlds", "RHAE\n95% interval"]
        tables += [Table(f"Scores of {who}", header, rows, len(ours) > 1, keys=2)] * bool(rows)
    keys = ["Agent", "Game", "Plan"]
    summary = [
        Table("How episodes ended", [*keys, *CAUSES.values()], causes, keys=3),
        Table("Shares of actions", [*keys, *ACTIONS.values()], actions, keys=3),
    ]
    text = _DIAGNOSIS * bool(causes)
    if lacking:
        text += f" The stored actions do not give the causes for {'; '.join(lacking)}. `f3 audit` finds them."
    return Section("failures", "Why it fails", text.strip(), summary * bool(causes) + tables, boards)

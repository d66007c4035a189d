"""What a report opens with: whether each agent learned the game or memorised the levels."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import gymnasium
import numpy as np

from f3_agents.results.failures import legend_of
from f3_agents.results.groups import SeedGroup, in_order
from f3_agents.results.profiles import Profile, counted
from f3_agents.results.report.document import Picture, Section
from f3_agents.results.report.plots import gap_figure, picture
from f3_agents.results.runs import SavedRun
from f3_agents.results.verdicts import memorisation
from f3_agents.storage.episodes import Episode
from f3_agents.storage.tests import TRAINED
from f3_envs import pictures
from f3_envs.registry import GAMES, load_game
from f3_envs.worlds.names import FILE_PREFIX
from f3_envs.worlds.sets import WorldSet

MOST_ANSWERS, MOST_REPLAYED = 12, 2
_REPLAY_RATE = 10  # pictures a second, at most


def _typical(run: SavedRun, name: str, tier: str) -> Episode | None:
    """The first episode that had the more usual outcome."""
    if not (run.scores and name in run.rows):
        return None
    played = (
        run.scores.table(name).where("tier", [tier]).where("world", run.rows[name].episodes["world"].tolist())
    )
    kept = [episode for episode in played if episode.actions and not episode.world.startswith(FILE_PREFIX)]
    return next(
        (e for e in kept if e.completed == (played["completed"].mean() >= 0.5)), next(iter(kept), None)
    )


def _gif(run: SavedRun, episode: Episode) -> bytes:
    game = load_game(run.result.env)
    options: dict[str, Any] = run.options | (
        {"full_action_space": True} if "full_action_space" in game.interface else {}
    )
    with gymnasium.make(run.result.env, worlds=episode.world, render_mode="rgb_array", **options) as env:
        env.reset(seed=episode.seed)
        frames = [np.asarray(env.render())]
        every, actions = (
            math.ceil(game.render_fps / _REPLAY_RATE),
            (episode.actions or ())[: game.time_limit * 2 // 5],
        )
        for step, action in enumerate(actions, 1):
            env.step(action)
            frames += [np.asarray(env.render())] if step % every == 0 or step == len(actions) else []
    legend = legend_of(WorldSet(game, episode.world), episode.world, options)
    images = (pictures.with_legend(pictures.enlarged(frame, 256), legend) for frame in frames)
    return pictures.gif(images, game.render_fps / every)


def _replays(group: SeedGroup, profile: Profile, number: int) -> Iterator[Picture]:
    """A report never imports a user's game, so only ours have replays."""
    run, tiers = group.runs[0], in_order(profile.trained_tiers or profile.tiers(profile.main))
    who = (
        f"{profile.label}, trained on {counted(profile.levels_trained, 'level')},"
        if profile.levels_trained
        else profile.label
    )
    for name, place in ((TRAINED, "a training world"), (run.main, "an unseen world")):
        if group.env in GAMES and tiers and (episode := _typical(run, name, tiers[len(tiers) // 2])):
            outcome = (
                f"completes it in {episode.steps} actions" if episode.completed else "does not complete it"
            )
            caption = f"{who} plays {place} ({episode.world}), and {outcome}."
            yield Picture(f"replay-{number}-{name}.gif", caption, _gif(run, episode))


def answer(agents: Sequence[tuple[SeedGroup, Profile]]) -> Section:
    shown = agents[:MOST_ANSWERS]
    findings = [memorisation(profile) for _, profile in shown]
    if rest := len(agents) - len(shown):
        findings.append(
            f"The tables below have the other {rest} rows. --agents chooses whose answers are given here."
        )
    figure = gap_figure([profile for _, profile in shown])
    caption = "A long bar is memorisation. The thin line is the 95% interval of the score on unseen worlds."
    replays = [own for number, pair in enumerate(shown[:MOST_REPLAYED], 1) for own in _replays(*pair, number)]
    found = [picture(figure, "gap", caption)] if figure else []
    return Section("answer", "The answer", "", findings=findings, pictures=found + replays, folded=False)

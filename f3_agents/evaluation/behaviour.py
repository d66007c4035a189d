"""Telling games apart by how they play: from another of the same name and source, or under a shift."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from gymnasium.utils.env_checker import data_equivalence

from f3_agents.evaluation.loop import replay
from f3_agents.storage.episodes import Episode
from f3_envs.game import Game
from f3_envs.registry import GAMES, env_id_of
from f3_envs.runtime.actions import random_action
from f3_envs.runtime.slots import Slots
from f3_envs.worlds.names import Span
from f3_envs.worlds.sets import WorldSet

WORLDS, ACTIONS = 4, 25


def _sums(game: Game) -> list[float]:
    """Sums, and no digest, so that another machine's rounding is no difference."""
    last, rng = min(WORLDS, game.world_count("train") or WORLDS) - 1, np.random.default_rng(0)
    worlds = WorldSet(game, str(Span(game.training_tiers[0], "train", 0, last)))
    with contextlib.closing(Slots(worlds, WORLDS)) as slots:
        for slot in range(WORLDS):
            slots.seed(slot, slot)
        slots.start(slots.all, [slots.lookup(min(slot, last)) for slot in range(WORLDS)])
        sums, playing, obs = np.zeros((2, WORLDS)), slots.all, slots.observe()
        space: Any = slots.engine.action_space
        masked = False
        weights = rng.normal(size=obs[0].size)
        for _ in range(ACTIONS):
            sums[0] += np.nan_to_num(obs.reshape(WORLDS, -1), posinf=0, neginf=0) @ weights
            if game.discrete_actions:
                allowed = slots.action_masks()
                masked |= not game.compiled and not allowed.all()
                actions = ((1 + rng.random(allowed.shape)) * allowed).argmax(1)
            else:
                masks = None if isinstance(space, Box) else slots.action_masks()
                actions = np.array(
                    [random_action(space, rng, None if masks is None else masks[k]) for k in range(WORLDS)]
                )
            sums[1] += slots.step(playing, actions)
            playing = slots.running().nonzero()[0]
            slots.observe(playing, out=obs)
    return [float(f"{value:.7g}") for value in sums.flat] + [1.0] * masked


def behaviour_of(game: Game) -> list[float] | None:
    """Of the same few random actions. None for our games, whose ids say it all, and for one that does not repeat."""
    if env_id_of(game) in GAMES:
        return None
    first = _sums(game)
    return first if first == _sums(game) else None


def go_alike(worlds: WorldSet, episodes: Iterable[Episode], *options: Mapping[str, Any]) -> bool:
    """Whether these episodes' actions give the same observations, rewards and ends under two sets of options."""

    def seen(episode: Episode, own: Mapping[str, Any]) -> Iterator[Any]:
        for slots, reward in replay(worlds, episode, own):
            yield slots.observe(), reward, slots.running(), slots.report()["completed"]

    return all(
        data_equivalence(ours, theirs, exact=True)
        for episode in episodes
        for ours, theirs in zip(*(seen(episode, own) for own in options), strict=True)
    )

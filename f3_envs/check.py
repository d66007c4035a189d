"""`check_game`: try a user's game against what the suite relies on, in seconds."""

import contextlib
import re
import warnings
from collections.abc import Iterable

import numpy as np

from f3_envs.errors import F3Error, blame
from f3_envs.game import Game, Unsolved
from f3_envs.registry import GameSource, load_game
from f3_envs.runtime.actions import random_action
from f3_envs.runtime.slots import Slots
from f3_envs.worlds.generation import build
from f3_envs.worlds.names import Span
from f3_envs.worlds.sets import World, WorldSet

RANDOM_ACTIONS = 200  # on each world, at most


def _require(holds: object, game: Game, fault: str) -> None:
    if not holds:
        raise F3Error(f"{game.name} fails the check: {fault}")


def _play(game: Game, world: World, actions: Iterable[int], slot: int) -> tuple[list[object], bool]:
    """All that one episode shows, and whether it was completed. A slot after the first must play the same."""
    seen: list[object] = []
    with contextlib.closing(Slots(WorldSet(game, ()), slot + 1)) as slots:
        chosen, reward = slots.all[slot:], 0.0
        slots.place(slot, 0, world)
        slots.engine.reset(slots.levels, slots.states, chosen, np.zeros(1, np.int64))
        for step, action in enumerate([None, *actions]):
            if action is not None:
                reward = slots.step(chosen, slots.checked_actions([action] * slots.count, chosen))[slot]
            obs, info = slots.observe(chosen)[slot], slots.report()
            where = f"on {world.name} after {step} actions"
            misfit = slots.engine.misfit(slot, obs)
            _require(not misfit, game, f"{where}, the observation {misfit}.")
            _require(
                np.isfinite(reward) and 0 <= info["progress"][slot] <= 1,
                game,
                f"{where}, the reward is {reward} and progress is {info['progress'][slot]}. A reward must be finite, "
                "and progress from 0 to 1: a grid level needs a goal or a tally to start from.",
            )
            seen.append((obs.tobytes(), reward))
            if not slots.running()[slot]:
                break
        return seen, bool(info["completed"][slot])


def _check_play(game: Game, world: World, seed: int) -> None:
    with contextlib.closing(game.engine()) as engine:
        rng = np.random.default_rng(seed)
        actions = [random_action(engine.action_space, rng) for _ in range(RANDOM_ACTIONS)]
    _require(
        _play(game, world, actions, 0) == _play(game, world, actions, 1),
        game,
        f"play does not repeat: the same seed and actions went differently on {world.name}. "
        "Keep all state in the episode, and draw random numbers only from the episode's own generator.",
    )


def _check_proof(game: Game, world: World) -> None:
    try:
        proof = world.level.solution or game.engine().solve(world.level)
    except Unsolved as reason:
        raise F3Error(f"{game.name} fails the check: the solver cannot win {world.name}. {reason}") from None
    seen, completed = _play(game, world, proof, 0)
    _require(
        completed and len(seen) == len(proof) + 1,
        game,
        f"the proof of {world.name} is wrong: its {len(proof)} actions do not end in a win within the time limit.",
    )


def _check_text(game: Game, world: World) -> None:
    read = game.parse(game.format(world.level), world.name)
    _require(
        [getattr(level, "digest", None) for level in read] == [world.digest],
        game,
        f"the text of {world.name} does not read back as the same world. Give every tile a symbol of its own."
        + "".join(f" {error}" for error in read if isinstance(error, F3Error)),
    )


def check_game(game: GameSource, *, worlds: int = 5) -> None:
    """Play the authored worlds and this many of each tier, and raise an error that names the first fault.

    It checks that a seed gives one level, that play repeats, and that observations, rewards and progress stay in
    range. For a compiled game it also checks that each proof wins, and that a level's text reads back.
    """
    game = load_game(game)
    with blame(game.name):
        _require(game.follows_seed, game, "it does not follow its seed: one seed gave two levels.")
        if game.doubt:
            warnings.warn(game.doubt.text, stacklevel=2)
        found = list(WorldSet(game, game.authored_names))
        for tier in game.training_tiers:
            for number in range(min(worlds, game.world_count("train") or worlds)):
                level, again = (build(game, tier, "train", number) for _ in range(2))
                name = Span(tier, "train", 0, 0).name(number)
                same = level.digest == again.digest and np.array_equal(level.data, again.data)
                _require(same, game, f"it does not follow its seed: {name} came out differently twice.")
                _require(re.fullmatch("[0-9a-f]{32}", level.digest), game, "a digest must be 32 hex digits.")
                found.append(World.holding(name, level))
        for seed, world in enumerate(found):
            _check_play(game, world, seed)
            if game.compiled:
                _check_proof(game, world)
                _check_text(game, world)

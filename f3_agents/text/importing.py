"""Making a text player's run, which calls nobody, and the run of a shipped policy on the same test worlds."""

import hashlib
import json
import secrets
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from f3_agents.agents.settings import plain
from f3_agents.storage import machine
from f3_agents.storage.conditions import NOT_METERED, Conditions
from f3_agents.storage.episodes import totals_of
from f3_agents.storage.files import json_bytes, short_digest, write_atomically
from f3_agents.storage.folder import RESULT_FILE, RESULT_FORMAT, RunFolder, recorded_identity
from f3_agents.storage.policyfile import load_policy
from f3_agents.storage.records import GameFacts, Origin, PlanWorlds, Result, Validation, checked_label
from f3_agents.storage.turns import TURNS_FILE
from f3_agents.text.players import ASSISTANT, CALLING, CHAT, function_player, settings_for
from f3_envs.arguments import whole_number
from f3_envs.errors import F3Error
from f3_envs.game import ADAPT, Game
from f3_envs.registry import GameSource, env_id_of, load_game
from f3_envs.textgame import TextGame, grid_game
from f3_envs.worlds.names import NUMBER_LIMIT, SPLITS, Span
from f3_envs.worlds.plans import TEST_WORLDS, WorldPlan, load_plan

FRESH, FRESH_FILE = "fresh", "fresh.toml"
TOLD_RULES = "the rules in words"  # an aid
WORLDS_DIGEST = "test_worlds"  # among the saved settings


def player_digest(agent: str, settings: Mapping[str, Any], source: str | None) -> str:
    """It stands in for the digest of the weights, which we never see."""
    return hashlib.sha256(json.dumps([agent, settings, source], sort_keys=True).encode()).hexdigest()


def _plan(game: Game, name: str, out: Path) -> WorldPlan:
    """A fresh plan's test worlds start at secret numbers. A folder keeps those that it drew."""
    if name != FRESH:
        return load_plan(game, name)
    usual, earlier = load_plan(game, "procedural"), recorded_identity(out)
    firsts = {tier: TEST_WORLDS + secrets.randbelow(NUMBER_LIMIT - 2 * TEST_WORLDS) for tier in game.tiers}
    test = [str(Span(tier, "test", first, first + TEST_WORLDS - 1)) for tier, first in firsts.items()]
    return WorldPlan(usual.train, usual.validation, earlier.worlds.test if earlier else test, FRESH)


def _result(game: Game, plan: WorldPlan, digest: str, **fields: Any) -> Result:
    """Of a run that trained nothing and selected nothing."""
    nothing = Validation(label="none", clean=totals_of(), sticky=totals_of(), **dict(totals_of()))
    counts = ("budget", "boundaries", "steps_used", "evaluation_steps", "simulated_steps", "selected_at")
    known: dict[str, Any] = {
        **dict.fromkeys((*counts, "selected_boundary", "cpu_seconds"), 0),
        **dict.fromkeys(("started_from", "agent_source_sha256", "peak_memory_mb")),
        **dict.fromkeys(("weights_sha256", "final_sha256"), digest),
        **dict.fromkeys(("validation", "initial_validation"), nothing),
    }
    return Result(
        **known | fields,
        format=RESULT_FORMAT,
        env=env_id_of(game),
        env_args={},
        env_source_sha256=game.source_sha256,
        game=GameFacts.of(game),
        plan=plan.name,
        worlds=PlanWorlds(**{key: value for key, value in plan.to_dict().items() if key != "name"}),
        imported=Origin(weights_sha256=digest, trained_on=None),
        curve=[],
        device="cpu",
        threads=1,
        versions=machine.versions(),
        hardware=machine.hardware(),
    )


def import_text(
    player: str | None,
    env: GameSource,
    out: Path,
    given: Mapping[str, Any],
    plan: str,
    seed: int | None,
    label: str | None,
) -> Result:
    """`player` is chat:MODEL, FILE.py:NAME, or None for an assistant."""
    game, agent, source, label = grid_game(env), player or ASSISTANT, None, checked_label(label)
    if ADAPT not in game.shifts:
        raise F3Error(
            f"Text players play the test {ADAPT}, which {game.name} lacks since it refuses `palette`."
        )
    if agent == CHAT or not agent.isprintable():
        raise F3Error(f"Name a model as {CHAT}MODEL, not as {agent!r}.")
    if player is not None and not agent.startswith(CHAT):
        source, agent = function_player(player)[1], player.rpartition(":")[2]
    chosen, worlds = settings_for(agent, given), _plan(game, plan, out)
    settings, told = plain(chosen.model_dump(exclude=CALLING)), chosen.told_rules
    if told:  # a game without rules in words is refused now
        TextGame(game, worlds.worlds(game, "train"), campaign=1, told_rules=True).reset()
    if worlds.name != "procedural":  # so that a report never takes runs on other worlds for copies
        settings[WORLDS_DIGEST] = short_digest(worlds.test)
    conditions = Conditions(
        track="text",
        aids=[TOLD_RULES] * told,
        steps=0,
        trained_under={},
        departures=[NOT_METERED],
        access="observations",
        view="text",
        curriculum="none",
        starts="unknown",
        training_sticky=0.0,
    )
    result = _result(
        game,
        worlds,
        player_digest(agent, settings, source),
        agent=agent,
        agent_source_sha256=source,
        seed=whole_number("--seed", seed or 0, 0, 2**63 - 1),
        settings=settings,
        chosen_settings=sorted(settings.keys() & {*given, WORLDS_DIGEST}),
        calling=chosen.model_dump(include=CALLING),
        conditions=conditions,
    )
    with RunFolder(out, result).locked() as folder:
        if not (earlier := folder.finished()):
            folder.load_checkpoint(TURNS_FILE, FRESH_FILE)  # which refuses a folder that is in use
            folder.keep_sources([source and player, env])
        result = result.replace(label=label or (earlier and earlier.label))
        write_atomically(out / RESULT_FILE, json_bytes(result.to_dict()))
        if plan == FRESH and not (out / FRESH_FILE).exists():
            lines = (f"{split} = {json.dumps(getattr(worlds, split))}\n" for split in SPLITS)
            write_atomically(out / FRESH_FILE, "".join(lines).encode())
    return result


def import_shipped(name: str, env: GameSource, out: Path, plan: str, label: str | None) -> Result:
    """The run of a shipped policy, with another plan's test worlds. All else about it stays as it was recorded."""
    game, policy = load_game(env), load_policy(name)
    history, recipe = policy.history, policy.recipe
    if history is None or recipe.env != env_id_of(game):
        raise F3Error(f"{name} was made for {recipe.env}, and cannot play {env_id_of(game)}.")
    other = load_plan(game, plan)
    levels = {**history.plan.levels, **other.levels}
    own = history.plan.replace(name=other.name, test=list(other.test), levels=levels)
    result = _result(
        game,
        WorldPlan(**own.to_dict()),
        policy.weights_sha256,
        agent=recipe.agent,
        seed=history.seed,
        settings=recipe.settings,
        validation=history.report.validation,
        conditions=history.conditions,
        label=checked_label(label),
    )
    with RunFolder(out, result).locked() as folder:
        if not folder.finished():
            folder.load_checkpoint()
            folder.finish(replace(policy, history=history.replace(plan=own)), result)
    return result

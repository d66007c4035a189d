"""The report's section on why agents fail on our grid games."""

import collections
import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from f3_agents.results.failures import ACTIONS, CAUSES, Failures, diagnose, has_solver, scores_by_group
from f3_agents.results.groups import SeedGroup
from f3_agents.results.profiles import Profile
from f3_agents.results.report.answer import MOST_ANSWERS
from f3_agents.results.report.document import Picture, Section, Table, percent, with_interval
from f3_agents.results.runs import SavedRun
from f3_agents.storage.episodes import Episode, Episodes
from f3_agents.storage.scores import load_scores
from f3_envs.errors import F3Error
from f3_envs.pictures import png
from f3_envs.registry import GAMES, load_game, short_name
from f3_envs.worlds.sets import WorldSet

MOST_WORLDS, MOST_PICTURES = 100, 4  # for one agent, and for the section
TEXT = (
    f"The solver judged one episode on each of up to {MOST_WORLDS} held-out worlds, spread over all tiers, with the "
    "seeds taking turns. An agent goes in circles if it comes no nearer to a win in the last quarter of an episode. "
    "A necessary action brings a win nearer, and a fatal action makes a win impossible without a restart. In the "
    "shares of actions, each episode weighs the same. The scores count all held-out episodes of all seeds."
)


def _recorded(group: SeedGroup, names: Sequence[str]) -> Iterator[Episode]:
    """One episode on each world. A loaded run holds few of its actions, so its scores are read again."""
    for turn, run in enumerate(group.runs):
        is_archived = run.file.parent != run.folder  # an archive keeps few actions
        if not is_archived and (scores := load_scores(run.folder)):
            played = scores.table(run.main).where("world", names[turn :: len(group.runs)])
            yield from {episode.world: episode for episode in played}.values()


def _held_out(run: SavedRun) -> Episodes:
    return run.unseen(run.main)


def _failures(group: SeedGroup) -> Failures:
    first, played = group.runs[0], Episodes.joined(map(_held_out, group.runs))
    assert first.scores
    game, test, names = load_game(group.env), first.scores.tests[first.main], played.distinct("world")
    texts = [run.scores.tests[run.main].levels for run in group.runs if run.scores]
    worlds = WorldSet(game, names, collections.ChainMap(*texts))
    options: dict[str, Any] = first.options | test.env_args | {"full_action_space": True}
    scores = scores_by_group(
        worlds,
        played,
        lambda own: group.sample((_held_out(run).where("world", own) for run in group.runs), "rhae"),
    )
    count = min(len(names), MOST_WORLDS)
    episodes = _recorded(group, [names[k * len(names) // count] for k in range(count)])
    with contextlib.suppress(F3Error):  # without every episode's actions, the counts would mislead
        return Failures(worlds, options, list(diagnose(worlds, options, episodes)), scores)
    return Failures(worlds, options, [], scores)


def failures(agents: Sequence[tuple[SeedGroup, Profile]]) -> Section:
    """A report never imports a user's game, so this covers only ours."""
    ours = [
        group
        for group, profile in agents[:MOST_ANSWERS]
        if profile.main and group.env in GAMES and has_solver(load_game(group.env))
    ]
    causes, actions, tables, pictures, lacking = [], [], [], list[Picture](), []
    for group in ours:
        found, key = _failures(group), [group.label, short_name(group.env), group.plan]
        who = "{} on {}, with the plan {}".format(*key)
        if found.diagnoses:
            causes.append([*key, *map(str, found.causes.values())])
            actions.append([*key, *map(percent, found.shares.values())])
        else:
            lacking.append(who)
        room = min(max(MOST_PICTURES // len(ours), 1), MOST_PICTURES - len(pictures))
        for image, words in found.fatal_pictures(room):
            pictures.append(Picture(f"fatal-{len(pictures) + 1}.png", f"{who}. {words}", png(image)))
        rows = [[by, name, str(count), with_interval(score)] for by, name, count, score in found.scores]
        header = ["By", "Group", "Worlds", "RHAE\n95% interval"]
        tables += [Table(f"Scores of {who}", header, rows, len(ours) > 1, keys=2)] * bool(rows)
    keys = ["Agent", "Game", "Plan"]
    summary = [
        Table("How episodes ended", [*keys, *CAUSES.values()], causes, keys=3),
        Table("Shares of actions", [*keys, *ACTIONS.values()], actions, keys=3),
    ]
    text = TEXT * bool(causes)
    if lacking:
        text += f" The stored actions do not give the causes for {'; '.join(lacking)}. `f3 audit` finds them."
    return Section("failures", "Why it fails", text.strip(), summary * bool(causes) + tables, pictures)

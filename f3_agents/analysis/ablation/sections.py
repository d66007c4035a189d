"""The study's sections. Each names the conditions that it needs, and turns their campaigns into rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from f3_agents.analysis.ablation import measures
from f3_agents.analysis.ablation.conditions import LOOKS, PLAIN, SUITES, TWISTS, Condition
from f3_agents.analysis.ablation.measures import Row
from f3_agents.analysis.ablation.playing import Campaign
from f3_agents.analysis.campaign import campaign_rhae
from f3_agents.zoo.f3.grid.decision import ATP_PER_ACTION
from f3_envs.arrays import Doubles

Played = Mapping[Condition, Sequence[Campaign]]  # in the same order under each condition of a suite
Tables = dict[str, list[Row]]


class Section(NamedTuple):
    conditions: Sequence[Condition]
    tabulate: Callable[[Played, int], Tables]  # takes the bootstrap's seed too


# F3-AGI v4.0 (Henrique Oliveira, Polybee AI Research, 2026), on its own 15 levels.
_PUBLISHED_KEYS = ("completed", "weighted", "unweighted", "no_effect", "atp")
VARIANTS: dict[str, tuple[dict[str, Any], tuple[float, ...]]] = {
    "random/greedy": ({"choice": "greedy", "blocking": "off"}, (5, 0.0619, 0.1011, 82, 4.00)),
    "pragmatic only": ({"choice": "pragmatic", "blocking": "off"}, (3, 0.0968, 0.1533, 119, 4.00)),
    "active inference, no blocking": ({"blocking": "off"}, (15, 0.4624, 0.4717, 32, 2.38)),
    "full F3": ({}, (15, 0.8944, 0.9072, 0, 1.74)),
}
_LADDER = {
    (name, access): Condition().but(access=access, **changes)
    for name, (changes, _) in VARIANTS.items()
    for access in ("informed", "observations")
}
_BASES = [Condition(suite, LOOKS) for suite in SUITES]
_OTHER_TWISTS = [twist for twist in TWISTS if twist not in (PLAIN, LOOKS)]
_CAMPAIGNS = [
    Condition().but(access="informed"),
    Condition(),
    *_BASES,
    *(Condition(twist=twist) for twist in _OTHER_TWISTS),
]
_CELLS = [
    {"blocking": blocking, "transfer": transfer} for blocking in ("on", "off") for transfer in (True, False)
]
_NOVELTY = [
    base.but(novelty=novelty)
    for base in (*_BASES, Condition(twist="flicker"))
    for novelty in ("projection", "objects", "none")
]
_TWIST_SWITCHES: dict[str, list[dict[str, Any]]] = {
    "swap": [{"transfer": True}, {"transfer": False}],
    **{
        twist: [{"blocking": blocking} for blocking in ("on", "off", "never_reopen")]
        for twist in ("delay", "repeat", "slip")
    },
}
_TWISTED = [
    Condition(twist=twist).but(**each) for twist in TWISTS for each in _TWIST_SWITCHES.get(twist, [{}])
]
_WATCHED = [*_LADDER.values(), *_BASES]


def _each(
    played: Played, conditions: Sequence[Condition]
) -> Iterator[tuple[Row, Condition, Sequence[Campaign]]]:
    """A condition that no chosen game takes has no row."""
    for condition in conditions:
        if campaigns := played.get(condition):
            switches = condition.settings.model_dump(exclude={"objects", "without"})
            label = {"suite": condition.suite, "twist": condition.twist, **switches}
            yield label, condition, campaigns


def _rhae(campaigns: Sequence[Campaign]) -> Doubles:
    return np.array([campaign_rhae(campaign.levels) for campaign in campaigns])


def _no_effect(campaigns: Sequence[Campaign]) -> Doubles:
    return np.array([sum(step.verdict == "no_effect" for step in c.steps) for c in campaigns], float)


def _campaigns(played: Played, seed: int) -> Tables:
    rows = [label | measures.scores(found, c.first_affected) for label, c, found in _each(played, _CAMPAIGNS)]
    return {"campaigns": rows}


def _variants(played: Played, seed: int) -> Tables:
    rows = []
    for (name, access), condition in _LADDER.items():
        if access == "informed":
            published = dict(zip(_PUBLISHED_KEYS, VARIANTS[name][1], strict=True))
            rows.append({"variant": name, "source": "published", "levels": 15, **published})
        row = measures.scores(played[condition])
        seeds = len({campaign.number for campaign in played[condition]})
        row["atp"] = ATP_PER_ACTION * row["actions"]
        means = {key: row[key] / seeds for key in ("completed", "levels", "no_effect", "atp")}
        rhae = {key: row[key] for key in ("weighted", "unweighted")}
        rows.append({"variant": name, "source": access, **means, **rhae})
    return {"variants": rows}


def _factorial(played: Played, seed: int) -> Tables:
    cells, effects = [], []
    for base in _BASES:
        four = list(_each(played, [base.but(**cell) for cell in _CELLS]))
        for label, _, found in four:
            cells.append(label | measures.scores(found) | {"rhae": measures.interval(_rhae(found), seed)})
        if four:
            by_measure = (measures.effects(*(of(found) for *_, found in four)) for of in (_rhae, _no_effect))
            for name, rhae, idle in zip(("blocking", "transfer", "interaction"), *by_measure, strict=True):
                spans = {
                    "rhae_change": measures.interval(rhae, seed),
                    "no_effect_change": measures.interval(idle, seed),
                }
                effects.append({"suite": base.suite, "effect": name, **spans})
    return {"factorial": cells, "effects": effects}


def _novelty(played: Played, seed: int) -> Tables:
    rows = []
    for label, condition, found in _each(played, _NOVELTY):
        gain = _rhae(found) - _rhae(played[condition.but(novelty="none")])
        change = None if condition.settings.novelty == "none" else measures.interval(gain, seed)
        rows.append(label | measures.scores(found) | {"rhae_change": change} | measures.high_novelty(found))
    return {"novelty": rows}


def _twists(played: Played, seed: int) -> Tables:
    return {
        "twists": [
            label | measures.scores(found, c.first_affected) | measures.mistakes(found, c.first_affected)
            for label, c, found in _each(played, _TWISTED)
        ]
    }


def _actions(played: Played, seed: int) -> Tables:
    return {"actions": [label | measures.classes(found) for label, _, found in _each(played, _WATCHED)]}


def _cost(played: Played, seed: int) -> Tables:
    return {"cost": [label | measures.costs(found) for label, _, found in _each(played, _WATCHED)]}


SECTIONS = {
    "campaigns": Section(_CAMPAIGNS, _campaigns),
    "variants": Section(list(_LADDER.values()), _variants),
    "factorial": Section([base.but(**cell) for base in _BASES for cell in _CELLS], _factorial),
    "novelty": Section(_NOVELTY, _novelty),
    "twists": Section(_TWISTED, _twists),
    "actions": Section(_WATCHED, _actions),
    "cost": Section(_WATCHED, _cost),
}

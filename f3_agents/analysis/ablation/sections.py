"""The study's sections. Each names the conditions that it needs, and turns their campaigns into rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from f3_agents.analysis.ablation import measures
from f3_agents.analysis.ablation.conditions import LOOKS, PLAIN, SUITES, TWISTS, Condition
from f3_agents.analysis.ablation.measures import Row
from f3_agents.analysis.ablation.playing import Campaign
from f3_agents.analysis.campaign import campaign_rhae
from f3_agents.zoo.f3.grid.decision import ATP_PER_ACTION
from f3_envs.arrays import Doubles

Played = Mapping[Condition, Sequence[Campaign]]  # in the same order under each condition of a suite
_SWITCHES = {"access", "blocking", "transfer", "novelty", "choice"}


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


def _rows(played: Played, conditions: Iterable[Condition]) -> dict[Condition, Row]:
    """A condition that no chosen game takes has no row."""
    return {
        each: {"suite": each.suite, "twist": each.twist, **each.settings.model_dump(include=_SWITCHES)}
        | measures.measured(played[each], each.first_affected)
        for each in conditions
        if played.get(each)
    }


def _rhae(campaigns: Sequence[Campaign]) -> Doubles:
    return np.array([campaign_rhae(campaign.levels) for campaign in campaigns])


def _no_effect(campaigns: Sequence[Campaign]) -> Doubles:
    return np.array([sum(step.verdict == "no_effect" for step in c.steps) for c in campaigns], float)


def _variants(played: Played) -> Iterator[Row]:
    for (name, access), condition in _LADDER.items():
        if access == "informed":
            published = dict(zip(_PUBLISHED_KEYS, VARIANTS[name][1], strict=True))
            yield {"variant": name, "source": "published", "levels": 15, **published}
        row, seeds = measures.measured(played[condition]), len({each.number for each in played[condition]})
        row["atp"] = ATP_PER_ACTION * row["actions"]
        means = {key: row[key] / seeds for key in ("completed", "levels", "no_effect", "atp")}
        yield {
            "variant": name,
            "source": access,
            **means,
            **{key: row[key] for key in ("weighted", "unweighted")},
        }


def _effects(played: Played) -> Iterator[Row]:
    for base in filter(played.get, _BASES):
        four = [played[base.but(**cell)] for cell in _CELLS]
        by_measure = (map(measures.interval, measures.effects(*map(of, four))) for of in (_rhae, _no_effect))
        for name, rhae, idle in zip(("blocking", "transfer", "interaction"), *by_measure, strict=True):
            yield {"suite": base.suite, "effect": name, "rhae_change": rhae, "no_effect_change": idle}


def tabulate(section: str, played: Played) -> dict[str, list[Row]]:
    if section == "variants":
        return {section: list(_variants(played))}
    rows = _rows(played, SECTIONS[section])
    for condition, row in rows.items():
        scores, plain = _rhae(played[condition]), condition.but(novelty="none")
        if section == "factorial":
            row["rhae"] = measures.interval(scores)
        elif section == "cost":
            row |= measures.costs(played[condition])
        elif section == "novelty":
            row["rhae_change"] = (
                None if condition == plain else measures.interval(scores - _rhae(played[plain]))
            )
    return {section: list(rows.values())} | (
        {"effects": list(_effects(played))} if section == "factorial" else {}
    )


SECTIONS = {
    "campaigns": _CAMPAIGNS,
    "variants": list(_LADDER.values()),
    "factorial": [base.but(**cell) for base in _BASES for cell in _CELLS],
    "novelty": _NOVELTY,
    "twists": _TWISTED,
    "actions": _WATCHED,
    "cost": _WATCHED,
}

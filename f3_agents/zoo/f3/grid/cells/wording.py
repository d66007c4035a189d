"""A memory in words."""

from collections.abc import Iterator

from f3_agents.zoo.f3.grid import actions
from f3_agents.zoo.f3.grid.cells import model
from f3_agents.zoo.f3.grid.cells.keys import KINDS_OF
from f3_agents.zoo.f3.grid.cells.kinds import name, names
from f3_agents.zoo.f3.grid.cells.memory import Memory
from f3_agents.zoo.f3.grid.cells.rules import Goal, Topic
from f3_agents.zoo.f3.grid.cells.tracker import Verb


def goals(memory: Memory) -> dict[Goal, str]:
    """Those that it trusts."""
    sentences = {}
    for goal, record in memory.goals.items():
        if record.trusted:
            deed = f"leaving no {name(goal.kind)}" if goal.clear else f"stopping on {name(goal.kind)}"
            proviso = f" once {names(record.also_clear)} is gone" if record.also_clear else ""
            sentences[goal] = f"{deed} wins{proviso}"
    return sentences


def _beliefs(memory: Memory) -> Iterator[tuple[str, int, float]]:
    for goal, sentence in goals(memory).items():
        wins = memory.goals[goal].wins
        yield sentence, wins, (wins + 1) / (wins + 2)
    for question, rule in sorted(memory.rules.items()):
        if text := model.sentence(memory, question, rule.answer):
            yield text, rule.held, rule.confidence


def beliefs(memory: Memory) -> list[str]:
    """The rules without their evidence, so that two lists differ only when a belief does."""
    return [sentence for sentence, _, _ in _beliefs(memory)]


def describe(memory: Memory) -> list[str]:
    """Rules and dead signatures, each with its evidence and confidence."""
    rows = list(_beliefs(memory))
    for (verb, a, _), dead in sorted(memory.tracker.dead.items()):
        if verb in (Verb.PRESS, Verb.CLICK, Verb.USE) and memory.get(Topic.LOCAL, a) != 1:
            useful = verb == Verb.CLICK and any(kind == a for kind, _, _ in memory.about(Topic.CLICK_TURNS))
            deed = (
                f"the {actions.NAMES[KINDS_OF[a]]} key"
                if verb == Verb.PRESS
                else f"{'clicking' if verb == Verb.CLICK else 'interacting with'} {name(a)}"
            )
            rows += [(f"{deed} does nothing", dead.failures, dead.confidence)] * (not useful)
    return [
        f"{text[0].upper()}{text[1:]} (evidence {seen}, confidence {trust:.2f})" for text, seen, trust in rows
    ]

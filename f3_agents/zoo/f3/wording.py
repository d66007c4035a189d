"""A memory in words."""

from collections.abc import Iterator

from f3_agents.zoo.f3 import actions
from f3_agents.zoo.f3.kinds import members, name
from f3_agents.zoo.f3.level import KEYS
from f3_agents.zoo.f3.memory import Memory
from f3_agents.zoo.f3.rules import BLOCK, CARRY, KILL, PASS, PUSH, STUCK, Question, Topic
from f3_agents.zoo.f3.tracker import Verb

_ENTRIES = {
    BLOCK: "blocks",
    PASS: "can be entered",
    PUSH: "can be pushed",
    CARRY: "carries the avatar",
    KILL: "kills",
}
_HEADINGS = ("up", "down", "left", "right", "up and left", "up and right", "down and left", "down and right")
_TRIGGERS = {
    Topic.ENTER_TURNS: "entering",
    Topic.CLICK_TURNS: "clicking",
    Topic.USE_TURNS: "interacting with",
    Topic.PUSH_TURNS: "pushing something onto",
}
_KEY_NAMES = {key: actions.NAMES[kind] for kind, key in KEYS.items()}


def _names(kinds: int) -> str:
    return " and ".join(map(name, members(kinds)))


def _sentence(memory: Memory, question: Question, answer: int) -> str | None:
    """None for a rule that only says that nothing special happens."""
    topic, a, b = question
    match topic:
        case Topic.AVATAR:
            return f"the arrows move {name(answer)}"
        case Topic.FLOOR:
            return f"{name(answer)} is the floor"
        case Topic.CONTROL if answer != a:
            return f"the {_HEADINGS[a]} key moves {_HEADINGS[answer]}"
        case Topic.LOOK if answer != memory.get(Topic.AVATAR):
            return f"on {name(a)} the avatar " + ("is hidden" if answer == a else f"looks {name(answer)}")
        case Topic.ENTER:
            needed = memory.needs_gone(a) if answer != BLOCK else 0
            return f"{name(a)} {_ENTRIES[answer]}" + (
                f" once {_names(needed & -needed)} is gone" if needed else ""
            )
        case Topic.SLIDES if answer:
            return f"the avatar slides over {name(a)}"
        case Topic.ROLLS if answer:
            return f"{name(a)} keeps going when pushed"
        case Topic.LEAVES if answer != a:
            return f"entering {name(a)} leaves {name(answer)}"
        case Topic.EXIT:
            return f"{name(a)} leads to {'another ' * (answer == a)}{name(answer)}"
        case Topic.ONTO if answer == STUCK:
            return f"{name(a)} cannot be pushed onto {name(b)}"
        case Topic.ONTO:
            return f"{name(a)} can be pushed onto {name(b)}" + f", and turns {name(answer)}" * (answer != a)
        case Topic.ENTER_TURNS | Topic.CLICK_TURNS | Topic.USE_TURNS | Topic.PUSH_TURNS if answer != b:
            return f"{_TRIGGERS[topic]} {name(a)} turns all {name(b)} into {name(answer)}"
        case Topic.LOCAL if answer:
            return f"clicking {name(a)} recolours cells around it"
        case Topic.REACHES if answer:
            return f"a click recolours the cell at row {a:+d}, column {b:+d}"
        case Topic.CYCLE if answer != a:
            return f"recolouring turns {name(a)} into {name(answer)}"
        case Topic.BESIDE if not answer:
            return f"clicks fail on a cell beside {_names(a) or 'no other kind'}"
        case Topic.USE if answer != a:
            return f"interacting with {name(a)} turns it {name(answer)}"
        case Topic.SLIDE_LIMIT if answer:
            return f"a slide ends after {answer} cells"
        case Topic.ROAMS:
            return f"{name(a)} moves by itself"
        case Topic.STICKY if answer:
            return "the last action is sometimes repeated"
        case Topic.TRIES if answer > 1:
            return f"an action can need {answer} tries"
        case Topic.DELAY if answer:
            return f"a click takes effect {answer} action{'s' * (answer > 1)} later"
    return None


def _beliefs(memory: Memory) -> Iterator[tuple[str, int, float]]:
    for goal, record in memory.goals.items():
        if record.trusted:
            deed = f"leaving no {name(goal.kind)}" if goal.clear else f"stopping on {name(goal.kind)}"
            proviso = f" once {_names(record.also_clear)} is gone" if record.also_clear else ""
            yield f"{deed} wins{proviso}", record.wins, (record.wins + 1) / (record.wins + 2)
    for question, rule in sorted(memory.rules.items()):
        if sentence := _sentence(memory, question, rule.answer):
            yield sentence, rule.held, rule.confidence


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
                f"the {_KEY_NAMES[a]} key"
                if verb == Verb.PRESS
                else f"{'clicking' if verb == Verb.CLICK else 'interacting with'} {name(a)}"
            )
            rows += [(f"{deed} does nothing", dead.failures, dead.confidence)] * (not useful)
    return [
        f"{text[0].upper()}{text[1:]} (evidence {seen}, confidence {trust:.2f})" for text, seen, trust in rows
    ]

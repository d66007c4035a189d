"""What the controller carries from level to level: rules, goals and dead signatures."""

import copy
import json

import numpy as np

from f3_agents.zoo.f3.grid.cells.kinds import FIRST_PATTERN, KINDS, NONE
from f3_agents.zoo.f3.grid.cells.rules import BLOCK, HEADINGS, STUCK, Goal, GoalRecord, Question, Rule, Topic
from f3_agents.zoo.f3.grid.cells.tracker import Dead, DeadSignatureTracker, Verb
from f3_envs.arrays import Array, Bytes
from f3_envs.errors import F3Error

FORMAT = 1
MAX_DOUBT = 2  # contradictions in a row that replace a rule, however often it has held


class Memory:
    def __init__(self) -> None:
        self.rules: dict[Question, Rule] = {}
        self.goals: dict[Goal, GoalRecord] = {}
        self.tracker = DeadSignatureTracker()
        self.patterns: dict[str, int] = {}  # the kind of each cell of several colours
        self.suspects: dict[int, int] = {}  # for a kind that has blocked: the kinds present at the time
        self.cleared: dict[int, int] = {}  # and those shown not to be the reason
        self.vanishing = 0  # kinds that have disappeared from a level
        self.familiar = 0  # kinds of the levels won
        self.stirring = 0  # kinds whose use changed something that no rule predicts
        self.version = 0  # rises whenever a prediction could change

    def get(self, topic: Topic, a: int = 0, b: int = 0, default: int = NONE) -> int:
        rule = self.rules.get((topic, a, b))
        return default if rule is None else rule.answer

    def about(self, topic: Topic) -> list[tuple[int, int, int]]:
        """Both subjects and the answer of each rule on a topic."""
        return [(a, b, rule.answer) for (asked, a, b), rule in self.rules.items() if asked == topic]

    def fill(self, topic: Topic, table: Array) -> None:
        """Write the answers on a topic into a table by kind."""
        for kind, _, answer in self.about(topic):
            table[kind] = answer

    def note(self, topic: Topic, answer: int, a: int = 0, b: int = 0, *, overrule: bool = False) -> None:
        """Check a rule against an observation: it gains evidence, or doubt, or is replaced."""
        rule = self.rules.get((topic, a, b))
        if rule is not None and rule.answer == answer:
            self.rules[topic, a, b] = Rule(answer, rule.held + 1, rule.failed)
        elif rule is None or overrule or rule.doubt + 1 >= min(rule.held, MAX_DOUBT):
            self.rules[topic, a, b] = Rule(answer)
            self.version += 1
        else:
            self.rules[topic, a, b] = Rule(rule.answer, rule.held, rule.failed + 1, rule.doubt + 1)

    def count_failure(self, topic: Topic, a: int = 0, b: int = 0) -> None:
        """Lower a rule's confidence after an action that did nothing, which alone does not refute it."""
        if rule := self.rules.get((topic, a, b)):
            self.rules[topic, a, b] = rule._replace(failed=rule.failed + 1)

    def drop(self, *topics: Topic, a: int | None = None) -> None:
        self.rules = {
            q: rule for q, rule in self.rules.items() if q[0] not in topics or a not in (None, q[1])
        }
        self.version += 1

    def make_room(self) -> None:
        """When patterns are running out, forget those that play no known part, and all that was said of them."""
        if 2 * len(self.patterns) <= KINDS - FIRST_PATTERN:
            return
        kept = {self.get(Topic.AVATAR), *(goal.kind for goal, record in self.goals.items() if record.wins)}
        kept |= {kind for kind, _, outcome in self.about(Topic.ENTER) if outcome != BLOCK}
        freed = set(self.patterns.values()) - kept
        stay = ~sum(1 << kind for kind in freed)
        self.patterns = {look: kind for look, kind in self.patterns.items() if kind in kept}
        self.rules = {q: rule for q, rule in self.rules.items() if freed.isdisjoint((*q[1:], rule.answer))}
        self.goals = {
            g: r._replace(missed_with=r.missed_with & stay)
            for g, r in self.goals.items()
            if g.kind not in freed
        }
        self.tracker.dead = {
            key: dead for key, dead in self.tracker.dead.items() if freed.isdisjoint(key[1:])
        }
        self.suspects = {kind: mask & stay for kind, mask in self.suspects.items() if kind not in freed}
        self.vanishing, self.familiar, self.stirring = (
            mask & stay for mask in (self.vanishing, self.familiar, self.stirring)
        )

    def needs_gone(self, kind: int) -> int:
        """The kinds whose presence may be why `kind` sometimes blocks, as a key's explains a lock."""
        return self.suspects.get(kind, 0) & ~self.cleared.get(kind, 0) & self.vanishing

    @property
    def tries(self) -> int:
        return self.get(Topic.TRIES, default=1)

    @property
    def delay(self) -> int:
        return self.get(Topic.DELAY, default=0)

    def copy(self) -> "Memory":
        twin = Memory()
        twin.become(self)
        return twin

    def become(self, other: "Memory") -> None:
        vars(self).update({name: copy.copy(value) for name, value in vars(other).items()})
        self.tracker.dead = dict(other.tracker.dead)

    def to_array(self) -> Bytes:
        """JSON, as bytes for a policy file."""
        record = {
            "format": FORMAT,
            "rules": [[topic.name, a, b, *rule] for (topic, a, b), rule in self.rules.items()],
            "goals": [[*goal, *record] for goal, record in self.goals.items()],
            "dead": [[verb.name, a, b, *dead] for (verb, a, b), dead in self.tracker.dead.items()],
            "clock": self.tracker.clock,
            "patterns": self.patterns,
            "suspects": list(self.suspects.items()),
            "cleared": list(self.cleared.items()),
            "sets": [self.vanishing, self.familiar, self.stirring],
        }
        return np.frombuffer(json.dumps(record).encode(), np.uint8).copy()

    def _check_ranges(self) -> None:
        """Compiled code trusts these numbers as indices."""
        kinds = [*self.patterns.values(), *self.suspects, *(goal.kind for goal in self.goals)]
        for (topic, a, b), rule in self.rules.items():
            if topic not in (Topic.BESIDE, Topic.REACHES):
                kinds += [a, b, 0 if topic == Topic.ONTO and rule.answer == STUCK else rule.answer]
            if topic == Topic.CONTROL and rule.answer >= len(HEADINGS):
                raise ValueError("a heading is out of range")
        if not all(isinstance(kind, int) and 0 <= kind < KINDS for kind in kinds):
            raise ValueError("a kind is out of range")

    @classmethod
    def from_array(cls, array: Array) -> "Memory":
        memory = cls()
        try:
            record = json.loads(array.tobytes())
            if record["format"] != FORMAT:
                raise ValueError(f"format {record['format']!r}")
            memory.rules = {(Topic[topic], a, b): Rule(*rest) for topic, a, b, *rest in record["rules"]}
            memory.goals = {Goal(clear, kind): GoalRecord(*rest) for clear, kind, *rest in record["goals"]}
            for verb, a, b, failures, streak, rounds, contexts, time in record["dead"]:
                memory.tracker.dead[Verb[verb], a, b] = Dead(failures, streak, rounds, tuple(contexts), time)
            memory.tracker.clock, memory.patterns = record["clock"], record["patterns"]
            memory.suspects, memory.cleared = dict(record["suspects"]), dict(record["cleared"])
            memory.vanishing, memory.familiar, memory.stirring = record["sets"]
            memory._check_ranges()
        except (ValueError, KeyError, TypeError) as error:
            raise F3Error(f"This F3 memory cannot be read ({error}). Train the policy again.") from None
        return memory

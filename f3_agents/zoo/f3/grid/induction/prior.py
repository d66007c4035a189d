"""The length of a rule, in something like bits. Of two programs that fit, the shorter is believed."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from f3_agents.zoo.f3.grid.induction import language as lang
from f3_agents.zoo.f3.grid.induction.language import ANY, Rule, rule_at
from f3_envs.arrays import Doubles, Ints
from f3_envs.runtime.jit import hot, inlined

KIND = 2.0  # for each that a rule names. The tables follow the order of the language's constants
EVENTS = (0.0, 1.0, 1.5, 1.0, 1.0, 1.5, 1.0, 2.0, 5.0, 1.0)
EFFECTS = (2.0, 3.0, 3.0, 4.0, 4.0, 4.2, 4.0, 2.0, 4.0)
PLACES = (0.0, 1.0, 3.0, 2.0, 4.0, 3.0, 2.0, 2.5, 3.0, 3.0, 2.0, 3.0, 3.0, 3.0, 3.5)
WAYS = (2.5, 2.5, 2.5, 2.5, 0.0, 2.0, 3.0, 3.0)
REACHES = (0.0, 0.2, 2.0, 2.5, 1.5)
TESTS = (0.0, 6.5, 3.0, 3.2, 3.0, 7.0, 7.0, 7.0, 7.0)
NEGATED_TESTS = (0.0, 5.5, 7.0, 3.1, 3.0, 5.0, 7.0, 7.0, 7.0)
REMEMBERED = -0.1  # so that such a rule stays until the history contradicts it
FAMILIAR = 0.5  # the share of its length that the commonest form of rule saves


@inlined
def _length(rule: Rule, scenery: int) -> float:
    total = (
        EVENTS[rule.event] + EFFECTS[rule.effect] + PLACES[rule.place] + WAYS[rule.way] + REACHES[rule.reach]
    )
    named = 0
    for kind in (rule.mover, rule.kind, rule.old, rule.new):
        total, named = total + KIND * (kind != ANY and not named >> kind & 1), named | 1 << kind % 64
    # A move that fails has more often met an obstacle than failed a test, above all if a key makes it.
    weight = 1 if rule.effect != lang.MOVE else 4 if rule.event in lang.PLACELESS else 2
    for test, tested in ((rule.test, rule.tested), (rule.second_test, rule.second_tested)):
        total += weight * (TESTS[test] if test >= 0 else NEGATED_TESTS[-test])
        if abs(test) >= lang.SHOWS:
            total += KIND * ((not named >> tested & 1) + (scenery >> tested & 1))
    # A change has a cause, which is seldom any step at all, and a body seldom moves others whatever it is.
    if rule.effect not in (lang.STOP, lang.STEER, lang.BENEATH):
        is_step = rule.effect == lang.MOVE and rule.event != lang.CLICK
        total += 2 * KIND * (not is_step if rule.kind == ANY else scenery >> rule.kind & 1)
    is_relayed = rule.effect == lang.MOVE and rule.event in (lang.MEET, lang.LEAVE) and rule.mover == ANY
    return total + 1.5 * KIND * is_relayed


@inlined
def _form(rule: Rule) -> int:
    """A number that is the same whatever a rule's kinds and headings."""
    form = 0
    for field in (rule.event, rule.effect, rule.place, max(rule.way, lang.RIGHT), rule.reach):
        form = 32 * form + field
    for alike in (rule.mover == ANY, rule.kind == ANY, rule.old == rule.kind, rule.new == rule.kind):
        form = 2 * form + alike
    return (32 * form + rule.test + lang.TESTS) * 32 + rule.second_test + lang.TESTS


@hot
def _measure(rules: Ints, scenery: int, known: Ints, lengths: Doubles, forms: Ints) -> None:
    for index in range(len(rules)):
        rule = rule_at(rules, index)
        lengths[index], forms[index] = _length(rule, scenery) * (rule.event != lang.NEVER), _form(rule)
        for other in range(len(known)):
            if known[other, lang.KIND] == rule.kind and rule_at(known, other) == rule:
                lengths[index] = REMEMBERED


def _measured(rules: Ints, scenery: int, known: Ints) -> tuple[Doubles, Ints]:
    lengths, forms = np.empty(len(rules)), np.empty(len(rules), np.int64)
    _measure(np.ascontiguousarray(rules), scenery, known, lengths, forms)
    return lengths, forms


def by_form(rules: Iterable[Rule]) -> dict[int, Rule]:
    """One rule of each form."""
    rows = lang.rows(listed := list(rules))
    return dict(zip(_measured(rows, 0, rows[:0])[1].tolist(), listed, strict=True))


def tallied(episodes: Mapping[Rule, int], rules: Iterable[Rule]) -> dict[Rule, int]:
    """With one more episode for each form that these rules have. A form goes by the first rule that had it."""
    met = by_form(episodes)
    return dict(Counter(episodes) + Counter(met.get(form, rule) for form, rule in by_form(rules).items()))


class Prior:
    """Rules that are `known` are remembered, and a form is the shorter the more `episodes` have had it."""

    def __init__(self, known: Sequence[Rule], episodes: Mapping[Rule, int]) -> None:
        self._known = lang.rows(known)
        counted = sorted((form, episodes[rule]) for form, rule in by_form(episodes).items())
        self._forms, counts = np.array([(-1, 0), *counted]).T
        self._savings = FAMILIAR * np.log1p(counts) / np.log1p(max(counts.max(), 1))

    def lengths(self, rules: Ints, scenery: int) -> Doubles:
        """Of rows that begin with a rule. `scenery` is the set of kinds that fill many cells."""
        lengths, forms = _measured(rules, scenery, self._known)
        row = self._forms.searchsorted(forms, "right") - 1
        return np.asarray(lengths * (1 - self._savings[row] * (self._forms[row] == forms)))

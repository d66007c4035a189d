"""The search for the shortest program that explains the history: its rules' lengths and its errors add up."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from f3_agents.zoo.f3.grid.induction import edits
from f3_agents.zoo.f3.grid.induction import language as lang
from f3_agents.zoo.f3.grid.induction.clues import Clues, clues_at
from f3_agents.zoo.f3.grid.induction.language import Rule
from f3_agents.zoo.f3.grid.induction.machine import Event, install, make_machine
from f3_agents.zoo.f3.grid.induction.prior import Prior
from f3_agents.zoo.f3.grid.induction.replay import History, Replay, Trial, numerous, replay, score
from f3_agents.zoo.f3.grid.kinds import SCARCE, members
from f3_envs.arrays import Doubles, Ints

MAX_EDITS = 4  # in one repair, beyond the rules that are known to be missing
SHORTLIST = 40  # edits that are tried on the whole history, of those that help at the wrong step
NARROWED = 8  # and those that are tried with tests, if they go wrong elsewhere
GAMBITS, ENABLERS = 4, 2  # edits that leave errors and are followed up, and the enablers among them
PLAIN, DEAR = 9.5, 14  # the length of a rule that is not suspect, and of a repair that is
SHORTEST = 5  # the length of a rule
LEFT_OVER = 0.1  # of an error: roughly the length of the rules that will explain it
BATCH_EFFORT = 25_000_000  # the most work for one batch of edits, as the interpreter counts it
BATCH_WORK = 300_000  # what preparing a batch counts for
HOPE = 4  # wrong steps that one edit may still put right, when it is judged on those so far
WELL_FOUNDED = 4  # steps at which a rule has fired


class Fit(NamedTuple):
    rules: tuple[Rule, ...]
    replay: Replay
    lengths: Doubles  # of each rule, and then 0
    cost: float

    @property
    def wrong_steps(self) -> list[int]:
        return list(self.replay.errors.nonzero()[0].tolist())


class Edit(NamedTuple):
    cost: float  # of the program with it
    rule: Rule
    slot: int  # of the rule that it replaces


class Learner:
    """Works on one history."""

    def __init__(self, history: History, prior: Prior) -> None:
        scenery = numerous(history.views[history.firsts[-1]], SCARCE)
        self._scenery = set(members(scenery))
        self.history, self._lengths = history, partial(prior.lengths, scenery=scenery)
        self.machine = make_machine(history.views.shape[1])
        self.work = self._effort = 0  # done so far, and when to stop

    def fit(self, rules: Iterable[Rule]) -> Fit:
        kept = tuple(dict.fromkeys(rule for rule in rules if rule.event != lang.NEVER))
        install(self.machine, kept)
        self.work += self.history.views.size
        played, lengths = (
            replay(self.machine, self.history),
            self._lengths(self.machine.rules[: len(kept) + 1]),
        )
        return Fit(kept, played, lengths, float(lengths.sum() + played.errors.sum()))

    def revise(self, fit: Fit, steps: Sequence[int], effort: int) -> Fit:
        """Repair the errors at some steps. If that takes more than a plain rule, the fault may lie in earlier
        guesses, so it also rebuilds without them."""
        self._effort, step = self.work + effort, steps[-1]
        best = self.simplify(self._repair(fit, steps, len(steps)))
        added = set(best.rules) - set(fit.rules)
        growth = best.cost - fit.cost + fit.replay.errors[steps].sum()
        if growth <= PLAIN and not any(rule.tests for rule in added):
            return best
        for index in members(int(fit.replay.fired[step]) | self._about(fit, self.clues(fit, step).events)):
            support = np.count_nonzero(fit.replay.fired[:step] >> index & 1)
            if support < WELL_FOUNDED or (growth > DEAR and 2 * support < step):
                best = self._rebuild(best, fit, {fit.rules[index]} & self._longer(fit, SHORTEST + 1))
        kinds = (
            {kind for rule in added for kind in (rule.kind, rule.old, rule.new)} - self._scenery - {lang.ANY}
        )
        related = {rule for rule in self._longer(best, 0) if kinds & {rule.kind, rule.old, rule.new}}
        best = self._rebuild(best, best, related if related - added else set())
        if growth > DEAR:
            best = self._rebuild(best, best, self._longer(best, DEAR))
        return self.relearn(best, self._effort - self.work) if best.replay.errors[step] else best

    def relearn(self, fit: Fit, effort: int) -> Fit:
        """From nothing but the remembered rules. With the whole history at hand, that may go better."""
        self._effort = self.work + effort
        is_suspect = fit.wrong_steps or self._longer(fit, (PLAIN + DEAR) / 2)
        return self._rebuild(fit, fit, self._longer(fit, 0)) if is_suspect else fit

    def _longer(self, fit: Fit, length: float) -> set[Rule]:
        return set(compress(fit.rules, fit.lengths > length))

    def _rebuild(self, best: Fit, fit: Fit, doubted: set[Rule]) -> Fit:
        if not doubted or self.work > self._effort:
            return best
        ruin = self.fit(rule for rule in fit.rules if rule not in doubted)
        rival = self.simplify(self._repair(ruin, range(len(ruin.replay.errors)), len(doubted)))
        return rival if rival.cost < best.cost else best

    def _edited(self, fit: Fit, rule: Rule, index: int) -> Fit:
        return self.fit((*fit.rules[:index], rule, *fit.rules[index + 1 :]))

    def _repair(self, fit: Fit, steps: Sequence[int], missing: int, rival: float | None = None) -> Fit:
        """Edit by edit, at the step that is least wrong, for as long as it could cost less than a rival.

        With no rival it also tries gambits: edits that leave errors, but may lead to a shorter program.
        """
        hopeless = set(fit.wrong_steps) - set(steps)
        for done in range(MAX_EDITS + missing):
            wrong = [step for step in reversed(fit.wrong_steps) if step not in hopeless]
            if not wrong or self.work > self._effort:
                break
            if (
                rival is not None
                and done
                and fit.cost - fit.replay.errors[wrong].sum() + SHORTEST / 2 >= rival
            ):
                break
            edit, gambits = self._best_edits(fit, step := min(wrong, key=fit.replay.errors.item))
            best = self._edited(fit, edit.rule, edit.slot) if edit else fit
            if edit and rival is None and best.replay.errors[step]:
                best = self._repair(best, [step], 0, best.cost)
            for gambit in gambits[: GAMBITS * (rival is None)]:
                if gambit.cost + SHORTEST < best.cost:
                    opened = self._edited(fit, gambit.rule, gambit.slot)
                    stirred = (opened.replay.errors > fit.replay.errors).nonzero()[0].tolist()
                    followed = self._repair(opened, [step, *stirred], 0, best.cost)
                    best = followed if followed.cost < best.cost else best
            hopeless, fit = hopeless | {step} if best is fit else hopeless, best
        return fit

    def simplify(self, fit: Fit) -> Fit:
        while fit.rules:
            install(self.machine, fit.rules)
            options = [
                (*wider, index) for index, rule in enumerate(fit.rules) for wider in edits.widened(rule)
            ]
            if not (edit := self._cheapest(fit, np.array(options), fit.cost)):
                break
            fit = self._edited(fit, edit.rule, edit.slot)
        return fit

    def _about(self, fit: Fit, events: list[Event]) -> int:
        """The set of rules that these events might have fired."""
        seen = {(event.event, kind) for event in events for kind in (event.kind, lang.ANY)}
        kinds = {event.kind for event in events}
        return sum(
            1 << index
            for index, rule in enumerate(fit.rules)
            if (rule.event, rule.kind) in seen or rule.kind in kinds - {lang.ANY}
        )

    def _best_edits(self, fit: Fit, step: int) -> tuple[Edit | None, list[Edit]]:
        """The best on the whole history, and those that do best at this step."""
        clues = self.clues(fit, step)
        movers = sorted({event.mover for event in clues.events})
        fresh = edits.new_rules(clues)[: None if len(fit.rules) < lang.MAX_RULES else 0]
        about = list(members(self._about(fit, clues.events) | int(fit.replay.fired[step])))
        changed = [
            (*other, index)
            for index in about
            for other in (
                *edits.widened(fit.rules[index]),
                *edits.retriggered(fit.rules[index], movers),
                *edits.varied(fit.rules[index]),
            )
        ]
        options = np.concatenate(
            [
                np.column_stack([fresh, np.full(len(fresh), len(fit.rules))]),
                np.array(changed, np.int64).reshape(-1, fresh.shape[1] + 1),
                *(edits.narrowed((*fit.rules[index], index), clues.kinds) for index in about),
            ]
        )
        options = options[lang.are_sound(options)]
        # If a short edit leaves no error, no longer one can be better.
        for tried in (options[self._growth(fit, options) <= PLAIN], options):
            best, gambits = self._weigh(fit, clues, tried)
            if best and best.cost <= fit.cost - fit.replay.errors[clues.first : clues.last + 1].sum() + PLAIN:
                break
        enablers = [rule for rule in edits.enablers(clues) if rule not in fit.rules]
        hope = fit.cost + SHORTEST - (1 - LEFT_OVER) * fit.replay.errors.sum()
        room = ENABLERS * (len(fit.rules) < lang.MAX_RULES)
        return best, [*(Edit(hope, rule, len(fit.rules)) for rule in enablers[:room]), *gambits]

    def _weigh(self, fit: Fit, clues: Clues, options: Ints) -> tuple[Edit | None, list[Edit]]:
        helpful, growth, errors = self._helpful(fit, clues, options)
        # There are many ways to narrow an old rule so that it spares one step. They would crowd out the others.
        is_patch = (helpful[:, lang.TEST] != lang.ALWAYS) & (helpful[:, -1] < len(fit.rules))
        patch = self._cheapest(fit, helpful[is_patch], fit.cost)
        helpful, growth, errors = helpful[~is_patch], growth[~is_patch], errors[~is_patch]
        ranks = (np.argsort(growth + weight * errors, kind="stable")[:SHORTLIST] for weight in (1, LEFT_OVER))
        general = (shortlist := helpful[np.union1d(*ranks)])[shortlist[:, lang.EVENT] != lang.DRAW]
        general[:, lang.MOVER] = lang.ANY
        helpful, growth, errors = self._helpful(
            fit, clues, np.unique(np.vstack([shortlist, general]), axis=0)
        )
        best = self._cheapest(fit, helpful, patch.cost if patch else fit.cost) or patch
        rest = fit.cost - fit.replay.errors[clues.first : clues.last + 1].sum()
        gambits: dict[tuple[float, int], Edit] = {}
        for row in np.argsort(costs := rest + growth + LEFT_OVER * errors, kind="stable").tolist():
            *rule, index = helpful[row].tolist()
            gambits.setdefault((errors[row], rule[lang.EFFECT]), Edit(costs[row], Rule(*rule), index))
        # An edit that would be cheaper, but for its errors at other steps, may only lack a test.
        limit = best.cost if best else fit.cost
        rows = helpful[rest + growth + errors < limit - 1][:NARROWED].tolist()
        if tested := [edits.narrowed(row, clues.kinds) for row in rows]:
            helpful, growth, errors = self._helpful(fit, clues, np.concatenate(tested))
            best = self._cheapest(fit, helpful[rest + growth + errors < limit], limit) or best
        return best, [edit for edit in gambits.values() if not best or edit[1:] != best[1:]]

    def _growth(self, fit: Fit, options: Ints) -> Doubles:
        return np.asarray(self._lengths(options) - fit.lengths[options[:, -1]])

    def _score(self, trial: Trial, options: Ints, costs: Doubles, limit: float) -> None:
        scratch = self.machine.words.copy()
        work = score(self.machine, self.history, trial, options, costs, limit - 1e-6, scratch)
        self.work += work + BATCH_WORK

    def _helpful(self, fit: Fit, clues: Clues, options: Ints) -> tuple[Ints, Doubles, Doubles]:
        """The edits that lessen the error of some steps, best first, with their growth and the error left."""
        first, last = clues.first, clues.last
        error, errors = float(fit.replay.errors[first : last + 1].sum()), np.zeros(len(options))
        board, ground = fit.replay.boards[first - 1], fit.replay.grounds[first - 1]
        trial = Trial(first, last, board, ground, 0 * fit.replay.errors, BATCH_EFFORT, False)
        self._score(trial, options, errors, error)
        options, errors = options[errors < error], errors[errors < error]
        order = np.argsort(errors + (growth := self._growth(fit, options)), kind="stable")
        return options[order], growth[order], errors[order]

    def _cheapest(self, fit: Fit, options: Ints, limit: float) -> Edit | None:
        """The edit with which the program costs least on the whole history, if that is below a limit."""
        if not len(options):
            return None
        errors, first = fit.replay.errors, self.history.views[0]
        costs = fit.cost - errors.sum() + self._growth(fit, options)
        to_come = np.maximum(0, errors.sum() - errors.cumsum() - HOPE * errors.max())
        self._score(
            Trial(1, len(errors) - 1, first, first, to_come, BATCH_EFFORT, True), options, costs, limit
        )
        if not np.isfinite(costs).any():
            return None
        *rule, index = options[costs.argmin()].tolist()
        return Edit(float(costs.min()), Rule(*rule), index)

    def clues(self, fit: Fit, step: int) -> Clues:
        install(self.machine, fit.rules)
        return clues_at(step, self.machine, self.history, fit.replay)

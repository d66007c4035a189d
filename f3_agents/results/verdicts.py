"""The sentences that answer a question about two methods, or about one method's training and unseen worlds."""

from f3_agents.results.profiles import Profile
from f3_agents.results.questions import LEAST_SEEDS, SIDES, Question
from f3_agents.results.runs import UNSHIFTED
from f3_agents.results.stats.intervals import Estimate
from f3_agents.results.stats.units import amount, counted, interval, listed, shown, signed
from f3_agents.storage.tests import TRAINED
from f3_envs.game import ADAPT, NO_TIERS, Metric
from f3_envs.registry import short_name

SMALL_GAP = 0.1  # in points for a rate, and as a share of the training score's size for a return
FEW_WORLDS = 10
LITTLE = 0.1  # a rate that shows no learning


def _figures(question: Question) -> str:
    unit, estimate, (a, b) = question.unit, question.estimate, map(question.seeds, SIDES)
    means = (f"{question.name(side)} {shown(unit, question.weighed({side: 1}).value)}" for side in SIDES)
    games = [short_name(env) for env in question.games]
    basis = games[0] if len(games) == 1 else f"mean of {len(games)} games"
    basis += ", with returns scaled from random play to each env's threshold" * question.scaled
    basis += f", {counted(a, 'seed')} each" if a == b else f", {a} and {b} seeds"
    corrected = f", corrected for {question.among} comparisons" * (question.among > 1)
    difference = f"{signed(unit, estimate.value)}, 95% interval {interval(unit, estimate)}{corrected}"
    return f"{', '.join(means)} (difference {difference}; {basis})"


def _budgets(ahead: Profile, behind: Profile) -> str:
    return f"had a budget of {ahead.given.steps:,} steps, and {behind.label} had {behind.given.steps:,}"


def _unlike_means(question: Question) -> str:
    """A clause for the verdict's own sentence. A baseline stands in every track."""
    pairs = [(m.a, m.b) for m, _ in question.parts if not (m.a.is_baseline or m.b.is_baseline)]
    found = [
        f"{a.label} is in the {a.given.track} track and {b.label} in the {b.given.track} track"
        for a, b in pairs
        if a.given.track != b.given.track
    ][:1]
    for side, turned in zip(SIDES, (pairs, [(b, a) for a, b in pairs]), strict=True):
        if aids := {aid for own, other in turned for aid in own.given.aids if aid not in other.given.aids}:
            found.append(f"only {question.name(side)} had {listed(sorted(aids))}")
    if question.obstacle != "budget" and question.larger_budget:  # otherwise it is the reason for no verdict
        found.append(f"{question.larger_budget[0].label} {_budgets(*question.larger_budget)}")
    return f", but {', and '.join(found)}" if found else ""


def withheld(question: Question) -> str | None:
    """Why there is no verdict about the methods, and what to do."""
    if question.obstacle == "untested":
        return f"The two sides have no scores {question.subject} that can be compared."
    if own := next((own for own in question.by_env if own.obstacle), None):
        return withheld(own)
    if question.obstacle == "failed":
        runs = ", ".join(question.failed)
        return (
            f"Some runs have no scores, and the other seeds may be the lucky ones: {runs}. Finish and score those "
            "runs, or pass --ignore-failed if the method did not cause the failure."
        )
    if question.obstacle == "seeds":
        if any(not (p.main or p.given.metered) for side in SIDES for p in question.profiles(side)):
            return "An imported model is one training, however often it plays."
        counts = {question.name(side): question.seeds(side) for side in SIDES}
        few = (f"{name} has {count}" for name, count in counts.items() if count < LEAST_SEEDS)
        return (
            f"A verdict about methods needs {LEAST_SEEDS} independent trainings of each, and {' and '.join(few)}. "
            "Train more seeds."
        )
    if question.obstacle == "budget" and question.larger_budget:
        ahead, behind = question.larger_budget
        return f"{ahead.label} is ahead, but it {_budgets(ahead, behind)}. Train both with the same --budget."
    return None


def _finding(question: Question) -> str:
    (a, b), subject, reason = map(question.name, SIDES), question.subject, withheld(question)
    figures = _figures(question) + _unlike_means(question)
    if question.obstacle and not question.has_single_policy:
        return f"No verdict {subject}: {figures}. {reason}"
    if question.disagrees:
        ahead = (listed([name for name, own in question.leaders.items() if own == side]) for side in SIDES)
        found = f"The shifts disagree: {a} is ahead under {next(ahead)}, and {b} under {next(ahead)}. "
        return f"{found}Their mean is {figures}."
    if side := question.better:
        return f"{a} is {'better' if side == 'a' else 'worse'} than {b} {subject}: {figures}."
    if side := question.better_policy:
        a, b = ("the policy " * (question.seeds(own) == 1) + question.name(own) for own in SIDES)
        how = "higher" if side == "a" else "lower"
        return f"{subject.capitalize()}, {a} scores {how} than {b}: {figures}."
    _, low, high = question.estimate
    if low == high:
        return f"No difference {subject}: {figures}."
    return (
        f"No clear difference {subject}: {figures}. With 95% confidence, {a} is at most "
        f"{amount(question.unit, high)} better and at most {amount(question.unit, -low)} worse."
    )


def verdict(question: Question) -> str:
    if not question.parts:
        return f"No verdict {question.subject}, since the two sides have no such scores that can be compared."
    if not question.by_env:
        return _finding(question)
    unscaled = listed([short_name(env) for env, match in question.games.items() if not match.scale])
    each = " ".join(_finding(own) for own in question.by_env)
    return f"Each env has its own verdict, since no reward threshold gives a scale to the returns of {unscaled}. {each}"


def explanation(name: str, unit: Metric, trained: Estimate, gap: Estimate) -> str:
    """From a method's differences from the other, in the score on training worlds and in the gap."""

    def how(part: Estimate, higher: str, lower: str) -> str:
        choice = higher if part.low > 0 else lower if part.high < 0 else "not clearly different"
        return f"{choice} ({signed(unit, part.value)}, 95% interval {interval(unit, part)})"

    return (
        f"The score of {name} on training worlds is {how(trained, 'higher', 'lower')}, and its gap between "
        f"training and unseen worlds is {how(gap, 'larger', 'smaller')}."
    )


def _weakest_shift(profile: Profile) -> str:
    changes = {name: found for name, found in profile.changes.items() if name != TRAINED}
    if not changes:
        return ""
    name = min(changes, key=lambda name: changes[name].value)
    if changes[name].high >= 0:
        return " No shift clearly lowers its score."
    return f" Its weakest test is {name}, where it scores {shown(profile.metric, profile.means[name])}."


def memorisation(profile: Profile) -> str:
    """Whether it learned the game or memorised the levels."""
    means, metric, main, count = profile.means, profile.metric, profile.main, profile.levels_trained
    game, gap = short_name(profile.env), profile.changes.get(TRAINED)
    who = profile.label + (f", trained on {counted(count, 'level')} of {game}," if count else f" on {game}")
    if main is None and ADAPT in means:
        return f"{who} scores {shown(metric, means[ADAPT])} in the test {ADAPT}, from the second level on."
    if main is None:
        return f"{who} has no score on unseen worlds."
    verb = f"has a mean {profile.return_name} of" if metric == "return" else "scores"
    score, weakest = f"{verb} {shown(metric, means[main])}", _weakest_shift(profile)
    if main == UNSHIFTED:
        return (
            f"{who} {score}. That says nothing of generalisation, since this env has no level that is known to be "
            f"new to the policy.{weakest}"
        )
    if gap is None:
        worlds, why = f"{main} worlds", "It has no score on training worlds of the same tiers"
        if profile.presumes_unseen:
            worlds, why = "worlds that are presumed to be unseen", "Its training worlds are unknown"
        return f"{who} {score} on {worlds}. {why}, so memorisation cannot be measured.{weakest}"
    worlds = f"{main} worlds"
    if profile.trained_tiers != profile.tiers(main):
        worlds = f"{main} {listed(sorted(profile.trained_tiers - {NO_TIERS}))} worlds"
    trained = means[TRAINED]
    small = SMALL_GAP * (abs(trained) if metric == "return" else 1)
    figures = (
        f"it {score} on {worlds} and {shown(metric, trained)} on its training worlds "
        f"(gap {signed(metric, gap.value)}, 95% interval {interval(metric, gap)})"
    )
    if metric != "return" and max(trained, means[main]) < LITTLE:
        return f"{who} has learned little: {figures}."
    mostly = metric != "return" and means[main] < trained / 2
    if gap.low > 0 and gap.value >= small:
        return f"{who} {'memorised' if mostly else 'partly memorised'} what it trained on: {figures}."
    if gap.high <= small:
        return f"{who} did not memorise its levels: {figures}."
    rows = profile.rows()
    _, low, high = rows[main].sample.estimate
    if len(rows[TRAINED].sample.worlds) < FEW_WORLDS and high < trained and gap.value >= small:
        # True also if those levels are easy ones, which the gap's own interval has to allow for.
        those = "that level" if count == 1 else "those levels"
        found = f"learned {those} and not the game" if mostly else f"does worse on new levels than on {those}"
        return (
            f"{who} {found}: it {score} on {worlds} (95% interval {shown(metric, low)} to {shown(metric, high)}) "
            f"and {shown(metric, trained)} on what it trained on."
        )
    if gap.value < small / 2:
        return f"{who} shows no sign of having memorised its levels: {figures}."
    return f"{who} may or may not have memorised its levels: {figures}. More seeds or worlds would tell."

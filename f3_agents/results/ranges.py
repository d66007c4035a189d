"""A policy's limits, in words."""

from collections.abc import Mapping

from f3_agents.results.stats.rates import looks_above, rate_estimate
from f3_agents.results.stats.units import shown
from f3_agents.storage.limits import Limit, Limits, Point, Replay


def setting(values: Mapping[str, float]) -> str:
    return ", ".join(f"{name}={value:g}" for name, value in values.items()) or "the nominal values"


def _failed(point: Point) -> str:
    return f"{point.failures} of {point.episodes} episodes failed"


def _beyond(limit: Limit, edge: float, end: float) -> str:
    """What is known past one end of a range: the nearest value that failed often, or else the furthest played."""
    if edge == end:
        side = "below" if end < limit.nominal else "above"
        return "" if end == limit.nominal else f"Nothing {side} {end:g} was searched."
    past = [point for point in limit.points if (point.values[limit.name] - edge) * (end - edge) > 0]
    point = max(past, key=lambda point: (point.rate, -abs(point.values[limit.name] - edge)))
    return f"At {setting(point.values)}, {_failed(point)}."


def _together(found: Limits, worst: Point) -> str:
    _, low, high = rate_estimate(worst.failures, worst.episodes)
    verdict = "No combination within these ranges was shown to fail too often."
    if low > found.max_failures:
        verdict = "These ranges do not hold together."
    return (
        f"{verdict}\nThe worst of {len(found.together)} random combinations was {setting(worst.values)}. On fresh "
        f"seeds, {_failed(worst)} there (95% interval {low:.0%} to {high:.0%})."
    )


def findings(found: Limits) -> list[str]:
    """A line break in a finding starts its evidence."""
    usual, share, lines = found.nominal, f"{100 * found.max_failures:g}%", []
    nominal = setting({limit.name: limit.nominal for limit in found.limits})
    mean = f"the mean {found.return_name} was {shown('return', usual.mean_return)}"
    evidence = f"At {nominal}, {_failed(usual)}, and {mean}."
    for limit in found.limits:
        if limit.low is None or limit.high is None:
            fails = looks_above(usual.failures, usual.episodes, found.max_failures, 0.025)
            verdict = "already fails in more than" if fails else "could not be shown to fail in at most"
            return [
                f"At the nominal values, the policy {verdict} {share} of episodes, so it has no safe range.\n"
                f"{evidence} --max-failures sets the share that is allowed."
            ]
        ends = map(_beyond, [limit] * 2, (limit.low, limit.high), limit.searched)
        lines.append(
            f"{limit.name} {limit.low:g} to {limit.high:g}: at most {share} of episodes fail.\n"
            + " ".join(filter(None, ends))
        )
    together = [_together(found, found.worst)] if found.worst else []
    return [*lines, *together, f"The policy holds at the usual (nominal) values.\n{evidence}"]


def method(found: Limits) -> str:
    how = (
        " Each range is for one parameter, with the others at their nominal values. Its ends are confirmed on fresh "
        "seeds with 95% confidence, and the values between them are checked with fewer episodes."
    )
    rule = found.failure.in_words(found.return_name)
    return f"{rule}{how * (found.limits[0].low is not None)} The search played {found.episodes:,} episodes."


def episode_in_words(replay: Replay, return_name: str) -> str:
    ending = (
        f"after {replay.steps:,} steps, when its {return_name} was {shown('return', replay.total_reward)}"
    )
    return f"At {setting(replay.values)}, an episode failed {ending}."

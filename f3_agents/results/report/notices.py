"""What a reader of a report must be told about its runs."""

import collections
from collections.abc import Iterator, Sequence

from f3_agents.results.groups import SeedGroup, by_env
from f3_agents.results.notices import PRESUMED, notices_of
from f3_agents.results.profiles import Profile
from f3_agents.results.runs import UNTRAINED, LeftOut
from f3_envs.registry import short_name


def _caveats(group: SeedGroup) -> Iterator[str]:
    first = group.runs[0]
    told = (PRESUMED, group.game.doubt)  # in its profile's notes
    yield from (text for text in notices_of(first) if text not in told)
    limit = first.result.env_args.get("time_limit") or group.game.time_limit
    if count := len({e.digest for e in first.unseen(first.main) if (e.reference_actions or 0) > limit}):
        yield f"{count} worlds take more actions to win than the time_limit of {limit}, so they score 0."
    for run in group.runs:
        yield from [f"Seed {run.seed} {UNTRAINED}."] * run.result.selected_untrained


def notices_about(
    groups: Sequence[SeedGroup], profiles: Sequence[Profile], left_out: Sequence[LeftOut]
) -> list[str]:
    found = [run.notice for run in left_out] + [note for profile in profiles for note in profile.notes]
    for env, listed in by_env(groups).items():
        found += [
            f"{short_name(env)}: {g.game.headline_reason}" for g in listed[:1] if g.game.headline_reason
        ]
        if len({group.held_out_content for group in listed if group.held_out_score is not None}) > 1:
            found.append(
                f"Not all agents on {env} were scored on the same worlds and options: they are ranked apart."
            )
    agents = collections.defaultdict(list)  # one notice for all that it is true of
    for group in groups:
        for caveat in _caveats(group):
            agents[f"On {short_name(group.env)} with {group.plan}", caveat].append(group.label)
    found += [f"{where}, for {', '.join(labels)}: {caveat}" for (where, caveat), labels in agents.items()]
    return list(dict.fromkeys(found))

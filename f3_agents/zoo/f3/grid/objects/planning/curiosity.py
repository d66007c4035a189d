"""What a move that has not been made in a state may show, from 0 to 1."""

from f3_agents.zoo.f3.grid.objects.level import Level
from f3_agents.zoo.f3.grid.objects.perception.things import State
from f3_agents.zoo.f3.grid.objects.planning.search import Edge

NEW_VISIT = 0.9  # to a thing that was never met while the panels were as they are
NEW_PLACE = 0.15  # for some thing
NEW_STATE = 0.08
FORESEEN = 0.004


def worth(level: Level, state: State, edge: Edge) -> float:
    record, forecast = level.record, edge.forecast
    assert forecast is not None
    if edge.after is None:
        promise = record.promise(state.things, forecast.selection, edge.move)
        return max(promise, NEW_PLACE) if forecast.unsure else promise
    things = edge.after.things
    if not record.visited.issuperset(record.visits(forecast)):
        return NEW_VISIT
    if things in record.seen:
        return FORESEEN
    return NEW_STATE if record.placed.issuperset(forecast.changes.items()) else NEW_PLACE

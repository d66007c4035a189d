"""What a move that has not been made in a state may show, from 0 to 1."""

from f3_agents.zoo.f3.grid.objects.level import Level
from f3_agents.zoo.f3.grid.objects.perception.things import State
from f3_agents.zoo.f3.grid.objects.planning.search import Edge

NEW_VISIT = 0.9  # to a thing that was never met while the panels were as they are
UNSURE = 0.3  # a mechanic knows that it does something, but not what
NEW_PLACE = 0.15  # for some thing
NEW_STATE = 0.08
FORESEEN = 0.004
WALKING = 0.3  # what is left of a new place or state if the avatar just walks there


def worth(level: Level, state: State, edge: Edge) -> float:
    record, forecast = level.record, edge.forecast
    assert forecast is not None
    if edge.after is None:
        promise = record.promise(state.things, forecast.selection, edge.move)
        return max(promise, UNSURE) if forecast.unsure else promise
    things = edge.after.things
    if not record.visited.issuperset(record.visits(forecast)):
        return NEW_VISIT
    if things in record.seen:
        return FORESEEN
    selects = level.scene.selection(things) != forecast.selection
    novelty = NEW_STATE if selects or record.placed.issuperset(forecast.changes.items()) else NEW_PLACE
    return novelty * WALKING if tuple(forecast.changes) == level.scene.avatar else novelty

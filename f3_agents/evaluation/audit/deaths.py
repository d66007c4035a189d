"""Drawing where on a world a policy dies."""

from collections import Counter
from collections.abc import Iterator

from PIL import Image, ImageDraw, ImageFont

from f3_agents.evaluation.audit.trials import plain_scores
from f3_agents.evaluation.loop import replay
from f3_agents.evaluation.player import Player
from f3_agents.results.failures import legend_of
from f3_agents.storage.episodes import Episode, Episodes
from f3_agents.storage.records import PASSES
from f3_agents.storage.tests import Test
from f3_envs import pictures, progress
from f3_envs.runtime.slots import Slots
from f3_envs.worlds.sets import WorldSet

EPISODES = 10  # in each pass
SUSPECTS, RETRIALS = 12, 8  # worlds that may be the worst, and episodes on each
MARK = (214, 30, 46)


def _places(player: Player, world: WorldSet, episode: Episode, sticky: float) -> Iterator[tuple[int, int]]:
    """Replay an episode, and give each pixel at which it went wrong."""
    before = None
    for slots, _ in replay(world, episode, player.env_args | {"sticky": sticky}):
        if before is not None and (place := slots.engine.mishap(slots.levels[0], before, slots.states[0])):
            yield place
        before = slots.states[0].copy()


def death_map(player: Player, worlds: WorldSet, episodes: Episodes, role: str, seed: int) -> Image.Image:
    """Of the world on which these episodes went worst."""
    world = _worst(player, episodes, worlds, seed)
    board = Image.fromarray(Slots(world, 1, **player.env_args).engine.overview(world[0].level))
    places: Counter[tuple[int, int]] = Counter()
    completed = 0
    for name, sticky in PASSES.items():
        test = Test.on(f"deaths/{name}", world, episodes=EPISODES, seed=seed, env_args={"sticky": sticky})
        for episode in player.play(test, record=True):
            completed += episode.completed
            places.update(_places(player, world, episode, sticky))
    pen, font = ImageDraw.Draw(board), ImageFont.load_default(13)
    for (x, y), count in sorted(places.items(), key=lambda item: item[1]):
        y, radius = min(y, board.height - 10), 7 + count**0.5
        pen.ellipse((x - radius, y - radius, x + radius, y + radius), MARK, "white", 2)
        pen.text((x, y), str(count), "white", font, anchor="mm")
    outcome = f"{completed} of {EPISODES * len(PASSES)} completed, half with sticky actions"
    board = pictures.with_legend(board, legend_of(world, world[0].name, player.env_args))
    return pictures.titled(board, f"{world[0].name} ({role}): {outcome}. Circles: {player.game.mishaps}.")


def _worst(player: Player, episodes: Episodes, worlds: WorldSet, seed: int) -> WorldSet:
    """One episode says little, so the worlds that did worst are played again before one is chosen."""

    def worst(played: Episodes, count: int) -> WorldSet:
        marks = Counter[str]()
        for episode, score in zip(played, plain_scores(player.game, played), strict=True):
            marks[episode.world] += score - 0.01 * (episode.deaths or 0)
        return WorldSet(worlds.game, sorted(marks, key=marks.__getitem__)[:count], worlds.file_texts())

    test = Test.on("worst", worst(episodes, SUSPECTS), episodes=RETRIALS, seed=seed, env_args={"sticky": 0.0})
    with progress.heard_by(progress.NOBODY):
        return worst(player.play(test), 1)

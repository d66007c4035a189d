"""Rulebook's training campaigns as an OpenEnv server: uvicorn openenv_rulebook:app --host 127.0.0.1"""

from openenv.core.env_server import Action, Environment, Observation, State, create_app

from f3_envs import TextGame


class Reply(Action):
    text: str


class Board(Observation):
    text: str


class Rulebook(Environment):
    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(self):
        super().__init__()
        self.game = TextGame("Rulebook", "easy/train/0..4999")
        self._state = State()

    def reset(self, seed=None, episode_id=None, **_):
        """Rollouts with the same seed play the same campaign."""
        self._state = State(episode_id=episode_id)
        return Board(text=self.game.reset(seed))

    def step(self, action, timeout_s=None, **_):
        """The reward is the RHAE of the level that this turn ended, if it ended one."""
        finished, text = len(self.game.scores), self.game.move(action.text)
        self._state.step_count += 1
        return Board(text=text, reward=sum(self.game.scores[finished:]), done=self.game.done)

    @property
    def state(self):
        return self._state


app = create_app(Rulebook, Reply, Board, env_name="rulebook", max_concurrent_envs=64)

import numpy as np

from skyline import fields as f
from skyline.drawing import RUNNER_COLOURS, draw_frame, draw_overview, runner_position
from skyline.game import GAME


def pixels(picture, colour):
    """The x and y of every pixel of a colour."""
    return np.argwhere((picture == colour).all(axis=-1))[:, ::-1]


def test_every_district_draws_and_the_runner_stays_in_frame(sample, runs):
    for level in sample("districts"):
        runner = runs([level])
        assert runner.engine.overview(level).shape[1] == int(level.data[f.WIDTH]) * 16
        for step, action in enumerate(runner.engine.solve(level)):
            runner.step(action)
            if step % 40 == 0:
                frame = runner.engine.render(runner.levels[0], runner.states[0])
                assert (frame.shape, frame.dtype) == ((288, 384, 3), np.uint8)
                assert len(pixels(frame[20:], RUNNER_COLOURS[0])) > 20


def test_runners_are_drawn_where_they_are_in_their_own_colours(runs):
    level = GAME.authored("district-01")
    three = runs([level] * 3)
    for _ in range(5):
        three.step([0, 1, 5])
    picture = draw_overview(level.data, list(three.states))
    for state, colour in zip(three.states, RUNNER_COLOURS, strict=False):
        assert np.abs(pixels(picture, colour).mean(axis=0) - runner_position(state)).max() < 4


def test_the_sight_outline_is_24_by_18_tiles(run):
    runner = run("." * 30 + "@" + "." * 30 + "G\n" + ("#" * 62 + "\n") * 12)
    frame = draw_frame(runner.level.data, [runner.state], sight=True, size=(640, 400))
    outline = pixels(frame[20:], RUNNER_COLOURS[0])
    assert tuple(np.ptp(outline, axis=0) + 1) == (24 * 16, 18 * 16)


def test_each_phase_of_a_beam_looks_different(run):
    runner = run("..!..\n@.!.G\n#####")
    looks = {}
    for _ in range(40):
        phase = runner.press(".").sees(2, 0)
        looks[phase] = draw_frame(runner.level.data, [runner.state]).tobytes()
    assert len(set(looks.values())) == len(looks) == 4

"""`f3_agents.boards` against torch's own layers, which see one cropped board at a time."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from f3_agents.boards import BoardInput, Boards, ClickHead, Pooling, ResidualLayers, packing
from f3_envs import F3Error


def random_boards(rng, colours):
    """Screens of any size, and the crop of each. Some are all margin, have none, or hold one square."""
    height, width = rng.integers(1, 13, 2)
    cells, crops = np.empty((rng.integers(1, 5), height, width), np.int64), []
    for screen in cells:
        screen[:] = rng.integers(colours)
        (top, bottom), (left, right) = (np.sort(rng.integers(side, size=2)) for side in (height, width))
        inside = screen[top : bottom + 1, left : right + 1]
        inside[:] = rng.integers(colours, size=inside.shape)
        rows, columns = np.nonzero(screen != screen[0, 0])
        crops.append(
            np.s_[min(rows) : max(rows) + 1, min(columns) : max(columns) + 1] if len(rows) else np.s_[:, :]
        )
    return torch.tensor(cells), crops


@pytest.mark.parametrize("seed", range(60))
def test_the_compiled_modules_give_torchs_outputs_and_gradients(seed):
    rng, _ = np.random.default_rng(seed), torch.manual_seed(seed)
    channels, colours = int(rng.choice([1, 5, 16, 16, 24, 32])), int(rng.choice([2, 7, 16]))
    cells, crops = random_boards(rng, colours)
    first, click = nn.Conv2d(colours, channels, 3, padding=1), ClickHead(channels)
    choice = [nn.Conv2d(channels, channels, 3, padding=1) for _ in range(2)]
    layers = ResidualLayers(choice[k] for k in rng.integers(2, size=rng.integers(4)))  # some are tied
    layers.train(seed % 4 > 0)  # in training they take Winograd's form
    nn.init.normal_(click.weight)
    extra, margin = (
        torch.randn(*cells.shape, channels, requires_grad=True),
        torch.randn(len(cells), requires_grad=True),
    )
    leaves = [extra, margin, *nn.ModuleList([first, layers, click]).parameters()]

    def ours():
        boards = Boards(cells, colours)
        x = layers(boards.convolved(first) + boards.of_screens(extra), boards)
        return torch.cat([Pooling(channels, colours)(x, boards), click(x, boards, margin)], 1)

    def torchs(k, crop):
        hot = functional.one_hot(cells[k][crop], colours).float()
        x = first(hot.permute(2, 0, 1)) + extra[k][crop].permute(2, 0, 1)
        for layer in layers:
            x = x + layer(x.relu())
        places = torch.stack(
            torch.meshgrid(*(torch.linspace(-2, 2, n) for n in cells[k].shape), indexing="ij"), 2
        )
        x, shares = x.permute(1, 2, 0), (hot / hot.sum((0, 1)).clamp(min=1)).flatten(0, 1).T
        clicks = margin[k].expand(cells[k].shape).clone()
        clicks[crop] = functional.linear(x, click.weight, click.bias)[..., 0]
        parts = shares @ x.flatten(0, 1), shares @ places[crop].flatten(0, 1), x.amax((0, 1)), clicks
        return torch.cat([part.flatten() for part in parts])

    def with_gradients(output):
        gradients = torch.autograd.grad(output.sin().sum(), leaves, create_graph=seed % 3 == 0)
        if seed % 3 == 0:  # a penalty on gradients
            gradients += torch.autograd.grad(sum(each.square().sum() for each in gradients), leaves)
        return output, *gradients

    expected = with_gradients(torch.stack([torchs(k, crop) for k, crop in enumerate(crops)]))
    for found, wanted in zip(with_gradients(ours()), expected, strict=True):
        assert (found - wanted).abs().max() <= 1e-4 * wanted.abs().max() + 1e-6


class Doubled(nn.Conv2d):
    def forward(self, planes):
        return 2 * super().forward(planes)


def plain(**changes):
    return nn.Conv2d(16, 16, **{"kernel_size": 3, "padding": 1} | changes)


def changed(change):
    change(layer := plain())
    return layer


LAYERS = {
    "dilated": lambda: plain(dilation=2, padding=2),
    "wide": lambda: plain(kernel_size=5, padding=2),
    "grouped": lambda: plain(groups=4),
    "unbiased": lambda: plain(bias=False),
    "wrapped": lambda: plain(padding_mode="circular"),
    "subclass": lambda: Doubled(16, 16, 3, padding=1),
    "sequence": lambda: nn.Sequential(plain(), nn.Tanh()),
    "normed": lambda: nn.utils.parametrizations.weight_norm(plain()),
    "hook": lambda: changed(lambda layer: layer.register_forward_hook(lambda _, x, out: out.flip(1))),
    "pre-hook": lambda: changed(lambda layer: layer.register_forward_pre_hook(lambda _, x: x[0] + 1)),
    "backward": lambda: changed(lambda layer: layer.register_full_backward_hook(lambda _, by, __: (-by[0],))),
    "patched": lambda: changed(lambda layer: setattr(layer, "forward", torch.sin)),
    "double": lambda: plain().double(),
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_changed_layer_computes_what_it_says(name):
    torch.manual_seed(0)
    layer, cells = LAYERS[name](), torch.ones(2, 5, 6, dtype=torch.long)
    cells[:, 0, 0] = 0  # so there is no margin
    boards, planes = Boards(cells), torch.randn(2, 16, 5, 6).to(next(layer.parameters())).requires_grad_()
    found = ResidualLayers([layer])(boards.of_screens(planes.permute(0, 2, 3, 1)), boards)
    wanted = (planes + layer(planes.relu())).permute(0, 2, 3, 1).flatten(0, 2)
    torch.testing.assert_close(found, wanted)
    torch.testing.assert_close(*(torch.autograd.grad(out.square().sum(), planes) for out in (found, wanted)))
    if name != "backward":
        hot = functional.one_hot(cells, 16).to(planes).permute(0, 3, 1, 2)
        torch.testing.assert_close(boards.convolved(layer), layer(hot).permute(0, 2, 3, 1).flatten(0, 2))


def test_plain_layers_are_compiled_until_a_global_hook_watches_them(monkeypatch):
    calls, compiled = [], packing.convolutions
    monkeypatch.setattr(
        packing, "convolutions", lambda channels: (calls.append("kernel"), compiled(channels))[1]
    )
    boards, layer = Boards(torch.zeros(1, 2, 2)), plain()
    boards.convolved(layer, torch.ones(4, 16))
    with nn.modules.module.register_module_forward_hook(lambda *_: calls.append("hook")):
        boards.convolved(layer, torch.ones(4, 16))
    assert calls == ["kernel", "hook"]


def test_a_large_batch_trains_with_torchs_gradients():
    torch.manual_seed(0)
    layers, cells = ResidualLayers(plain() for _ in range(6)), torch.ones(40, 9, 14, dtype=torch.long)
    cells[:, 0, 0] = 0  # so there is no margin
    boards, planes = Boards(cells), torch.randn(40, 16, 9, 14, requires_grad=True)
    for layer in layers:  # no sum comes near 0, where rounding would decide which way a ReLU's gradient goes
        layer.weight.data /= 20
    wanted = start = planes + 2 * planes.sign()
    for layer in layers:
        wanted = wanted + layer(wanted.relu())
    found = layers(boards.of_screens(start.permute(0, 2, 3, 1)), boards)
    ours, torchs = (
        (out, *torch.autograd.grad(out.sin().sum(), [start, *layers.parameters()]))
        for out in (found, wanted.permute(0, 2, 3, 1).flatten(0, 2))
    )
    for found, wanted in zip(ours, torchs, strict=True):
        assert (found - wanted).abs().max() <= 2e-5 * wanted.abs().max()


@pytest.mark.parametrize("shape", [(8, 12), (8, 12, 3)])
def test_training_refuses_any_finer_detail_and_a_seventeenth_colour(shape):
    flat, read = np.zeros((1, *shape), np.uint8), BoardInput(shape, 4)
    for place in range(flat.size):
        frames = flat.copy()
        frames.flat[place] = 1
        with pytest.raises(F3Error, match="board=false"):
            read(frames)
    for colour in range(16):
        assert (read(flat + 10 * colour)[:, 0] == colour).all()
    with pytest.raises(F3Error, match="board=false"):
        read(flat + 21)
    assert (read.eval()(flat + 21)[:, 0] == 2).all()


def test_sequences_hold_each_boards_own_squares():
    boards = Boards(torch.tensor([[[0, 0, 0], [0, 1, 0]], [[0, 0, 0], [0, 2, 3]]]))
    padded, mask = boards.sequences(x := torch.tensor([[7.0], [8], [9]]))
    assert padded[..., 0].tolist() == [[7, 0], [8, 9]] and torch.equal(padded[mask], x)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda boards: Boards(torch.tensor([[[0, 16]]])), "from 0 to 15"),
        (lambda boards: Boards(torch.tensor([[[-1, 0]]])), "from 0 to 15"),
        (lambda boards: Boards(torch.zeros(4, 4)), "row, column"),
        (lambda boards: Boards(torch.zeros(0, 4, 4)), "row, column"),
        (lambda boards: boards.means(torch.zeros(3, 16)), r"\[4, channels\]"),
        (lambda boards: boards.strongest(torch.zeros(3, 16)), r"\[4, channels\]"),
        (lambda boards: boards.convolved(plain(), torch.zeros(3, 16)), r"\[4, channels\]"),
        (lambda boards: boards.convolved(plain(stride=2)), "keep their size"),
        (lambda boards: BoardInput((8, 8, 3), 3), "cannot be divided"),
        (lambda boards: BoardInput((8, 8, 3), 2)(np.zeros((1, 4, 4), np.uint8)), "obs_mode"),
        (lambda boards: BoardInput((8, 8, 3), 2)(torch.zeros(1, 8, 8, 3)), "float32"),
    ],
)
def test_what_a_kernel_cannot_take_is_refused(call, words):
    with pytest.raises(F3Error, match=words):
        call(Boards(torch.zeros(1, 2, 2)))

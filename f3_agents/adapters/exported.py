"""A network in an ONNX or TorchScript file, as a policy that keeps the file among its arrays."""

import io
import math
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from gymnasium import spaces

from f3_agents.adapters.sampling import SlotSampler, as_array
from f3_agents.agents.interface import AgentError, Arrays, Policy, blame
from f3_agents.storage.machine import extra
from f3_envs.arrays import Array, Bytes, Ints
from f3_envs.errors import F3Error

_BY_HAND = "Call it from a function of one observation, and import that as FILE.py:NAME. See docs/import.md."


class Exported(Policy):
    """The network gets a batch of one observation. Its first output is the action, or a score for each Discrete one."""

    def __init__(self, file: Bytes, choices: Ints, shape: Ints, deterministic: bool = True) -> None:
        """`choices` is the number of Discrete actions, or 0 for any other kind. `shape` is that of one action."""
        self._arrays: Arrays = {"file": file, "choices": choices, "shape": shape}
        self.deterministic, self._sampler, self._repeats = deterministic, SlotSampler(), False
        self._open(file.tobytes())

    @classmethod
    def read(cls, path: Path, actions: spaces.Space[Any], deterministic: bool) -> Self:
        choices = np.array(actions.n if isinstance(actions, spaces.Discrete) else 0)
        with blame(f"Opening {path}"):
            file = np.frombuffer(cls._contents(path), np.uint8)
            return cls(file, choices, np.array(actions.shape, np.int64), deterministic)

    @staticmethod
    def _contents(path: Path) -> bytes:
        return path.read_bytes()

    def _open(self, contents: bytes) -> None:
        raise NotImplementedError

    def _run(self, batch: Array) -> Array:
        raise NotImplementedError

    def reset(self, slots: Ints, seeds: Ints) -> None:
        self._sampler.reset(slots, seeds)

    def act(self, obs: Array) -> Array:
        return self.act_on(np.arange(len(obs)), obs)

    def act_on(self, slots: Ints, obs: Array) -> Array:
        out = np.array([self._run(row[None]).ravel() for row in obs])
        choices, shape = self._arrays["choices"].item(), self._arrays["shape"].tolist()
        if np.isnan(out).any():
            raise AgentError("The network gave NaN.")
        if not (self._repeats or all(np.array_equal(out[0], self._run(obs[:1]).ravel()) for _ in range(20))):
            raise AgentError(
                "The network samples or keeps a state, so its episodes cannot be repeated. Export its greedy action "
                "or its scores."
            )
        self._repeats, are_scores = True, choices and out.dtype.kind == "f"
        if are_scores and out.shape[1] == choices:
            if (out >= 0).all() and np.allclose(out.sum(1), 1):  # they are probabilities
                out = torch.tensor(out).log().numpy()
            return self._sampler.choose(slots.tolist(), out, float(not self.deterministic))
        if are_scores or out.shape[1] != math.prod(shape):
            wanted = f"{choices} scores or one integer" if choices else f"an action of the shape {shape}"
            raise AgentError(
                f"The network's first output is {out.shape[1]} {out.dtype} numbers, and should be {wanted}. {_BY_HAND}"
            )
        if not self.deterministic:
            raise AgentError("The network gives actions, and no scores to sample from. Leave out --sample.")
        return out.reshape(len(out), *shape)

    def arrays(self) -> Arrays:
        return self._arrays


class TorchScript(Exported):
    def _open(self, contents: bytes) -> None:
        self._module = torch.jit.load(io.BytesIO(contents), "cpu").eval()  # type: ignore[no-untyped-call]
        self._dtype = next((weight.dtype for weight in self._module.parameters()), torch.float32)

    @torch.no_grad()
    def _run(self, batch: Array) -> Array:
        out = self._module(torch.tensor(batch, dtype=self._dtype))
        return as_array(out[0] if isinstance(out, tuple | list) else out)


class Onnx(Exported):
    @staticmethod
    def _contents(path: Path) -> bytes:
        """With the weights that an exporter put in a second file."""
        return bytes(extra("onnx", "onnx").load(path).SerializeToString())

    def _open(self, contents: bytes) -> None:
        onnx, runtime = extra("onnx", "onnx"), extra("onnxruntime", "onnx")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = runtime.InferenceSession(contents, options, ["CPUExecutionProvider"])
        if len(inputs := self._session.get_inputs()) != 1:
            raise F3Error(
                f"The network has {len(inputs)} inputs, and only the observation can be given. {_BY_HAND}"
            )
        self._input = inputs[0]
        kind = onnx.TensorProto.DataType.Value(self._input.type.removeprefix("tensor(")[:-1].upper())
        self._dtype = onnx.helper.tensor_dtype_to_np_dtype(kind)

    def _run(self, batch: Array) -> Array:
        given = batch[0] if len(self._input.shape) < batch.ndim else batch  # it was exported without a batch
        return np.asarray(self._session.run(None, {self._input.name: given.astype(self._dtype)})[0])

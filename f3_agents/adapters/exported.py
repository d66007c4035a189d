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
from f3_envs.arrays import Array, Bytes, Ints
from f3_envs.errors import F3Error

_BY_HAND = "Call it from a function of one observation, and import that as FILE.py:NAME. See docs/import.md."


class Exported(Policy):
    """The network gets a batch of one observation. Its first output is the action, or a score for each Discrete one."""

    def __init__(self, file: Bytes, deterministic: bool = True) -> None:
        self._file, self.deterministic, self._sampler = file, deterministic, SlotSampler()
        self._repeats = False
        self._open(file.tobytes())

    @classmethod
    def read(cls, path: Path, deterministic: bool) -> Self:
        with blame(f"Opening {path}"):
            return cls(np.frombuffer(cls._contents(path), np.uint8), deterministic)

    @staticmethod
    def _contents(path: Path) -> bytes:
        return path.read_bytes()

    def _open(self, contents: bytes) -> None:
        raise NotImplementedError

    def _run(self, batch: Array) -> Array:
        raise NotImplementedError

    def take_action_space(self, space: spaces.Space[Any]) -> None:
        self._space = space

    def reset(self, slots: Ints, seeds: Ints) -> None:
        self._sampler.reset(slots, seeds)

    def act(self, obs: Array) -> Array:
        return self.act_on(np.arange(len(obs)), obs)

    def act_on(self, slots: Ints, obs: Array) -> Array:
        out, space = np.array([self._run(row[None]).ravel() for row in obs]), self._space
        if np.isnan(out).any():
            raise AgentError("The network gave NaN.")
        if not (self._repeats or all(np.array_equal(out[0], self._run(obs[:1]).ravel()) for _ in range(20))):
            raise AgentError(
                "The network samples or keeps a state, so its episodes cannot be repeated. Export its greedy action "
                "or its scores."
            )
        self._repeats, is_choice = True, isinstance(space, spaces.Discrete)
        if is_choice and out.dtype.kind == "f" and out.shape[1] == spaces.flatdim(space):
            if (out >= 0).all() and np.allclose(out.sum(1), 1):  # they are probabilities
                out = torch.tensor(out).log().numpy()
            return self._sampler.choose(slots.tolist(), out, float(not self.deterministic))
        if out.shape[1] != math.prod(space.shape or ()) or (is_choice and out.dtype.kind == "f"):
            raise AgentError(
                f"The network's first output is {out.shape[1]} {out.dtype} numbers, and the env takes {space}. "
                f"{_BY_HAND}"
            )
        if not self.deterministic:
            raise AgentError("The network gives actions, and no scores to sample from. Leave out --sample.")
        return out.reshape(len(out), *(space.shape or ()))

    def arrays(self) -> Arrays:
        return {"file": self._file}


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
        return bytes(_libraries()[0].load(path).SerializeToString())

    def _open(self, contents: bytes) -> None:
        onnx, runtime = _libraries()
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


def _libraries() -> tuple[Any, Any]:
    try:
        import onnx
        import onnxruntime
    except ImportError:
        raise F3Error("An ONNX file needs the onnx extra: pip install 'f3-suite[onnx]'.") from None
    return onnx, onnxruntime

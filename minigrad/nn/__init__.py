"""Layers and losses, with PyTorch's names. Start reading at module.py.

The arguments, parameter names, shapes and starting distributions are PyTorch's too, so a state dict
loads in either direction. A layer that has parameters keeps them as `weight` and `bias`, or under
PyTorch's other names. The layers for images and sequences take a batch, or one example without the
batch axis. The tests compare their outputs, gradients and second derivatives with PyTorch's.

Parameters are float32, unless `mg.set_default_dtype` has chosen another dtype. A layer converts
NumPy data to its parameters' dtype and device. It leaves a float tensor as it is, so a float64
tensor makes the pass float64, which is slower. With `inplace=True`, a layer writes its result into
its input, which saves no memory here.

A loss refuses a target that it would have to broadcast, unless the target is one number. The losses
lack PyTorch's deprecated `size_average` and `reduce`, so pass the arguments after those by name.

There are no packed sequences, 3-d layers, adaptive max pooling or transformer decoder. To batch
sequences of different lengths, pad them at the end and leave the padding out of the loss. The last
state and the reverse direction do then see the padding.

The layers are made of plain ops, so a picture can open them, and a stepper can go through them.
"""

# ruff: noqa: F403
from typing import TYPE_CHECKING, Any

from ..missing import ON_NN, advice
from . import functional, init, utils
from .activations import *
from .attention import *
from .containers import *
from .conv import *
from .layers import *
from .losses import *
from .module import *
from .norms import *
from .pooling import *
from .recurrent import *
from .transformer import *

if not TYPE_CHECKING:  # type checkers follow the stars themselves
    __all__ = [name for name, value in vars().items() if isinstance(value, type) and name != "Any"]
    __all__ += ["functional", "init", "utils"]

    def __getattr__(name: str) -> Any:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}{advice(name, ON_NN)}")

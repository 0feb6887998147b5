"""PyTorch has `torch.utils`. This file is here so that importing it gives advice."""

from .missing import ON_MINIGRAD, advice

raise ModuleNotFoundError(f"No module named {__name__!r}{advice('utils', ON_MINIGRAD)}")

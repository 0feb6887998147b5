"""PyTorch has `torch.backends`. This file is here so that importing it gives advice."""

from .missing import ON_MINIGRAD, advice

raise ModuleNotFoundError(f"No module named {__name__!r}{advice('backends', ON_MINIGRAD)}")

"""Optimisers and schedules, with PyTorch's names and formulas. Start at optimizer.py.

An optimiser takes parameters, or groups such as `{"params": [w], "lr": 0.1}`. It leaves a parameter
with no gradient alone, and Ctrl+C never leaves half of a step behind.

For float16 weights, a step is worked out in float32, and so are the running averages. The weights
stay float16, so a step that is under about 1/2000 of a weight can be rounded away.

## Sparse gradients

With `nn.Embedding(..., sparse=True)`, a step changes only the rows that were looked up, in a time
that does not depend on the table's height.

- Plain SGD gives the same result as with a dense gradient. So does SGD with momentum, as in
  PyTorch, but every row then coasts, so it has the dense cost.
- Adam and RMSprop follow PyTorch's `SparseAdam`: their averages move in the touched rows only.
  Except in SGD with momentum, weight decay too shrinks only those rows.
- Adam's bias correction counts the table's steps, not each row's.
- All but plain SGD first merge repeated rows, and so do clipping and any step on float16 weights.
  On a GPU, merging makes the host wait.
- `LBFGS` makes the gradient dense, and gives the dense result at the dense cost.
"""

from . import lr_scheduler
from .formulas import SGD, Adam, AdamW, RMSprop
from .lbfgs import LBFGS
from .optimizer import Optimizer, clear_gradients as clear_gradients

__all__ = ["LBFGS", "SGD", "Adam", "AdamW", "Optimizer", "RMSprop", "lr_scheduler"]

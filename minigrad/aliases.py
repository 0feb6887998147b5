"""Earlier names that users' stored files still hold.

Students' copies of the first release's lessons import them, and so do pickles.
"""

import sys

from .autograd import define, sparse
from .core import op

sys.modules["minigrad.core.sparse"] = sparse
vars(op)["find_op"] = define.find_op

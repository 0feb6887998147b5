"""The compiler: a captured program becomes NumPy source, which is then what runs.

Read it in this order.

    function, capturing            capture the function, once for each kind of call
    lowering                       spell large ops out, so that their gradients can reuse the steps
    simplify                       fold constants, merge repeated instructions, and drop dead ones
    inlining, op_source, calls     get each op's text from the op's own source
    names, literals                turn names and values into safe text
    writer                         join expressions into lines, and reuse memory
    compiled                       run the source, and wrap its results
"""

from .function import compile

__all__ = ["compile"]

"""The engine: all that happens in `(a * b + a).backward()`.

Read it in this order.

    op            an op is a forward function, and one gradient rule for each input
    tensor, meta  a tensor is an array, and its place in the graph
    dispatch      the forward pass: run the op, and record a node
    node          a node is one run of an op
    backward      start from a gradient of 1, and add what reaches the leaves to their `.grad`
    loop          run each node once it has all its gradients
    rules         call a node's rules, and undo broadcasting
    accumulators  add up the gradients of a value that was used several times

These lean on methods, a table that ties `*` to `mg.multiply`, and on modes, devices and sites.

Everything else in minigrad attaches at two seams, by wrapping a function:

    mode.apply               Every op on tensors goes through it. It starts as `dispatch.apply`.
    backward_pass.run_rules  Every node of a pass goes through it. It starts as `rules.run_rules`.

A feature that wants to wrap every pass replaces `mode.run_pass`, which is handed each one to run.
"""

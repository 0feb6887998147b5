"""The records that every picture is made from. Nothing here knows an engine.

Start at `reader`, which says what an engine must supply. `graph` has the boxes, edges and frames,
`steps` a backward pass, and `numbers` the values in both.
"""

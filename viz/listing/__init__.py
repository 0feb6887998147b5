"""Pictures of a program: its listing, and a stepper for the interpreter that runs it.

`lines` and `recording` turn a program and one run of it into plain data. `picture` draws the
lines, `player.js` shows the run in any page, and `widget` puts that in a notebook.
"""

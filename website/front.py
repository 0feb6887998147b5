"""The front page: a real stepper, and a way in for each kind of reader."""

from pathlib import Path
from urllib.parse import quote

from .outputs import Outputs, fenced, raw
from .runner import shown_by

CODE = """\
import minigrad as mg
from minigrad import viz

a = mg.tensor(2.0, requires_grad=True)
b = 3 * a
loss = b * b + b
viz.stepper(loss)
"""
FIRST = "notebooks/01_what_backward_does.html"
PAGE = f"""\
---
hide-toc: true
no-search: true
---

# Watch `backward()` run

<div class="front-lede">
<p>Learn autodiff from a real engine, op by op.</p>
<p><a class="button primary" href="{FIRST}">Start lesson 1</a>
<a class="button" href="downloads.html">Download</a></p>
</div>

{{stepper}}

<div class="front-code">

{fenced("python", CODE)}

<a href="playground.html#code={quote(CODE, safe="")}">Change this code in the playground →</a>

</div>

<div class="front-ways">
<div><h2>For students</h2>
<p>Nineteen lessons mark your answers, from the chain rule to a tiny GPT.</p>
<a href="README.html#the-course">See the course →</a></div>
<div><h2>For teachers</h2>
<p>Hand out notebooks, mark a whole class, and turn any pass into slides.</p>
<a href="docs/teaching.html">Teach with it →</a></div>
<div><h2>For PyTorch users</h2>
<p>The same stepper walks your own model's graph, with nothing to port.</p>
<a href="docs/pictures.html#look-at-pytorchs-graphs">Look at your graph →</a></div>
</div>

<p class="front-more">The engine is NumPy, and <a href="docs/tour.html">you can read its core</a>
in an evening. <a href="README.html">The overview</a> has examples, and its limits.</p>
"""


def page(beside: Path) -> str:
    """`beside` is the folder in which the page will be served."""
    return PAGE.format(stepper=raw(Outputs(beside).html(shown_by(CODE))))

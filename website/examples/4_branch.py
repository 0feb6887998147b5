# A branch not taken
import minigrad as mg
from minigrad import viz

x = mg.tensor(-4.0, requires_grad=True)  # try 4.0
w = mg.tensor(3.0, requires_grad=True)
y = mg.cond(x > 0, lambda x, w: w * mg.sqrt(x), lambda x, w: -x, (x, w))

viz.stepper(y)

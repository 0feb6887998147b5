# Your own expression
import minigrad as mg
from minigrad import viz

x = mg.tensor(1.0, requires_grad=True)
loss = x * x

viz.stepper(loss)

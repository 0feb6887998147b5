# A neuron
import minigrad as mg
from minigrad import viz

w = mg.tensor(0.5, requires_grad=True)
b = mg.tensor(-0.5, requires_grad=True)
x = mg.tensor(2.0)

z = w * x + b
out = mg.tanh(z)
loss = (out - 1) ** 2

viz.stepper(loss)

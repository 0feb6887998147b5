# A diamond
import minigrad as mg
from minigrad import viz

a = mg.tensor(2.0, requires_grad=True)
b = 3 * a
left = b**2
right = 5 * b
loss = left + right

# b must wait until both of its gradients have arrived.
viz.stepper(loss, machinery=True)

# A convolution
import numpy as np

import minigrad as mg
from minigrad import viz

image = mg.tensor(np.arange(25.0).reshape(1, 1, 5, 5), requires_grad=True)
kernel = mg.tensor([[[[1.0, 0.0, -1.0], [2.0, 0.0, -2.0], [1.0, 0.0, -1.0]]]], requires_grad=True)
edges = mg.conv2d(image, kernel)
loss = (edges**2).mean()

# Step to the convolution, and click an element of a gradient to see its terms.
viz.stepper(loss)

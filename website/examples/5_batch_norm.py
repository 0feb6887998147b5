# A wrong batch norm
import numpy as np

from minigrad import viz


def forward(x):
    mean = x.mean(axis=0)
    centred = x - mean
    var = (centred**2).mean(axis=0)
    std = np.sqrt(var + 1e-5)
    return centred / std, (centred, std)


def backward(dout, cache):
    centred, std = cache
    dstd = -(dout * centred).sum(axis=0) / std**2
    dvar = dstd / std
    dcentred = dout / std + 2 * centred * dvar / len(dout)
    dmean = -dcentred.sum(axis=0)
    dx = dcentred + dmean / len(dout)
    return dx


# One line is wrong. Mend it, and run this again.
viz.check_backward(forward, backward, np.random.default_rng(0).normal(size=(4, 3)))

"""What the layers compute, as functions with PyTorch's names and arguments.

Given only arrays, they return arrays. `pad` takes PyTorch's widths, with the last axis first, and
`embedding` takes the row numbers before the table, unlike `mg.pad` and `mg.embedding`. The first
argument of `conv2d` and `max_pool2d` is called `x`, and not `input`. `help(nn)` says how the losses
differ from PyTorch's.
"""

from typing import TYPE_CHECKING

from ..ops.conv import conv2d as conv2d, max_pool2d as max_pool2d
from ..ops.layers import linear as linear
from ..ops.losses import (
    binary_cross_entropy_with_logits as binary_cross_entropy_with_logits,
    cross_entropy as cross_entropy,
    mse_loss as mse_loss,
)
from .activations import (
    elu as elu,
    gelu as gelu,
    glu as glu,
    hardsigmoid as hardsigmoid,
    hardswish as hardswish,
    hardtanh as hardtanh,
    leaky_relu as leaky_relu,
    log_softmax as log_softmax,
    logsigmoid as logsigmoid,
    mish as mish,
    prelu as prelu,
    relu as relu,
    relu6 as relu6,
    selu as selu,
    sigmoid as sigmoid,
    silu as silu,
    softmax as softmax,
    softplus as softplus,
    softsign as softsign,
    tanh as tanh,
)
from .arranging import one_hot as one_hot, pad as pad
from .attention import scaled_dot_product_attention as scaled_dot_product_attention
from .conv import (
    conv1d as conv1d,
    conv_transpose1d as conv_transpose1d,
    conv_transpose2d as conv_transpose2d,
)
from .layers import dropout as dropout, dropout2d as dropout2d, embedding as embedding
from .loss_functions import (
    binary_cross_entropy as binary_cross_entropy,
    cosine_embedding_loss as cosine_embedding_loss,
    huber_loss as huber_loss,
    kl_div as kl_div,
    l1_loss as l1_loss,
    margin_ranking_loss as margin_ranking_loss,
    nll_loss as nll_loss,
    smooth_l1_loss as smooth_l1_loss,
    triplet_margin_loss as triplet_margin_loss,
)
from .norms import (
    batch_norm as batch_norm,
    group_norm as group_norm,
    layer_norm as layer_norm,
    rms_norm as rms_norm,
)
from .pooling import (
    adaptive_avg_pool1d as adaptive_avg_pool1d,
    adaptive_avg_pool2d as adaptive_avg_pool2d,
    avg_pool1d as avg_pool1d,
    avg_pool2d as avg_pool2d,
    max_pool1d as max_pool1d,
)
from .vectors import (
    cosine_similarity as cosine_similarity,
    normalize as normalize,
    pairwise_distance as pairwise_distance,
)

if not TYPE_CHECKING:  # type checkers take the imports above
    __all__ = [name for name, value in vars().items() if callable(value)]

"""What each of PyTorch's nodes is, in minigrad's terms.

A node that is not listed is still drawn and stepped through. The list adds the order of its
operands, a name that folds and the doctor know, and minigrad's rule where the maths is the same.
"""

import re
from functools import cache
from typing import NamedTuple


class NodeKind(NamedTuple):
    label: str  # PyTorch's name for the op
    op: str  # minigrad's, or else the same
    operands: tuple[str, ...] = ()  # by the names under which PyTorch saves them, in our order
    edges: tuple[str, ...] = ()  # the operand at the end of each of `next_functions`
    same_rules: bool = False
    keeps_arguments: bool = False  # most keep only those that their backward needs


# Each entry is minigrad's op, the operands, and the edges if they are not just the operands.
SAME_RULES = {
    "Add0": "add: self other",
    "Add1": "add: self other: self",
    "Sub0": "subtract: self other",
    "Sub1": "subtract: self other: self",
    "Rsub0": "subtract: other self: self other",
    "Rsub1": "subtract: other self: self",
    "Mul0": "multiply: self other",
    "Mul1": "multiply: self other: self",
    "Div0": "divide: self other",
    "Div1": "divide: self other: self",
    "Pow0": "power: self exponent: self",
    "Mm0": "matmul: self mat2",
    "Bmm0": "matmul: self mat2",
    "Mv0": "matmul: self vec",
    "Dot0": "matmul: self tensor",
    "Addmm0": "linear: mat1 mat2 self: self mat1 mat2",
    "Where0": "where: condition self other: self other",
    "MaskedFill0": "where: mask value self: self",
    "Maximum0": "maximum: self other",
    "Minimum0": "minimum: self other",
    "MseLoss0": "mse_loss: self target",
    "Neg0": "negative: self",
    "SafeSoftmax0": "softmax: self",
    "LogSoftmax0": "log_softmax: self",
    "Transpose0": "swapaxes: self",
    "Expand0": "broadcast_to: self",
    "Unsqueeze0": "expand_dims: self",
    **dict.fromkeys(["T0", "Permute0"], "transpose: self"),
    **dict.fromkeys(["View0", "UnsafeView0", "ReshapeAlias0"], "reshape: self"),
    **dict.fromkeys(["Squeeze0", "Squeeze1", "Squeeze2"], "squeeze: self"),
    **dict.fromkeys(["Sum0", "Sum1"], "sum: self"),
    **dict.fromkeys(["Mean0", "Mean1"], "mean: self"),
    **{f"{op}0": f"{op.lower()}: self" for op in ("Exp", "Log", "Log1P", "Sqrt", "Abs", "Clone")},
    **{f"{op}0": f"{op.lower()}: self" for op in ("Sin", "Cos", "Tanh", "Sigmoid", "Softmax")},
    **{f"{op}0": f"{op.lower()}: self" for op in ("Relu", "Gelu")},
}
OTHER_RULES = {
    "Pow1": "power: self exponent",
    "Pow2": "power: self exponent: exponent",
    "MaskedFill1": "where: mask value self: self value",
    "Convolution0": "conv2d: input weight bias?",
    "NativeLayerNorm0": "layer_norm: input weight? bias?",
    "NativeBatchNorm0": "batch_norm: input weight? bias?",
    "Embedding0": "embedding: weight indices: weight",
    "NllLoss0": "nll_loss: self target: self",
    "NllLoss2D0": "nll_loss: self target: self",
    "BinaryCrossEntropyWithLogits0": "binary_cross_entropy_with_logits: self target",
    "ScaledDotProductFlashAttentionForCpu0": "attention: query key value",
    "MaxPool2DWithIndices0": "max_pool2d: self",
    "LinalgVectorNorm0": "norm: self",
    "ToCopy0": "to: self",
    "Index0": "gather: self",
    "Cat0": "concatenate",
    "IndexPut0": "put",
    "CopySlices": "put",
    **dict.fromkeys(["Select0", "Slice0"], "index: self"),
    **dict.fromkeys(["Split0", "SplitWithSizes0", "UnsafeSplit0", "Unbind0"], "split: self"),
}
# With those of SAME_RULES, the nodes from which the whole forward call can be read.
KEEP_ARGUMENTS = """
    Pow1 Pow2 MaskedFill1 Convolution0 Embedding0 MaxPool2DWithIndices0 AvgPool2D0 ToCopy0 Alias0
    NllLoss0 NllLoss2D0 BinaryCrossEntropyWithLogits0 Cat0 Stack0 Select0 Slice0 Split0 Unbind0
    SplitWithSizes0 Flip0 Tril0 Triu0 Trace0 LinalgVectorNorm0 Max0 Max1 Min0 Min1 Amax0 Amin0 Prod0
    Prod1 Var0 Std0 Cumsum0 Logsumexp0 Clamp1 ClampMin0 ClampMax0 LeakyRelu0 Softplus0 Hardtanh0
    Elu0 Silu0 LogSigmoid0 Reciprocal0 Rsqrt0 Erf0 Tan0 Atan0 Sinh0 Cosh0
"""
LABELS = {"Log1P0": "log1p", "ScaledDotProductFlashAttentionForCpu0": "flash_attention"}


@cache
def kind_of(name: str) -> NodeKind:
    """Of a built-in node's name, such as "AddmmBackward0". An operand with a ? may be absent."""
    key = re.sub(r"Backward(?=\d*$)", "", name.rpartition("::")[2])
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", key.rstrip("0123456789"))
    label = LABELS.get(key, words.lower())
    op, *lists = (SAME_RULES.get(key) or OTHER_RULES.get(key, label)).split(":")
    operands, edges = (tuple(each.split()) for each in (lists[0], lists[-1])) if lists else ((), ())
    same_rules = key in SAME_RULES
    keeps_arguments = same_rules or key in KEEP_ARGUMENTS.split()
    return NodeKind(label, op, operands, edges, same_rules, keeps_arguments)

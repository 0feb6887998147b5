"""Attention: each query takes an average of the values, weighted by how well it matches their keys.

A mask is added to the scores, so -inf hides a key. A query that may see no key gets zeros.
"""

import math
from typing import Any

import numpy as np

from ..autograd.signature import checks_settings
from ..core.devices import Shape, Value, module_of
from ..core.tensor import Tensor, unwrap
from ..ops.elementwise import where
from ..ops.layers import linear
from ..ops.shape import broadcast_to, concatenate, pad
from ..ops.softmax import softmax
from ..random import generator
from .inputs import as_input, size
from .layers import Linear, _probability, dropout, new_parameter
from .module import Module, Parameter

__all__ = ["MultiheadAttention"]


def scaled_dot_product_attention(
    query: Value,
    key: Value,
    value: Value,
    attn_mask: Value = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Value:
    """softmax(query @ key.T * scale + mask) @ value, over the last two axes: (tokens, features).

    True in `attn_mask` means that a query may see a key. With `is_causal`, none sees a later one.
    With `enable_gqa`, several heads of queries, on the axis before those, share a head of keys.

    A mask broadcasts to (..., queries, keys), and one of floats is added to the scores. A query
    that may see no key gets weights of 0.
    """
    shapes = f"a query of shape {query.shape}, a key of {key.shape} and a value of {value.shape}"
    if (
        min(query.ndim, key.ndim, value.ndim) < 2 + enable_gqa
        or query.shape[-1] != key.shape[-1]
        or key.shape[-2] != value.shape[-2]
    ):
        raise ValueError(
            f"Attention got {shapes}. They must end in ({'heads, ' * enable_gqa}tokens, features), "
            "and the key needs the query's features and the value's tokens."
        )
    if enable_gqa:
        key, value = (_shared(each, query.shape[-3]) for each in (key, value))
    masks = [_causal(query, key.shape[-2])] if is_causal else []
    if attn_mask is not None:
        masks.append(_as_scores("attn_mask", attn_mask, query, hidden=False))
    return _weights(query, key, masks, dropout_p, scale) @ value


def _weights(query: Value, key: Value, masks: list[Value], p: float, scale: Any = None) -> Value:
    scale = 1 / math.sqrt(query.shape[-1] or 1) if scale is None else scale
    scores = _named("scores", (query * scale) @ key.swapaxes(-1, -2))
    for mask in masks:
        sides = zip(mask.shape[::-1], scores.shape[::-1], strict=False)
        if mask.ndim > scores.ndim or any(n not in (1, wanted) for n, wanted in sides):
            raise ValueError(
                f"A mask of shape {mask.shape} does not fit the scores, whose shape is "
                f"{scores.shape}: they end in (queries, keys)."
            )
    if masks:
        scores = _named("masked_scores", scores + sum(masks[1:], masks[0]))
    weights = _named("weights", softmax(scores, -1))
    return dropout(weights, p)


def _named(name: str, value: Value) -> Value:
    """For pictures."""
    if isinstance(value, Tensor):
        value.name = name
    return value


def _causal(query: Value, keys: int) -> Value:
    xp = module_of(unwrap(query))
    later = xp.arange(keys) > xp.arange(query.shape[-2])[:, None]
    return _as_scores("causal_mask", later, query, hidden=True)


def _as_scores(name: str, mask: Any, like: Value, hidden: bool) -> Value:
    """A mask as numbers to add to the scores. In one of booleans, `hidden` marks what to hide."""
    if not isinstance(mask, Tensor):
        mask = Tensor(mask, device=like.device) if isinstance(like, Tensor) else mask
    if mask.dtype.kind not in "bf":
        raise TypeError(
            f"{name} must hold booleans, or floats to add to the scores, not {mask.dtype}. For a "
            "mask of 0s and 1s, pass mask != 0."
        )
    dtype = like.dtype if like.dtype.kind == "f" else float
    if mask.dtype.kind == "f":
        return mask if mask.dtype == dtype else mask.astype(dtype)
    return _named(name, where(mask == hidden, -math.inf, 0.0).astype(dtype))


def _shared(x: Value, heads: int) -> Value:
    """Each head repeated, to make so many."""
    *batch, own, tokens, features = x.shape
    if heads % own:
        raise ValueError(f"The query's {heads} heads cannot share {own} evenly.")
    repeated = broadcast_to(x[..., None, :, :], (*batch, own, heads // own, tokens, features))
    return repeated.reshape(*batch, heads, tokens, features)


class MultiheadAttention(Module):
    """Projects to queries, keys and values, and lets each head attend with its share of them.

    It takes (tokens, batch, features) unless `batch_first`. It keeps a score for every query and
    key, so time and memory grow with the square of the length. Pictures name its stages `q`, `k`,
    `v`, `scores`, `weights` and `heads`, each with an axis for the heads.
    """

    @checks_settings
    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: str | None = None,
        dtype: Any = None,
    ) -> None:
        self.embed_dim, self.num_heads = size("embed_dim", embed_dim), size("num_heads", num_heads)
        if embed_dim % num_heads:
            raise ValueError(f"num_heads, {num_heads}, must divide embed_dim, {embed_dim}.")
        self.head_dim, self.dropout = embed_dim // num_heads, _probability(dropout)
        self.kdim = embed_dim if kdim is None else size("kdim", kdim)
        self.vdim = embed_dim if vdim is None else size("vdim", vdim)
        self.batch_first, self.add_zero_attn = batch_first, add_zero_attn

        def new(values: Any) -> Parameter:
            return new_parameter(values, device, dtype)

        def xavier(*shape: int) -> Parameter:
            bound = math.sqrt(6 / sum(shape))
            return new(generator().uniform(-bound, bound, shape))

        def extra_token() -> Parameter:
            return new(generator().normal(0, embed_dim**-0.5, (1, 1, embed_dim)))

        packed = self.kdim == self.vdim == embed_dim  # then one matrix holds all three weights
        self.in_proj_weight = xavier(3 * embed_dim, embed_dim) if packed else None
        self.q_proj_weight = None if packed else xavier(embed_dim, embed_dim)
        self.k_proj_weight = None if packed else xavier(embed_dim, self.kdim)
        self.v_proj_weight = None if packed else xavier(embed_dim, self.vdim)
        self.in_proj_bias = new(np.zeros(3 * embed_dim)) if bias else None
        self.bias_k = extra_token() if add_bias_kv else None
        self.bias_v = extra_token() if add_bias_kv else None
        self.out_proj = Linear(embed_dim, embed_dim, bias, device, dtype)
        self.out_proj.bias = new(np.zeros(embed_dim)) if bias else None

    def forward(
        self,
        query: Any,
        key: Any,
        value: Any,
        key_padding_mask: Any = None,
        need_weights: bool = True,
        attn_mask: Any = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """The result, and the weights as (batch, queries, keys). True in a mask hides a key.

        As in PyTorch, that is the opposite of `scaled_dot_product_attention`. A mask of floats is
        added to the scores. `attn_mask` is (queries, keys) or (batch * heads, queries, keys), and
        `key_padding_mask` is (batch, keys). By default the weights are averaged over the heads.

        `is_causal` applies the causal mask itself, with any other mask, where PyTorch's is only a
        hint. A query that may see no key gets weights of 0, where PyTorch can give NaN.
        """
        inputs = [as_input(each, self.out_proj.weight) for each in (query, key, value)]
        self._check(*inputs)
        q, k, v = map(_named, "qkv", map(self._heads, self._projected(*inputs)))
        masks = self._masks(q, k.shape[-2], key_padding_mask, attn_mask, is_causal)
        if self.bias_k is not None:
            k, v = (self._followed_by(*pair) for pair in ((k, self.bias_k), (v, self.bias_v)))
        if self.add_zero_attn:
            k, v = (pad(x, [(0, 0)] * (x.ndim - 2) + [(0, 1), (0, 0)]) for x in (k, v))
        if added := (self.bias_k is not None) + self.add_zero_attn:  # every query may see these
            masks = [pad(mask, [(0, 0)] * (mask.ndim - 1) + [(0, added)]) for mask in masks]
        weights = _weights(q, k, masks, self.dropout * self.training)
        heads = _named("heads", weights @ v)
        # Back to the query's order of axes, with the heads side by side.
        batch_second = self._batch_second(q.ndim - 1)
        tokens = heads.transpose((2, 0, 1, 3)) if batch_second else heads.swapaxes(-3, -2)
        joined = _named("joined", tokens.reshape(inputs[0].shape))
        out = linear(joined, self.out_proj.weight, self.out_proj.bias)
        if not need_weights:
            return out, None
        return out, weights.mean(-3) if average_attn_weights else weights

    def _batch_second(self, ndim: int) -> bool:
        return ndim == 3 and not self.batch_first

    def _check(self, query: Tensor, key: Tensor, value: Tensor) -> None:
        batch = slice(1, 2) if self._batch_second(query.ndim) else slice(-2)
        widths = self.embed_dim, self.kdim, self.vdim
        if not (
            query.ndim == key.ndim == value.ndim in (2, 3)
            and (query.shape[-1], key.shape[-1], value.shape[-1]) == widths
            and key.shape[:-1] == value.shape[:-1]
            and query.shape[batch] == key.shape[batch]
        ):
            layout = "batch, tokens" if self.batch_first else "tokens, batch"
            raise ValueError(
                f"MultiheadAttention got a query of shape {query.shape}, a key of {key.shape} and "
                f"a value of {value.shape}. With batch_first={self.batch_first}, it needs "
                f"({layout}, features), with {widths} features, the same batch or none, and as "
                "many values as keys."
            )

    def _projected(self, query: Tensor, key: Tensor, value: Tensor) -> list[Tensor]:
        thirds = [slice(i * self.embed_dim, (i + 1) * self.embed_dim) for i in range(3)]
        packed, bias = self.in_proj_weight, self.in_proj_bias
        if packed is not None and query is key is value:
            together = _named("qkv", linear(query, packed, bias))
            return [together[..., third] for third in thirds]
        separate = [self.q_proj_weight, self.k_proj_weight, self.v_proj_weight]
        weights = separate if packed is None else [packed[third] for third in thirds]
        biases = [None if bias is None else bias[third] for third in thirds]
        return list(map(linear, (query, key, value), weights, biases))

    def _heads(self, x: Tensor) -> Any:
        """As (batch, heads, tokens, features), whichever way the batch came."""
        split = x.reshape(*x.shape[:-1], self.num_heads, self.head_dim)
        return (
            split.transpose((1, 2, 0, 3)) if self._batch_second(x.ndim) else split.swapaxes(-3, -2)
        )

    def _followed_by(self, x: Tensor, token: Any) -> Any:
        token = token.reshape(self.num_heads, 1, self.head_dim)
        return concatenate([x, broadcast_to(token, (*x.shape[:-2], 1, self.head_dim))], -2)

    def _masks(self, q: Tensor, keys: int, padding: Any, mask: Any, is_causal: bool) -> list[Any]:
        """Each in a shape that broadcasts to (batch, heads, queries, keys)."""

        def checked(name: str, given: Any, *shapes: Shape) -> Any:
            scores = _as_scores(name, given, q, hidden=True)
            if scores.shape not in shapes:
                allowed = " or ".join(map(str, shapes))
                raise ValueError(f"{name} must have shape {allowed}, not {scores.shape}.")
            return scores

        batch, grid = q.shape[:-3], (q.shape[-2], keys)
        masks = [_causal(q, keys)] if is_causal else []
        if mask is not None:
            mask = checked("attn_mask", mask, grid, (math.prod(q.shape[:-2]), *grid))
            masks.append(mask if mask.ndim == 2 else mask.reshape(*q.shape[:-2], *grid))
        if padding is not None:
            masks.append(checked("key_padding_mask", padding, (*batch, keys))[..., None, None, :])
        return masks

    def extra_repr(self) -> str:
        sizes = f"embed_dim={self.embed_dim}, num_heads={self.num_heads}"
        return f"{sizes}, dropout={self.dropout}, batch_first={self.batch_first}"

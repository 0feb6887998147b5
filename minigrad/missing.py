"""Names that PyTorch has and minigrad lacks, and what to write instead."""

from typing import Any

_BOTH = {
    "as_strided": "slices, or an index array",
    "bincount": "mg.zeros(n, mg.long).index_add(0, x, mg.ones_like(x))",
    "cholesky_solve": "mg.linalg.solve(L @ L.mT, b)",
    "diag_embed": "mg.diag(x) for a vector, or x[..., None] * mg.eye(n) for a batch",
    "cummax": "a loop over mg.maximum",
    "cummin": "a loop over mg.minimum",
    "index_put": "y = x.clone(); y[indices] = values",
    "index_copy": "y = x.clone(); y[index] = values",
    "index_fill": "y = x.clone(); y[index] = value",
    "kthvalue": "x.topk(k, largest=False)",
    "masked_scatter": "y = x.clone(); y[mask] = values",
    "matrix_power": "mg.linalg.matrix_power",
    "pinverse": "mg.linalg.pinv",
    "scatter_reduce": "scatter_add, for a sum",
    "tensor_split": "mg.array_split",
    **{name: f"mg.linalg.{name}" for name in ("cholesky", "det", "qr", "slogdet", "svd")},
    "logdet": "mg.linalg.slogdet",
}
ON_TENSORS = {
    **_BOTH,
    "values": "dim= to get values and indices, as in x.max(dim=1).values",
    "indices": "dim= to get values and indices, as in x.max(dim=1).indices",
    "detach_": "x = x.detach()",
    "index_put_": "x[indices] = values",
    "resize_": "x = x.reshape(shape)",
    "squeeze_": "x = x.squeeze(axis)",
    "t_": "x = x.T",
    "transpose_": "x = x.swapaxes(a, b)",
    "unsqueeze_": "x = x.unsqueeze(axis)",
    "stride": "x.data.strides, which counts bytes",
    "data_ptr": "np.shares_memory(x.data, y.data)",
    "unfold": "mg.stack of slices",
}
ON_MINIGRAD = {
    **_BOTH,
    "backends": "mg.cuda.is_available() to look for a GPU; there are no backends to set",
    "bfloat16": "mg.float32 or mg.float16",
    "jit": "mg.compile",
    "vmap": "mg.func.vmap",
    "distributions": "mg.randn, mg.rand, mg.bernoulli or mg.multinomial",
    "seed": "mg.manual_seed(number)",
    "special": "mg.erf, mg.sigmoid, mg.expm1 and the like",
    "testing": "mg.allclose, or np.testing on x.numpy()",
    "utils": "mg.checkpoint; for batches, index the data with mg.randperm(n).split(size, dim=0)",
    "set_printoptions": "np.set_printoptions",
    "set_default_device": "device= in each creation function, and model.to(device)",
    "set_default_tensor_type": "mg.set_default_dtype",
    "Size": "a tuple",
}


ON_NN = {
    "LazyLinear": "nn.Linear, and give it in_features",
    "LazyConv1d": "nn.Conv1d, and give it in_channels",
    "LazyConv2d": "nn.Conv2d, and give it in_channels",
}


def advice(name: str, table: dict[str, str]) -> str:
    return f". That is PyTorch's name. In minigrad, use {table[name]}." if name in table else ""


class Missing:
    """Explains one missing name. A `__getattr__` on Tensor would slow every attribute of it."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, tensor: Any, kind: Any = None) -> Any:
        if tensor is None:
            return self
        hint = advice(self.name, ON_TENSORS)
        raise AttributeError(f"'Tensor' object has no attribute {self.name!r}{hint}")


class Explained:
    """The base class of tensors, with a `Missing` for each name in the table."""

    __slots__ = ()
    vars().update({name: Missing() for name in ON_TENSORS})

    def __dir__(self) -> list[str]:
        return [name for name in object.__dir__(self) if name not in ON_TENSORS]

# An engine of your own
from minigrad import viz


class Value:
    def __init__(self, data, inputs=(), op=""):
        self.data, self.grad = data, 0.0
        self._prev, self._op, self._backward = inputs, op, lambda: None

    def __add__(self, other):
        out = Value(self.data + other.data, (self, other), "+")

        def backward():
            self.grad += out.grad
            other.grad += out.grad

        out._backward = backward
        return out

    def __mul__(self, other):
        out = Value(self.data * other.data, (self, other), "*")

        def backward():
            self.grad = other.data * out.grad
            other.grad = self.data * out.grad

        out._backward = backward
        return out

    def backward(self):
        order = {}

        def visit(value):
            if value not in order:
                for each in value._prev:
                    visit(each)
                order[value] = None

        visit(self)
        self.grad = 1.0
        for value in reversed(order):
            value._backward()


# It has a slip. Mend it, or paste your own engine in its place.
viz.check_engine(Value)

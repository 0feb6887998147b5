"""All of Python's state that a function can reach, noted so that a change to it is seen.

A trace runs the function once, and keeps only its ops. So the trace is right only if the function
changes nothing in Python, and stays right only while nothing that it could have read changes. One
walk, from the function through its variables, helpers and objects, serves both questions.
"""

import gc
import io
import logging
import pickle
import random
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, MappingView, Sized
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from itertools import chain
from operator import attrgetter, call, is_
from types import BuiltinMethodType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any, NamedTuple, Self, TypeAlias
from weakref import ref

import numpy as np

from ..autograd.define import DefinedOp
from ..core.devices import is_array, module_of, move
from ..core.tensor import Tensor
from ..ops.creation import DEFAULT
from . import authors

Named: TypeAlias = Iterable[tuple[str, Any]]  # values, each under the name that an error would use

ABSENT = object()
_PLAIN = (type(None), int, float, complex, str, bytes, np.generic, np.dtype)
_REPORTERS = (logging.Logger, logging.LoggerAdapter)
_STREAMS = (np.random.Generator, np.random.RandomState, np.random.BitGenerator, random.Random)
_GLOBAL_STREAMS = {"np.random": np.random.get_state, "random": random.getstate}
_ENGINE = tuple(f"minigrad.{part}" for part in ("core", "autograd", "program", "compiler", "func"))
_ENGINE += ("minigrad.tensor_array", "minigrad.random")
# Code that says one of these may use any attribute, and not only those that it names.
_ANY_NAME = {"getattr", "setattr", "vars", "__dict__", "asdict", "astuple", "attrgetter"}
# The standard modules that read the world outside, and their names that do.
_WORLD = {"time": ("time", "perf_counter"), "datetime": ("now",), "os": ("environ", "getenv")}
_LAYOUT = attrgetter("_meta.shape", "_meta.dtype", "_meta.device", "_meta.requires_grad")


class Place(NamedTuple):
    """A variable, an attribute or a container, and how to put back what it held."""

    name: str
    read: Callable[[], Any]
    write: Callable[[Any], Any]


class Reach:
    def __init__(self, roots: Named) -> None:
        self.tensors: list[Tensor] = []
        self._tensor_names: list[str] = []
        self.unseen: list[str] = []  # what could change without our knowing
        self._if_named: list[tuple[str, str]] = []  # the same, each after the word that uses it
        self.words = {"forward", "dtype"}  # the attributes that the user's code names
        self._slots: list[Place] = []  # each holds one object
        self._contents: list[Place] = []  # each reads as something to compare with ==
        self._containers: list[tuple[str, Any]] = []
        self._streams: list[tuple[str, Any]] = list(_GLOBAL_STREAMS.items())
        self._owners: list[tuple[str, Any, set[str]]] = []  # with the attributes followed so far
        self._walk([*roots, ("the default dtype", DEFAULT)])

    def remembered(self) -> Self:
        """Note how all of it stands now, for `holds`. This copies every array that was met."""
        self._readers = [slot.read for slot in self._slots]
        self._sequences = [x for _, x in self._containers]
        self._sequences += [x.values() for x in self._sequences if isinstance(x, dict)]
        self._sequences += [vars(owner) for _, owner, _ in self._owners]  # for new attributes
        self._objects, self._facts = self._objects_now(), self._facts_now()
        return self

    def holds(self) -> bool:
        """Whether all is as it was. A compiled function asks at each call, so it must be quick."""
        return self._facts_now() == self._facts and _same(self._objects_now(), self._objects)

    def in_place_of(self, old: Any, earlier: "Reach") -> Any:
        """The tensor that has taken the place of `old` since that earlier walk, or else `old`."""
        places = [n for n, x in enumerate(earlier.tensors) if x is old]
        if not places or any(x is old for x in self.tensors):
            return old
        if self._tensor_names != earlier._tensor_names:
            raise RuntimeError(
                f"The function no longer uses {earlier._tensor_names[places[0]]}, whose gradient "
                "this program gives. Capture the function again."
            )
        return self.tensors[places[0]]

    def objects(self) -> list[Any]:
        """All that it met which have attributes."""
        return [owner for _, owner, _ in self._owners]

    def _objects_now(self) -> tuple[Any, ...]:
        return *map(call, self._readers), *chain.from_iterable(self._sequences)

    def _facts_now(self) -> list[Any]:
        facts = [*map(len, self._sequences), *map(_LAYOUT, self.tensors)]
        facts += [type(owner) for _, owner, _ in self._owners]
        facts += [place.read() for place in self._contents]
        if ".grad" in self.words:
            facts += [x._meta.grad is None for x in self.tensors]
        return facts

    def run(self, caller: str, function: Callable[[], Any]) -> Any:
        """Call the function. If it changes anything here, put that back and refuse."""
        unseen = self.unseen + [what for word, what in self._if_named if word in self.words]
        if unseen:
            raise RuntimeError(
                f"The function uses {unseen[0]}, which may give something else at each call, and "
                f"{caller} would run it only once. Take what you need from it beforehand, and pass "
                "that in."
            )
        places = [*self._slots, *self._contents, *(_items(*each) for each in self._containers)]
        places += [_all_attributes(name, owner) for name, owner, _ in self._owners]
        places += [_attribute("a tensor", x._meta, "requires_grad") for x in self.tensors]
        places += [_attribute("a tensor's ", x._meta, "grad") for x in self.tensors]
        before = [(place, place.read()) for place in places]
        self._drawn: list[str] = []
        self._states = self.random_states()
        try:
            result = function()
        finally:
            changed = [(place, value) for place, value in before if not _same(place.read(), value)]
            for place, value in changed:
                place.write(value)
        if drawn := self._drawn + self._drawn_from():
            raise RuntimeError(
                f"The function draws from {drawn[0]}, and {caller} would keep those numbers for "
                "every call and sample. Draw with mg.rand and its kin, or outside the function."
            )
        if changed:
            name = changed[0][0].name
            raise RuntimeError(
                f"The function changes {name}, and {caller} would do that only once, so it "
                "has been undone. Return the new value, and assign it outside. If the change "
                "only fills a cache, call the function once beforehand."
            )
        return result

    @contextmanager
    def allowing_draws(self) -> Iterator[None]:
        """For the forward function of an op, which does run again at each call."""
        self._drawn += self._drawn_from()
        yield
        self._states = self.random_states()

    def random_states(self) -> list[tuple[str, bytes]]:
        return [(name, pickle.dumps(state())) for name, state in self._streams]

    def _drawn_from(self) -> list[str]:
        return [name for name, state in self.random_states() if (name, state) not in self._states]

    # The walk

    def _walk(self, todo: list[tuple[str, Any]]) -> None:
        seen = {id(ABSENT): ABSENT}  # holding each object keeps its id its own
        done = known = 0  # the first `done` owners were searched when `known` words were known
        while todo:
            name, value = todo.pop()
            if not isinstance(value, _PLAIN) and id(value) not in seen:
                seen[id(value)] = value
                todo += self._visit(name, value)
            if not todo:  # more code may have been found, which names more attributes
                owners = self._owners[done if known == len(self.words) else 0 :]
                done, known = len(self._owners), len(self.words)
                todo += [pair for owner in owners for pair in self._attributes(*owner)]

    def _visit(self, name: str, x: Any) -> Named:
        """Note what could change in x, and return what it leads to."""
        if isinstance(x, Tensor):
            self.tensors.append(x)
            self._tensor_names.append(name)
        elif is_array(x):
            self._contents.append(Place(name, partial(_bytes_of, x), partial(_refill, x)))
        elif isinstance(x, _STREAMS):
            self._streams.append((name, lambda: x))
        elif isinstance(x, (dict, list, set, deque, tuple, frozenset)):
            self._containers += [] if isinstance(x, (tuple, frozenset)) else [(name, x)]
            pairs = x.items() if isinstance(x, dict) else enumerate(x)
            found = [(f"{name}[{_brief(key)}]", y) for key, y in pairs if not isinstance(y, _PLAIN)]
            found += [(name, key) for key in x] if isinstance(x, dict) else []
            return [*found, *self._object(name, x)] if authors.is_users_class(type(x)) else found
        elif isinstance(x, FunctionType):
            return self._function(name, x)
        elif isinstance(x, (MethodType, BuiltinMethodType)):
            return [("self", x.__self__), (name, getattr(x, "__func__", None))]
        elif isinstance(x, (partial, property, staticmethod, classmethod)):
            parts = ("func", "args", "keywords", "fget", "fset", "__func__")
            return [(name, getattr(x, part, None)) for part in parts]
        elif isinstance(x, ref):
            return [(name, x())]
        elif isinstance(x, (MappingProxyType, MappingView)):  # each shows a dict
            return [(name, y) for y in gc.get_referents(x)]
        elif isinstance(x, ContextVar):
            return self._noted([Place(name, partial(x.get, ABSENT), x.set)])
        elif isinstance(x, ModuleType):
            self._owners += [] if authors.is_trusted(x.__name__) else [(name, x, set())]
            self._if_named += [(word, f"{name}.{word}") for word in _WORLD.get(x.__name__, ())]
        elif isinstance(x, type):
            # Of a library's class, watch only the method that people do replace.
            if not authors.is_users_class(x):
                return self._noted([_attribute(name, x, "forward")])
            self._owners.append((x.__name__, x, set()))
            return [(name, base) for base in x.__bases__]
        elif isinstance(x, DefinedOp):  # its rules are traced, and its forward function is not
            return [] if x.builtin else [(name, rule.function) for rule in x.rules]
        elif str(type(x).__module__).startswith(_ENGINE):
            return [(name, getattr(x, "__wrapped__", None))]  # as a compiled function has
        elif isinstance(x, Iterator) and not _is_output(x):
            self.unseen.append(f"the iterator {name}")
        elif not isinstance(x, (*_REPORTERS, io.IOBase)):
            return self._object(name, x)
        return []

    def _function(self, name: str, f: FunctionType) -> Named:
        code, scope = f.__code__, f.__globals__
        cells = zip(code.co_freevars, f.__closure__ or (), strict=True)
        places = [_cell(word, cell) for word, cell in cells]
        found: list[tuple[str, Any]] = [(name, f.__defaults__), (name, f.__kwdefaults__)]
        if authors.is_users(scope.get("__name__")):
            names = authors.names_in(code)
            places += [_variable(scope, word) for word in names.globals]
            found += [(word, sys.modules.get(word)) for word in names.imports]
            self._owners += [(f.__name__, f, set())] if vars(f) else []
            if code.co_name == "__init__":  # it has run already, unless the code makes another
                kind = code.co_qualname.removesuffix(".__init__").rpartition(".")[2]
                self._if_named += [(f"{kind}()", what) for what in authors.unrepeatable(f)]
            else:
                self.unseen += authors.unrepeatable(f)
                self.words |= {f"{word}()" for word in (*names.globals, *code.co_freevars)}
            places += [_attribute(name, f, word) for word in ("__code__", "__defaults__")]
            self.words |= names.attributes | names.globals
            if not all(isinstance(scope.get(word), ModuleType) for word in names.before_grad):
                self.words.add(".grad")  # a tensor's, and not only `mg.grad`
        return [*found, *self._noted(places)]

    def _object(self, name: str, x: Any) -> Named:
        kind: Any = type(x)
        has_attributes = hasattr(x, "__dict__")
        if not authors.is_users_class(kind) and (hasattr(kind, "__array__") or not has_attributes):
            if has_attributes or kind.__hash__ in (None, object.__hash__):  # may change
                with suppress(Exception):  # a lock has no pickle, and holds no value either
                    pickle.dumps(x)
                    self._contents.append(Place(name, partial(pickle.dumps, x), lambda _: None))
            return []
        slots = authors.slots_of(kind)
        if has_attributes:
            self._owners.append((name, x, set()))
        elif not (slots or isinstance(x, Sized)) and kind.__basicsize__ > object.__basicsize__:
            self.unseen.append(name)  # it is written in C
        return [(name, kind), *self._noted([_attribute(name, x, word) for word in slots])]

    def _attributes(self, name: str, owner: Any, followed: set[str]) -> Named:
        """Those that may be used. `self.losses` may grow freely if no code here names it."""
        table, words = vars(owner), self.words
        third_party = authors.is_third_party(owner)
        library = third_party and isinstance(owner, ModuleType)
        any_name = not library and not _ANY_NAME.isdisjoint(words)
        everything = any_name or authors.is_used_by_library(owner)
        places = []
        for word in table.keys() - followed:
            special = word.startswith("__")  # Python calls such a method unnamed
            if type(table[word]) is FunctionType if special else everything or word in words:
                followed.add(word)
                read, write = partial(table.get, word, ABSENT), partial(_set, owner, word)
                places.append(Place(f"{name}.{word}", read, write))
        found = self._noted(places)
        if not third_party:
            return found
        # We want a library's settings and data, and not its code or the iterators of its own.
        skipped = (FunctionType, type) if library else Iterator
        return [(word, x) for word, x in found if not isinstance(x, skipped)]

    def _noted(self, places: list[Place]) -> Named:
        self._slots += places
        return [(place.name, place.read()) for place in places]


def _same(a: Any, b: Any) -> bool:
    """The same object, or an equal number or text that was computed again."""
    if a is b or type(a) is not type(b):
        return a is b
    if type(a) is tuple:
        return len(a) == len(b) and (all(map(is_, a, b)) or all(map(_same, a, b)))
    return isinstance(a, _PLAIN) and bool(a == b)


def _brief(key: Any) -> str:
    return repr(key) if type(key) is str or (type(key) is int and abs(key) < 2**64) else "..."


def _is_output(x: Any) -> bool:
    return isinstance(x, io.IOBase) and (x.closed or x.writable())


def _cell(word: str, cell: Any) -> Place:
    def read() -> Any:
        try:
            return cell.cell_contents
        except ValueError:  # it has no value yet
            return ABSENT

    return Place(word, read, partial(_set, cell, "cell_contents"))


def _set(owner: Any, word: str, value: Any) -> None:
    if isinstance(getattr(owner, "__dict__", None), dict):
        _store(vars(owner), word, value)  # past any `__setattr__`
    elif value is not ABSENT:
        setattr(owner, word, value)
    else:
        delattr(owner, word)


def _store(table: dict[str, Any], word: str, value: Any) -> None:
    table[word] = value
    if value is ABSENT:
        del table[word]


def _variable(scope: dict[str, Any], word: str) -> Place:
    return Place(word, partial(scope.get, word, ABSENT), partial(_store, scope, word))


def _attribute(name: str, owner: Any, word: str) -> Place:
    read = partial(getattr, owner, word, ABSENT)
    return Place(f"{name}.{word}", read, partial(_set, owner, word))


def _all_attributes(name: str, owner: Any) -> Place:
    def read() -> tuple[Any, ...]:
        kind = type(owner)  # an attribute that only repeats the class's default changes nothing
        table = {k: x for k, x in vars(owner).items() if getattr(kind, k, ABSENT) is not x}
        table.pop("__slotnames__", None)  # a note that `copy.copy` leaves on a class
        return tuple(table), tuple(table.values())

    def write(before: Any) -> None:
        table = dict.fromkeys(read()[0], ABSENT) | dict(zip(*before, strict=True))
        for word, value in table.items():
            if vars(owner).get(word, ABSENT) is not value:
                _set(owner, word, value)

    return Place(f"an attribute of {name}", read, write)


def _items(name: str, x: Any) -> Place:
    def write(items: Any) -> None:
        x.clear()
        refill = x.extend if isinstance(x, (list, deque)) else x.update
        refill(dict(items) if isinstance(x, dict) else items)

    return Place(name, lambda: tuple(x.items() if isinstance(x, dict) else x), write)


def _bytes_of(x: Any) -> tuple[Any, bytes]:
    return x.shape, move(x, "cpu").tobytes()


def _refill(x: Any, before: tuple[Any, bytes]) -> None:
    with suppress(ValueError):  # it is a read-only view, or holds objects
        x[...] = module_of(x).asarray(np.frombuffer(before[1], x.dtype).reshape(before[0]))

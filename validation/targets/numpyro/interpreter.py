"""Runs a JAX program at many points at once, with one call of NumPy for each step.

XLA takes up to a second to compile a small model's density, and again for its gradient and its
prior draws. That is longer than NumPy takes for all the points of a derivation.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from jax.extend.core import Jaxpr, JaxprEqn, Literal

from analytic.spec import Array
from validation.targets.numpyro.numpy_forms import (
    Form,
    NoNumPyFormError,
    form_of,
    is_plain,
    random_form_of,
    selected,
)

#: The primitives that call another program, each with the parameter that holds it.
CALLS = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr"}


class JaxprInterpreter:
    """A function from batches for the inputs to batches for the results, as in `numpy_forms`.

    Each value has a numbered slot. What does not depend on the inputs is computed here, and equal
    steps share a slot. Only a `random` program may draw, since the draws will not be JAX's own.

    Attributes
    ----------
    widest
        The most numbers that any step makes for one point.

    Raises
    ------
    NoNumPyFormError
        If a step has no form in NumPy.
    """

    def __init__(self, program: Jaxpr, *, random: bool) -> None:
        self._random, self.widest = random, max([1, *(aval.size for aval in program.in_avals)])
        self._constants: list[Any] = [None] * len(program.in_avals)
        self._steps, self._slots = dict[int, tuple[Form, tuple[int, ...]]](), dict[object, int]()
        self._results = self._add_program(program, range(len(self._constants)))
        read = Counter([*self._results, *(k for _, own in self._steps.values() for k in own)])
        self._readers = [read[slot] for slot in range(len(self._constants))]

    def _add_program(self, program: Jaxpr, inputs: Sequence[int]) -> list[int]:
        """Add its steps, given the slots of its inputs, and return the slots of its results."""
        constants = map(self._add_constant, program.constvars, program.consts)
        slots = dict(zip([*program.constvars, *program.invars], [*constants, *inputs], strict=True))

        def slot_of(each: Any) -> int:
            return self._add_constant(each, each.val) if isinstance(each, Literal) else slots[each]

        for step in program.eqns:
            operands = tuple(map(slot_of, step.invars))
            if called := CALLS.get(step.primitive.name):
                results = self._add_program(step.params[called], operands)
            else:
                results = [self._add_step(step, operands, k) for k in range(len(step.outvars) or 1)]
            slots.update(zip(step.outvars, results, strict=True))
        return [*map(slot_of, program.outvars)]

    def _add_constant(self, variable: Any, value: Any) -> int:
        if not is_plain(variable.aval):
            raise NoNumPyFormError
        # A copy, since the user may later change an array that the model read.
        batch = np.array(value, variable.aval.dtype)[..., None]
        key = batch.dtype, batch.shape, batch.tobytes()
        if key not in self._slots:
            self._slots[key] = len(self._constants)
            self._constants.append(batch)
        return self._slots[key]

    def _add_step(self, step: JaxprEqn, operands: tuple[int, ...], result: int) -> int:
        # One slot may stand for arrays of several shapes, which repeat the same entries.
        shapes = tuple(each.aval.shape for each in step.invars)
        key = step.primitive, operands, shapes, repr(step.params), result
        if key not in self._slots:
            known = [self._constants[slot] for slot in operands]
            constant = all(batch is not None for batch in known)
            draws = self._random and not constant and random_form_of(step)
            form = draws or form_of(step, known, result)
            self._slots[key] = len(self._constants)
            self._constants.append(form(*known) if constant else None)
            if not constant:
                self._steps[self._slots[key]] = form, operands
                self.widest = max(self.widest, step.outvars[result].aval.size)
        return self._slots[key]

    def __call__(self, *batches: Array) -> list[Array]:
        """Work back from the results, so that a branch which no entry takes is never computed."""
        values, readers, wanted = self._constants.copy(), self._readers.copy(), [*self._results]
        values[: len(batches)] = batches
        while wanted:
            if values[slot := wanted.pop()] is not None:
                continue
            form, operands = self._steps[slot]
            needed = operands
            if form is selected:
                form, needed = _branch(values[operands[0]], operands)
            if missing := [each for each in needed if values[each] is None]:
                wanted += slot, *missing
                continue
            values[slot] = form(*[values[each] for each in needed])
            # An array is dropped after its last use, so that the next takes its place in the cache.
            for each in operands:
                readers[each] -= 1
                if not readers[each]:
                    values[each] = None
        return [values[slot] for slot in self._results]


def _branch(condition: Array | None, operands: tuple[int, ...]) -> tuple[Form, tuple[int, ...]]:
    """Return the form of a selection and the operands that it needs, given its `condition`."""
    if condition is None:
        return selected, operands[:1]
    taken = np.count_nonzero(condition)
    if 0 < taken < condition.size:
        return selected, operands
    return np.asarray, (operands[2 if taken else 1],)

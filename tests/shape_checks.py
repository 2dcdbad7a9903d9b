"""The checker that jaxtyping's import hook puts on every function under test.

It holds arrays, and tuples of them, to their annotated shape and dtype. NumPy's arrays and JAX's
count alike, as they do for JAX's functions. All other annotations are left to mypy.
"""

import functools
import inspect
import types
import typing

from jaxtyping import AbstractArray


def checked(function):
    """jaxtyping passes a stand-in that takes the real function's arguments, and then its result."""
    signature = inspect.signature(function)
    tests = {
        name: (parameter.annotation, test)
        for name, parameter in signature.parameters.items()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        and (test := _test_of(parameter.annotation))
    }
    result_test = _test_of(signature.return_annotation)
    if not tests and not result_test:
        return function

    @functools.wraps(function)
    def check(*args, **kwargs):
        given = signature.bind(*args, **kwargs).arguments
        for name, (annotation, test) in tests.items():
            if name in given and not test(given[name]):
                raise TypeError(f"{name} is not {annotation}")
        result = function(*args, **kwargs)
        if result_test and not result_test(result):
            raise TypeError(f"the result is not {signature.return_annotation}")
        return result

    return check


def _test_of(annotation):
    """A test of values, or None if the annotation promises no shape."""
    if isinstance(annotation, type) and issubclass(annotation, AbstractArray):
        any_array = annotation.dtype[typing.Any, annotation.dim_str]
        return lambda value: isinstance(value, any_array)
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if origin not in (typing.Union, types.UnionType, tuple) or ... in parts:
        return None
    tests = [_test_of(part) for part in parts]
    if not any(tests):
        return None
    if origin is tuple:
        return lambda values: all(t(v) for t, v in zip(tests, values, strict=True) if t)
    return lambda value: not hasattr(value, "shape") or any(t(value) for t in tests if t)

"""Keeping `torch.compile` out of the package's code.

It rewrites every function that a compiled one calls, and drops a variable after its last use. That
frees an array while the library still has its address, even one of NumPy's.
"""

import functools
import sys
from collections.abc import Callable
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")


def uncompiled(function: Callable[Arguments, Answer]) -> Callable[Arguments, Answer]:
    """For each way into the package that gives the library an array."""
    disabled: list[Callable[Arguments, Answer]] = []

    @functools.wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Answer:
        # The compiler takes a second to import, and nothing is compiled until someone has done so.
        if "torch._dynamo" not in sys.modules:
            return function(*arguments, **keywords)
        if not disabled:
            disabled.append(sys.modules["torch"].compiler.disable(function))
        return disabled[0](*arguments, **keywords)

    return call

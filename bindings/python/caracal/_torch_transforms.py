"""Stepping out of the transforms of `torch.func`, whose tensors have no memory to show."""

from collections.abc import Callable
from typing import NoReturn, TypeVar

import torch

from ._errors import invalid
from ._packages import Array

Answer = TypeVar("Answer")


class _Outside(torch.autograd.Function):  # type: ignore[misc]
    """The transforms call `forward` with a plain tensor, and do not see what it does."""

    @staticmethod
    def forward(work: Callable[[Array], None], tensor: Array) -> None:
        work(tensor)

    @staticmethod
    def setup_context(*unused: object) -> None:
        pass

    @staticmethod
    def vmap(*unused: object) -> NoReturn:
        raise invalid(
            "torch.func.vmap may map over b, but not over a matrix or its values: "
            "give splu_batch all the values at once"
        )


def outside_transforms(work: Callable[[Array], Answer], detached: Array) -> Answer:
    """Calls `work` with the numbers of a tensor."""
    answers = []  # the transforms would wrap the tensors of one that `forward` returned
    _Outside.apply(lambda plain: answers.append(work(plain)), detached)
    return answers[0]

"""Fixtures that the tests share."""

from collections import Counter

import pytest

from caracal._solver import Solver


@pytest.fixture
def calls(monkeypatch: pytest.MonkeyPatch) -> Counter[str]:
    """Counts the calls of the library by name, such as "analyze" and "factor_view"."""
    counts: Counter[str] = Counter()
    run = Solver.run

    def counted(solver: Solver, name: str, *arguments: object) -> None:
        counts[name] += 1
        run(solver, name, *arguments)

    monkeypatch.setattr(Solver, "run", counted)
    return counts

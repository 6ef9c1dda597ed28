"""Rough sets on the UCI tables, and on large random ones."""

import contextlib
from functools import partial

import numpy as np

from benchmarks.measure import best_times, main, report
from benchmarks.suites.roughset import measurements, random_table
from omsfast import TooLargeError, roughset

KNOWN = {"zoo": (33, 5, 2), "vote": (3, 9, 7), "mushroom": (292, 4, 0)}


def read_table(data, name):
    """The attributes and the decision, as text."""
    lines = (data / "tables" / f"{name}.data").read_text().strip().splitlines()
    if name == "zoo":
        cells = np.array([line.strip("() ").split() for line in lines])
        return cells[:, 1:-1], cells[:, -1]
    cells = np.array([line.split(",") for line in lines[1:]])
    return cells[:, 1:], cells[:, 0]


def timed(work, call, target="", repeats=5):
    report(work, f"{1e3 * best_times(call, repeats=repeats)[0]:,.1f} ms", target)


def uci(data):
    for name, known in KNOWN.items():
        table = read_table(data, name)
        reducts = roughset.reducts(*table)
        found = len(reducts), len(reducts[0]), len(roughset.core(*table))
        report(f"{name}: reducts, the smallest, the core", str(found), str(known))
        timed(f"{name}: all reducts", partial(roughset.reducts, *table), repeats=2)
        timed(
            f"{name}: one reduct, of {len(roughset.reduct(*table))}",
            partial(roughset.reduct, *table),
            "50 ms" if name == "mushroom" else "",
            repeats=2,
        )


def large(_):
    for values, gaps in (4, 0), (4, 0.1), (2, 0.3):
        call = partial(roughset.reduct, *random_table(100_000, 200, values, gaps))
        timed(f"a reduct of 100,000 x 200, {values} values, {gaps:.0%} missing", call, "5 s", 1)


def refusals(_):
    def refuse(table):
        with contextlib.suppress(TooLargeError):
            roughset.reducts(*table)
            raise AssertionError("this table was meant to have too many reducts")

    for rows, width in (100, 50), (100_000, 200):
        call = partial(refuse, random_table(rows, width))
        timed(f"refusing all reducts of {rows:,} x {width}", call, repeats=1)


def selection(_):
    for rows in 50, 3000:
        numbers, decision = measurements(rows, 400)
        table = roughset.discretise(numbers)
        timed(f"discretise, {rows:,} x 400", partial(roughset.discretise, numbers), repeats=3)
        timed(f"relevance, {rows:,} x 400", partial(roughset.relevance, table, decision), repeats=3)


if __name__ == "__main__":
    main(__doc__, [uci, large, refusals, selection], needs_data=True)

"""Rough sets by their definitions, on lists of rows in which None is missing."""

from itertools import combinations


def differences(first, second):
    pairs = enumerate(zip(first, second, strict=True))
    return {at for at, (a, b) in pairs if a is not None and b is not None and a != b}


def tolerance_class(table, row, attributes):
    return {
        other
        for other in range(len(table))
        if differences(table[row], table[other]).isdisjoint(attributes)
    }


def lower(table, concept, attributes):
    return {row for row in range(len(table)) if tolerance_class(table, row, attributes) <= concept}


def upper(table, concept, attributes):
    return {row for row in range(len(table)) if tolerance_class(table, row, attributes) & concept}


def positive_region(table, decision, attributes):
    return {
        row
        for row in range(len(table))
        if all(
            decision[other] == decision[row] for other in tolerance_class(table, row, attributes)
        )
    }


def reducts(table, decision):
    """The shortest first, and then in dictionary order."""
    everything = range(len(table[0]))
    whole = positive_region(table, decision, everything)
    found = []
    for size in range(len(everything) + 1):
        for subset in combinations(everything, size):
            is_minimal = not any(set(shorter) <= set(subset) for shorter in found)
            if is_minimal and positive_region(table, decision, subset) == whole:
                found.append(list(subset))
    return found

"""Random numbers inside kernels, from a xorshift word that is part of the caller's state."""

import math

import numpy as np

from nudgelab.rt_core.compiled.jit import inline
from nudgelab.rt_core.compiled.records import Record


class Random(Record):
    word: np.uint64


def seed_from(random: Random, source: np.random.Generator) -> None:
    random.word = source.integers(1, 2**63, dtype=np.uint64)


@inline
def _next_word(random: Random) -> np.uint64:
    word = random.word
    word ^= word << np.uint64(13)
    word ^= word >> np.uint64(7)
    word ^= word << np.uint64(17)
    random.word = word
    return word


@inline
def uniform(random: Random) -> float:
    """From zero up to, but not including, one."""
    return float(_next_word(random) >> np.uint64(11)) / 2.0**53


@inline
def noise(random: Random) -> float:
    """Unit variance and nearly normal: the sum of a word's four quarters."""
    word, quarters = _next_word(random), 0.0
    for shift in range(0, 64, 16):
        quarters += float((word >> np.uint64(shift)) & np.uint64(0xFFFF))
    return (quarters / 65535.0 - 2.0) * math.sqrt(3.0)

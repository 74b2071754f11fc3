"""Seeded records with two numbers and a category."""

import json
import random


def records(count, seed=0):
    draw = random.Random(seed)
    return [
        {
            "ms": round(draw.triangular(20, 80), 2),
            "kb": round(draw.gauss(4, 0.8), 2),
            "zone": draw.choices("abc", [6, 3, 1])[0],
        }
        for _ in range(count)
    ]


def encoded(items):
    """Records as messages. Bytes and None pass as they are."""
    return [i if i is None or isinstance(i, bytes) else json.dumps(i).encode() for i in items]

"""Principal components: where fitting starts from, and what its quality is compared with."""

import numpy as np

from kref.records.columns import Floats

_EXACT_UP_TO = 400


def principal_axes(features: Floats, count: int) -> Floats:
    """The leading directions of variance, a column each; fewer if there are fewer features."""
    centred = features - features.mean(axis=0)
    if centred.shape[1] <= _EXACT_UP_TO:
        axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :count]
    else:
        basis = _leading_subspace(centred, count + 12)
        reduced = centred @ basis
        axes = basis @ np.linalg.eigh(reduced.T @ reduced)[1][:, ::-1][:, :count]
    return oriented(axes)


def oriented(vectors: Floats) -> Floats:
    """Eigenvectors, a column each, with their arbitrary signs made the same on every machine."""
    signs = np.sign(vectors[abs(vectors).argmax(axis=0), np.arange(vectors.shape[1])])
    return np.asarray(vectors * signs)


def _leading_subspace(centred: Floats, size: int) -> Floats:
    """Block Krylov iteration, whose cost is linear in the number of features."""
    block = np.random.default_rng(0).standard_normal((centred.shape[1], size))
    found = []
    for _ in range(6):
        block = np.linalg.qr(centred.T @ (centred @ block))[0]
        found.append(block)
    return np.asarray(np.linalg.qr(np.hstack(found))[0])

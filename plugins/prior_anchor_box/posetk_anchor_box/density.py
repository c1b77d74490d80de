"""The density of any subset of a pose's parts, invariant to translation and scale."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

import posetk
from posetk.components import get_name_indices
from posetk.typing import Array, FloatArray, IntArray

_COORDINATES_PER_PART = 4
_MAX_COMPONENT_COUNT = 12
_POSES_PER_COMPONENT = 120
_NOISE_STD_PER_HEIGHT = 0.016
"""The error of a detected endpoint, which is added to every component's covariance."""
_CACHE_SIZE = 1024
_CHUNK_SIZE = 2048


class _Marginal(NamedTuple):
    """The mixture's K components for D displacements."""

    whitening: FloatArray
    """(K * D, D)"""
    whitened_means: FloatArray
    """(K * D, 1)"""
    log_normalizers: FloatArray
    """(K, 1), including the component weights."""


class PoseDensity:
    """A Gaussian mixture over the endpoints of P parts at scale 1.

    A Gaussian's marginal is a Gaussian, so the density of a partial configuration is exact.

    Args:
        weights: (K,) the components' probabilities.
        means: (K, 4P): x and y of each part's start and end.
        covariances: (K, 4P, 4P).
    """

    def __init__(self, weights: FloatArray, means: FloatArray, covariances: FloatArray) -> None:
        self.weights = weights
        self.means = means
        self.covariances = covariances
        self._get_marginal = lru_cache(_CACHE_SIZE)(self._compute_marginal)

    @classmethod
    def fit(cls, poses: posetk.Batch, seed: int) -> Self:
        """Fit the mixture to poses in which every part is present."""
        from sklearn.mixture import GaussianMixture

        endpoints = poses.ends().astype(float) / poses.scale[:, None, None, None]
        endpoints -= endpoints[:, :1].mean(2, keepdims=True)
        mixture = GaussianMixture(
            int(np.clip(len(poses) // _POSES_PER_COMPONENT, 1, _MAX_COMPONENT_COUNT)),
            reg_covar=(_NOISE_STD_PER_HEIGHT * poses.skeleton.height) ** 2,
            random_state=seed % 2**32,
        )
        mixture.fit(endpoints.reshape(len(poses), -1))
        arrays = mixture.weights_, mixture.means_, mixture.covariances_
        return cls(*(array.astype(np.float32) for array in arrays))

    @classmethod
    def from_model(cls, skeleton: posetk.Skeleton, model: Mapping[str, Array]) -> Self:
        """Return the density of the skeleton's parts, from the arrays of `to_model` and `parts`."""
        indices = _get_coordinate_indices(get_name_indices(skeleton.parts, model["parts"]))
        weights = model["weights"].ravel()
        means = model["means"][:, indices]
        covariances = model["covariances"][:, indices][:, :, indices]
        if not len(weights) == len(means) == len(covariances):
            raise ValueError(
                "'weights', 'means' and 'covariances' must have equal lengths, got "
                f"{len(weights)}, {len(means)} and {len(covariances)}"
            )
        if weights.min() <= 0:
            raise ValueError(f"'weights' must be > 0, got {weights.min()}")
        if (eigenvalue := np.linalg.eigvalsh(covariances).min()) <= 0:
            raise ValueError(
                f"'covariances' must be positive definite, got eigenvalue {eigenvalue}"
            )
        return cls(weights, means, covariances)

    def to_model(self) -> dict[str, Array]:
        """Return plain arrays for a model file."""
        return {"weights": self.weights, "means": self.means, "covariances": self.covariances}

    def compute_log_density(self, batch: posetk.Batch) -> FloatArray:
        """Return (N,): the log density of the present endpoints relative to the first of them.

        The unit is pixels at scale 1. A row with no part gets 0.
        """
        log_densities = np.zeros(len(batch), np.float32)
        if not len(batch):
            return log_densities
        rows, parts = np.nonzero(batch.present)
        endpoints = _compute_endpoints(batch, rows, parts)
        first_entries = np.searchsorted(rows, np.arange(len(batch)))
        for group in group_by_presence(batch):
            group_parts = np.flatnonzero(batch.present[group[0]])
            if not len(group_parts):
                continue
            marginal = self._get_marginal(tuple(group_parts.tolist()))
            for start in range(0, len(group), _CHUNK_SIZE):
                chunk = group[start : start + _CHUNK_SIZE]
                entries = first_entries[chunk, None] + np.arange(len(group_parts))
                points = endpoints.take(entries, axis=0).reshape(len(chunk), -1, 2)
                displacements = (points[:, 1:] - points[:, :1]).reshape(len(chunk), -1)
                log_densities[chunk] = _evaluate_mixture(marginal, displacements)
        return log_densities

    def _compute_marginal(self, parts: tuple[int, ...]) -> _Marginal:
        indices = _get_coordinate_indices(list(parts))
        dimension = len(indices) - 2
        subtract_first = np.hstack([-np.tile(np.eye(2), (dimension // 2, 1)), np.eye(dimension)])
        means = self.means[:, indices] @ subtract_first.T
        covariances = (
            subtract_first @ self.covariances[:, indices][:, :, indices] @ subtract_first.T
        )
        whitening = np.linalg.inv(np.linalg.cholesky(covariances))
        log_normalizers = np.log(self.weights) - dimension / 2 * np.log(2 * np.pi)
        log_normalizers = log_normalizers + np.log(whitening.diagonal(0, 1, 2)).sum(1)
        return _Marginal(
            whitening.reshape(-1, dimension).astype(np.float32),
            (whitening @ means[..., None]).reshape(-1, 1).astype(np.float32),
            log_normalizers[:, None].astype(np.float32),
        )


def group_by_presence(batch: posetk.Batch) -> list[IntArray]:
    """Return the row indices of each set of present parts, in increasing order within a set."""
    keys = np.packbits(batch.present, axis=1)
    order = np.lexsort(keys.T)
    sorted_keys = keys.take(order, axis=0)
    return np.split(order, 1 + np.flatnonzero((sorted_keys[1:] != sorted_keys[:-1]).any(1)))


def _get_coordinate_indices(parts: list[int]) -> IntArray:
    offsets = np.arange(_COORDINATES_PER_PART)
    return (_COORDINATES_PER_PART * np.array(parts)[:, None] + offsets).ravel()


def _compute_endpoints(batch: posetk.Batch, rows: IntArray, parts: IntArray) -> FloatArray:
    """Return (M, 4) `Batch.ends` at scale 1, for only M (row, part) entries."""
    entries = rows * batch.present.shape[1] + parts
    angles = batch.angle.take(entries)
    half_lengths = batch.elongation.take(entries) * batch.skeleton.lengths.take(parts) / 2
    x, y = batch.centre.reshape(-1, 2).take(entries, axis=0).T / batch.scale.take(rows)
    dx = np.sin(angles) * half_lengths
    dy = np.cos(angles) * half_lengths
    return np.column_stack([x - dx, y - dy, x + dx, y + dy])


def _evaluate_mixture(marginal: _Marginal, displacements: FloatArray) -> FloatArray:
    """Return the (N,) log densities of (N, D) `displacements`."""
    residuals = marginal.whitening @ displacements.T
    residuals -= marginal.whitened_means
    residuals = residuals.reshape(len(marginal.log_normalizers), -1, len(displacements))
    log_terms = marginal.log_normalizers - np.einsum("kdn,kdn->kn", residuals, residuals) / 2
    largest = log_terms.max(0)
    return largest + np.log(np.exp(log_terms - largest).sum(0))

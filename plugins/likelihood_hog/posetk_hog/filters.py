"""Linear filters over cells, one for each part at each of several angles."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from posetk.runtime import map_in_threads, single_threaded_blas
from posetk.typing import Array, FloatArray
from posetk_hog.features import CHANNEL_COUNT

ANGLE_COUNT = 16
WINDOW_SIZE = 13
"""In cells: a part, and enough context to show what it is joined to."""
FILTER_SIZE = WINDOW_SIZE**2 * CHANNEL_COUNT
_PADDING = WINDOW_SIZE // 2
_FFT_SIZE = 32
_BAND_HEIGHT = _FFT_SIZE - WINDOW_SIZE + 1
"""The number of output rows that one transform yields."""


class FilterBank:
    """Correlates cell features with many filters.

    It uses overlap-save along the rows, and a matrix product along the columns and channels, which
    takes a quarter of the arithmetic of a direct product. The short transforms are matrix products
    too, because those are faster than an FFT along a strided axis.

    Args:
        weights: (filters, FILTER_SIZE), each a flattened (row, column, channel) window.
        biases: (filters,)
    """

    def __init__(self, weights: FloatArray, biases: FloatArray) -> None:
        self.weights = weights.astype(np.float32)
        self.biases = biases.astype(np.float32).reshape(len(weights))
        self._dft = np.fft.rfft(np.eye(_FFT_SIZE), axis=0).astype(np.complex64)
        identity = np.eye(len(self._dft))
        # Acts on the real parts of all frequencies, followed by their imaginary parts.
        inverse_dft = np.fft.irfft(np.hstack([identity, 1j * identity]), _FFT_SIZE, axis=0)
        self._inverse_dft = inverse_dft[:_BAND_HEIGHT].astype(np.float32)
        filter_rows = self.weights.T.reshape(WINDOW_SIZE, -1)
        with single_threaded_blas():
            spectra = self._dft[:, :WINDOW_SIZE].conj() @ filter_rows
        self._spectra = spectra.reshape(len(self._dft), WINDOW_SIZE * CHANNEL_COUNT, len(weights))

    def apply_filters(self, features: FloatArray) -> FloatArray:
        """Return (filters, rows, columns) responses to zero-padded (rows, columns, C) `features`."""
        row_count, column_count, _ = features.shape
        bottom_padding = _PADDING + -row_count % _BAND_HEIGHT
        padded = np.pad(features, ((_PADDING, bottom_padding), (_PADDING, _PADDING), (0, 0)))
        rows = padded.reshape(len(padded), -1)
        responses = np.empty((len(self.weights), row_count, column_count), np.float32)

        def process_band(top: int) -> None:
            spectrum = self._dft @ rows[top : top + _FFT_SIZE]
            windows = sliding_window_view(spectrum, WINDOW_SIZE * CHANNEL_COUNT, axis=1)
            products = np.ascontiguousarray(windows[:, ::CHANNEL_COUNT]) @ self._spectra
            components = np.concatenate([products.real, products.imag])
            band = self._inverse_dft[: row_count - top] @ components.reshape(len(components), -1)
            band = band.reshape(len(band), column_count, -1) + self.biases
            responses[:, top : top + _BAND_HEIGHT] = band.transpose(2, 0, 1)

        with single_threaded_blas():
            map_in_threads(process_band, range(0, row_count, _BAND_HEIGHT))
        return responses


def get_cell_windows(features: Array) -> Array:
    """Return a (rows, columns, WINDOW_SIZE, WINDOW_SIZE * C) view of the window around each cell."""
    padded = np.pad(features, ((_PADDING, _PADDING), (_PADDING, _PADDING), (0, 0)))
    rows = padded.reshape(len(padded), -1)
    return sliding_window_view(rows, (WINDOW_SIZE, WINDOW_SIZE * CHANNEL_COUNT))[:, ::CHANNEL_COUNT]

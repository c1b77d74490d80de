"""Boosted regression trees with a vector in each leaf: inference and training."""

import numpy as np


# pythran export add_leaves(uint8[:], uint32[:], uint32[:,:] order(C), uint8[:,:] order(C), uint64[:,:,:,:] order(C), uint64[:,:,:] order(C))
def add_leaves(
    features: np.ndarray,
    cells: np.ndarray,
    offsets: np.ndarray,
    thresholds: np.ndarray,
    leaves: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add every tree's leaf to each cell's `sums`. Outputs are in blocks of four 4-lane words.

    Node n, counted from 1, tests features[cell + offsets[n]] > thresholds[n] and leads to 2n or
    2n + 1. Eight cells descend together to hide the latency of each step, so `len(cells)` must be
    a multiple of 8.
    """
    leaf_count = np.uint64(leaves.shape[2])
    block_count = leaves.shape[1]
    two = np.uint64(2)
    one = np.uint64(1)
    leaf_nodes = np.empty(len(cells), np.uint64)
    for tree in range(leaves.shape[0]):
        offset = offsets[tree]
        threshold = thresholds[tree]
        for group in range(len(cells) // 8):
            start = 8 * group
            a, b, c, d, e, f, g, h = one, one, one, one, one, one, one, one
            while a < leaf_count:
                a = two * a + np.uint64(features[cells[start] + offset[a]] > threshold[a])
                b = two * b + np.uint64(features[cells[start + 1] + offset[b]] > threshold[b])
                c = two * c + np.uint64(features[cells[start + 2] + offset[c]] > threshold[c])
                d = two * d + np.uint64(features[cells[start + 3] + offset[d]] > threshold[d])
                e = two * e + np.uint64(features[cells[start + 4] + offset[e]] > threshold[e])
                f = two * f + np.uint64(features[cells[start + 5] + offset[f]] > threshold[f])
                g = two * g + np.uint64(features[cells[start + 6] + offset[g]] > threshold[g])
                h = two * h + np.uint64(features[cells[start + 7] + offset[h]] > threshold[h])
            (
                leaf_nodes[start],
                leaf_nodes[start + 1],
                leaf_nodes[start + 2],
                leaf_nodes[start + 3],
            ) = a, b, c, d
            (
                leaf_nodes[start + 4],
                leaf_nodes[start + 5],
                leaf_nodes[start + 6],
                leaf_nodes[start + 7],
            ) = e, f, g, h
        for block in range(block_count):
            for cell in range(len(cells)):
                leaf = leaves[tree, block, leaf_nodes[cell] - leaf_count]
                total = sums[block, cell]
                # All read before any is written, which lets the compiler use vectors.
                words = (
                    total[0] + leaf[0],
                    total[1] + leaf[1],
                    total[2] + leaf[2],
                    total[3] + leaf[3],
                )
                total[0], total[1], total[2], total[3] = words


# pythran export find_best_splits(uint8[:,:] order(C), int64[:], float32[:,:] order(C), int64[:], float)
def find_best_splits(
    values: np.ndarray, rows: np.ndarray, targets: np.ndarray, starts: np.ndarray, smoothing: float
) -> np.ndarray:
    """Return (nodes, 2): the feature, and the threshold divided by 16, of each node's best split.

    `rows[starts[n]:starts[n + 1]]` are node n's samples. `targets` has 16 columns: a weight, then
    weighted gradients.
    """
    count = values.shape[1]
    splits = np.zeros((len(starts) - 1, 2), np.int64)
    histograms = np.zeros((count, 16, 16), np.float32)
    total = np.zeros(16, np.float32)
    left = np.zeros(16, np.float32)
    for node in range(len(starts) - 1):
        histograms.fill(0)
        total.fill(0)
        for index in range(starts[node + 1] - starts[node]):
            row = rows[starts[node] + index]
            sample = values[row]
            t = targets[row]
            # A tuple cannot overlap the histograms, which lets the compiler use vectors.
            target = (
                t[0],
                t[1],
                t[2],
                t[3],
                t[4],
                t[5],
                t[6],
                t[7],
                t[8],
                t[9],
                t[10],
                t[11],
                t[12],
                t[13],
                t[14],
                t[15],
            )
            for column in range(16):
                total[column] += target[column]
            for feature in range(count):
                cell = histograms[feature][sample[feature] >> 4]
                for column in range(16):
                    cell[column] += target[column]
        best_gain = np.float32(-1)
        for feature in range(count):
            left.fill(0)
            for level in range(15):
                left_squares = np.float32(0)
                right_squares = np.float32(0)
                for column in range(16):
                    left[column] += histograms[feature, level, column]
                    left_squares += left[column] * left[column]
                    right_squares += (total[column] - left[column]) * (total[column] - left[column])
                left_weight = left[0]
                right_weight = total[0] - left[0]
                gain = (left_squares - left_weight * left_weight) / (
                    left_weight + np.float32(smoothing)
                ) + (right_squares - right_weight * right_weight) / (
                    right_weight + np.float32(smoothing)
                )
                if gain > best_gain:
                    best_gain = gain
                    splits[node, 0] = feature
                    splits[node, 1] = level
    return splits


# pythran export find_leaves(uint8[:,:] order(C), int64[:], uint8[:])
def find_leaves(columns: np.ndarray, features: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Return the leaf index of each sample. `columns` is (features, samples)."""
    count = np.uint64(columns.shape[1])
    nodes = np.ones(columns.shape[1], np.uint16)
    flat = columns.reshape(-1)
    level_size = 1
    while level_size < len(features):
        for sample in range(len(nodes)):
            node = nodes[sample]
            value = flat[np.uint64(features[node]) * count + np.uint64(sample)]
            nodes[sample] = 2 * node + np.uint16(value > thresholds[node])
        level_size *= 2
    return nodes - np.uint16(level_size)


# pythran export compute_leaf_sums(uint16[:], int, float32[:,:] order(C), uint8[:,:] order(C), float32[:], float32[:,:] order(C), float32[:])
def compute_leaf_sums(
    leaf_indices: np.ndarray,
    leaf_count: int,
    odds: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    gradients: np.ndarray,
    gradient_norms: np.ndarray,
) -> np.ndarray:
    """Return (leaves, 2, outputs): the sums of the logistic loss's gradient and hessian.

    Labels run from 0 to 254, and 255 is unlabeled. Also fills `gradients` and `gradient_norms`.
    """
    sums = np.zeros((leaf_count, 2, odds.shape[1]), np.float32)
    for sample in range(len(leaf_indices)):
        gradient_sum = sums[leaf_indices[sample], 0]
        hessian_sum = sums[leaf_indices[sample], 1]
        sample_odds = odds[sample]
        label = labels[sample]
        gradient = gradients[sample]
        weight = weights[sample]
        squared_norm = np.float32(0)
        for output in range(odds.shape[1]):
            probability = sample_odds[output] / (np.float32(1) + sample_odds[output])
            is_labeled = np.float32(min(255 - np.int32(label[output]), np.int32(1)))
            error = is_labeled * (np.float32(label[output]) * np.float32(1 / 254) - probability)
            gradient[output] = error
            squared_norm += error * error
            gradient_sum[output] += weight * error
            hessian_sum[output] += weight * is_labeled * probability * (np.float32(1) - probability)
        gradient_norms[sample] = np.sqrt(squared_norm)
    return sums


# pythran export multiply_odds(float32[:,:] order(C), uint16[:], float32[:,:] order(C))
def multiply_odds(odds: np.ndarray, leaf_indices: np.ndarray, factors: np.ndarray) -> None:
    """Apply a tree in place. Scores are stored as odds to avoid an exponential for each sample."""
    for sample in range(len(leaf_indices)):
        sample_odds = odds[sample]
        factor = factors[leaf_indices[sample]]
        for output in range(odds.shape[1]):
            sample_odds[output] *= factor[output]

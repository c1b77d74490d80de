"""Weighted color histograms of parts (Roberts et al., equations 2 to 4 and 6 to 9).

`posetk.regions.histograms` validates the arguments. P is the number of parts.
"""

import math

import numpy as np


def fill_transforms(
    centers: np.ndarray,
    angles: np.ndarray,
    elongations: np.ndarray,
    scale: np.float32,
    present: np.ndarray,
    transforms: np.ndarray,
) -> None:
    """Fill (P, 6) `transforms` with equation 2: x, y, then the matrix in row-major order."""
    for part in range(len(present)):
        if present[part]:
            sin = np.sin(angles[part]) * scale
            cos = np.cos(angles[part]) * scale
            transforms[part, 0] = centers[part, 0]
            transforms[part, 1] = centers[part, 1]
            transforms[part, 2] = cos
            transforms[part, 3] = elongations[part] * sin
            transforms[part, 4] = -sin
            transforms[part, 5] = elongations[part] * cos


def fill_depth_order(present: np.ndarray, layers: np.ndarray, order: np.ndarray) -> None:
    """Fill (P,) `order` with the present parts, nearest first, and then -1 (insertion sort)."""
    count = 0
    for part in range(len(present)):
        order[part] = -1
        if present[part]:
            position = count
            while position > 0 and layers[order[position - 1]] > layers[part]:
                order[position] = order[position - 1]
                position -= 1
            order[position] = part
            count += 1


def fill_weights(
    masks: np.ndarray,
    extents: np.ndarray,
    points: np.ndarray,
    contrast: np.ndarray,
    parents: np.ndarray,
    discounts: np.ndarray,
    transforms: np.ndarray,
    order: np.ndarray,
    part: int,
    weights: np.ndarray,
    indices: np.ndarray,
) -> None:
    """Fill rows 0 and 1 of `weights` with the foreground and surround weight of each of `points`.

    Rows 2 and 3, and the uint32 `indices`, are working memory.
    """
    point_count = points.shape[1]
    row_count = np.int32(masks.shape[1])
    column_count = np.int32(masks.shape[2])
    flat_masks = masks.reshape(-1)
    point_x = points[0]
    point_y = points[1]
    point_mask = points[2]
    foreground = weights[0]
    surround = weights[1]
    uncovered = weights[2]
    other_mask = weights[3]
    for i in range(point_count):
        surround[i] = 0
        uncovered[i] = 1

    # A discount applies only where the adjoining part is absent.
    parent_discount = discounts[part, 0]
    child_discount = discounts[part, 1]
    for other in order:
        if other < 0:
            break
        if other == part:
            for i in range(point_count):
                visible = point_mask[i] * uncovered[i]
                foreground[i] = visible
                uncovered[i] -= visible
            continue
        if other == parents[part]:
            parent_discount = np.float32(0)
        if parents[other] == part:
            child_discount = np.float32(0)

        # The affine map from this part's frame (x, y) to the other part's frame (u, v).
        dx = transforms[part, 0] - transforms[other, 0]
        dy = transforms[part, 1] - transforms[other, 1]
        a = transforms[other, 2]
        b = transforms[other, 3]
        c = transforms[other, 4]
        d = transforms[other, 5]
        determinant = a * d - b * c
        if determinant == 0:
            continue
        u0 = (d * dx - b * dy) / determinant
        v0 = (a * dy - c * dx) / determinant
        ux = (d * transforms[part, 2] - b * transforms[part, 4]) / determinant
        uy = (d * transforms[part, 3] - b * transforms[part, 5]) / determinant
        vx = (a * transforms[part, 4] - c * transforms[part, 2]) / determinant
        vy = (a * transforms[part, 5] - c * transforms[part, 3]) / determinant
        if abs(u0) > extents[other, 0] + abs(ux) * extents[part, 0] + abs(uy) * extents[part, 1]:
            continue
        if abs(v0) > extents[other, 1] + abs(vx) * extents[part, 0] + abs(vy) * extents[part, 1]:
            continue

        mask_offset = np.int32(other) * row_count * column_count
        alpha = contrast[part, other]
        u0 += np.float32(column_count / 2)
        v0 += np.float32(row_count / 2)
        last_column = np.int32(column_count - 1)
        last_row = np.int32(row_count - 1)
        for i in range(point_count):
            # Masks have a border of zeros, so clamping to it replaces a bounds branch.
            column = min(
                max(np.int32(u0 + ux * point_x[i] + uy * point_y[i]), np.int32(0)), last_column
            )
            row = min(max(np.int32(v0 + vx * point_x[i] + vy * point_y[i]), np.int32(0)), last_row)
            indices[i] = mask_offset + row * column_count + column
        # The lookups have their own loop, so that the loops around it vectorize.
        for i in range(point_count):
            other_mask[i] = flat_masks[indices[i]]
        for i in range(point_count):
            visible = other_mask[i] * uncovered[i]
            surround[i] += alpha * visible
            uncovered[i] -= visible

    on_parent = points[3]
    on_child = points[4]
    for i in range(point_count):
        surround[i] += uncovered[i] * (
            np.float32(1) - parent_discount * on_parent[i] - child_discount * on_child[i]
        )


# pythran export compute_weights(float32[:,:,:] order(C), float32[:,:] order(C), float32[:,:] order(C) list, float32[:,:] order(C), int64[:], float32[:,:] order(C), float32[:,:,:] order(C), float32[:,:] order(C), float32[:,:] order(C), float32[:], bool[:,:] order(C), int8[:,:] order(C), int)
def compute_weights(
    masks: np.ndarray,
    extents: np.ndarray,
    part_points: list[np.ndarray],
    contrast: np.ndarray,
    parents: np.ndarray,
    discounts: np.ndarray,
    centers: np.ndarray,
    angles: np.ndarray,
    elongations: np.ndarray,
    scales: np.ndarray,
    present: np.ndarray,
    layers: np.ndarray,
    part: int,
) -> np.ndarray:
    """Return the result of `fill_weights` for `part` of the first configuration."""
    transforms = np.zeros((len(parents), 6), np.float32)
    order = np.empty(len(parents), np.int64)
    points = part_points[part]
    weights = np.zeros((4, points.shape[1]), np.float32)
    indices = np.zeros(points.shape[1], np.uint32)
    fill_transforms(centers[0], angles[0], elongations[0], scales[0], present[0], transforms)
    fill_depth_order(present[0], layers[0], order)
    fill_weights(
        masks,
        extents,
        points,
        contrast,
        parents,
        discounts,
        transforms,
        order,
        part,
        weights,
        indices,
    )
    return weights


# pythran export fill_histograms(float32[:,:,:] order(C), float32[:,:] order(C), float32[:,:] order(C) list, float32[:,:] order(C), int64[:], float32[:,:] order(C), float32[:,:,:] order(C), float32[:,:] order(C), float32[:,:] order(C), float32[:], bool[:,:] order(C), int8[:,:] order(C), uint16[:,:] order(C), int, int64[:,:] order(C), float32[:,:,:] order(C))
def fill_histograms(
    masks: np.ndarray,
    extents: np.ndarray,
    part_points: list[np.ndarray],
    contrast: np.ndarray,
    parents: np.ndarray,
    discounts: np.ndarray,
    centers: np.ndarray,
    angles: np.ndarray,
    elongations: np.ndarray,
    scales: np.ndarray,
    present: np.ndarray,
    layers: np.ndarray,
    colors: np.ndarray,
    color_count: int,
    jobs: np.ndarray,
    histograms: np.ndarray,
) -> None:
    """For each job (row, part, output), write its foreground and surround to `histograms[output]`.

    `colors` has a one-pixel border of `color_count`, which stands for all that is outside the image.
    Weights are accumulated in fixed point, the foreground's in the low half of a 64-bit word and the
    surround's in the high half, so that one addition serves both. Consecutive points mostly have
    the same color, so they go to four separate accumulators, whose additions can overlap.
    """
    width = np.int32(colors.shape[1])
    last_x = np.int32(colors.shape[1] - 1)
    last_y = np.int32(colors.shape[0] - 1)
    flat_colors = colors.reshape(-1)
    capacity = max([points.shape[1] for points in part_points]) + 4
    fixed_point_unit = np.float32(2**30 // capacity)
    transforms = np.zeros((len(parents), 6), np.float32)
    order = np.empty(len(parents), np.int64)
    weights = np.empty((4, capacity), np.float32)
    mask_indices = np.zeros(capacity, np.uint32)
    pixel_indices = np.zeros(capacity, np.uint32)
    packed_weights = np.zeros(capacity, np.uint64)
    accumulators = np.zeros((4, color_count + 8), np.uint64)
    flat_accumulators = accumulators.reshape(-1)
    lane_0 = accumulators[0]
    lane_1 = accumulators[1]
    lane_2 = accumulators[2]
    lane_3 = accumulators[3]
    foreground_weights = weights[0]
    surround_weights = weights[1]

    current_row = -1
    for job in range(jobs.shape[0]):
        row = jobs[job, 0]
        part = jobs[job, 1]
        if row != current_row:
            current_row = row
            fill_transforms(
                centers[row], angles[row], elongations[row], scales[row], present[row], transforms
            )
            fill_depth_order(present[row], layers[row], order)
        points = part_points[part]
        point_count = points.shape[1]
        fill_weights(
            masks,
            extents,
            points,
            contrast,
            parents,
            discounts,
            transforms,
            order,
            part,
            weights,
            mask_indices,
        )

        # 1 for the border, and 0.5 so that truncation rounds.
        x0 = transforms[part, 0] + np.float32(1.5)
        y0 = transforms[part, 1] + np.float32(1.5)
        a = transforms[part, 2]
        b = transforms[part, 3]
        c = transforms[part, 4]
        d = transforms[part, 5]
        point_x = points[0]
        point_y = points[1]
        for i in range(point_count):
            x = min(max(np.int32(x0 + a * point_x[i] + b * point_y[i]), np.int32(0)), last_x)
            y = min(max(np.int32(y0 + c * point_x[i] + d * point_y[i]), np.int32(0)), last_y)
            pixel_indices[i] = y * width + x
        for i in range(point_count):
            low = max(np.int32(foreground_weights[i] * fixed_point_unit), np.int32(0))
            high = max(np.int32(surround_weights[i] * fixed_point_unit), np.int32(0))
            packed_weights[i] = np.uint64(np.uint32(low)) | (
                np.uint64(np.uint32(high)) << np.uint64(32)
            )
        for i in range(point_count, point_count + 3):
            packed_weights[i] = 0

        for group in range((point_count + 3) // 4):
            first = np.uint64(4 * group)
            lane_0[flat_colors[pixel_indices[first]]] += packed_weights[first]
            lane_1[flat_colors[pixel_indices[first + np.uint64(1)]]] += packed_weights[
                first + np.uint64(1)
            ]
            lane_2[flat_colors[pixel_indices[first + np.uint64(2)]]] += packed_weights[
                first + np.uint64(2)
            ]
            lane_3[flat_colors[pixel_indices[first + np.uint64(3)]]] += packed_weights[
                first + np.uint64(3)
            ]

        foreground = histograms[jobs[job, 2], 0]
        surround = histograms[jobs[job, 2], 1]
        inverse_unit = np.float32(1) / fixed_point_unit
        for color in range(color_count):
            total = lane_0[color] + lane_1[color] + lane_2[color] + lane_3[color]
            foreground[color] = np.float32(np.int32(total)) * inverse_unit
            surround[color] = np.float32(np.int32(total >> np.uint64(32))) * inverse_unit
        for i in range(len(flat_accumulators)):
            flat_accumulators[i] = 0


# pythran export compute_bhattacharyya(float32[:,:] order(C), int64[:], int64[:])
def compute_bhattacharyya(
    histograms: np.ndarray, first_indices: np.ndarray, second_indices: np.ndarray
) -> np.ndarray:
    """Return (3, pairs): the Bhattacharyya coefficient of each pair of rows, and both row sums."""
    result = np.zeros((3, len(first_indices)), np.float32)
    for pair in range(len(first_indices)):
        first = histograms[first_indices[pair]]
        second = histograms[second_indices[pair]]
        coefficient = np.float32(0)
        first_sum = np.float32(0)
        second_sum = np.float32(0)
        for color in range(histograms.shape[1]):
            coefficient += np.sqrt(first[color] * second[color])
            first_sum += first[color]
            second_sum += second[color]
        result[0, pair] = coefficient / math.sqrt(max(float(first_sum * second_sum), 1e-12))
        result[1, pair] = first_sum
        result[2, pair] = second_sum
    return result

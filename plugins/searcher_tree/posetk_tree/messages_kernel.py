"""Max-sum messages along one edge of the tree."""

import numpy as np


# pythran export maximize_over_angles(float32[:,:] order(C), int64[:], float32[:,:] order(C))
def maximize_over_angles(beliefs: np.ndarray, bins: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Return out[a, cell] = max over states k of beliefs[k, cell] + table[a, bins[k]]."""
    bin_count = table.shape[0]
    cell_count = beliefs.shape[1]
    best_by_bin = np.full((bin_count, cell_count), np.float32(-1e30), np.float32)
    for state in range(beliefs.shape[0]):
        best = best_by_bin[bins[state]]
        belief = beliefs[state]
        for cell in range(cell_count):
            best[cell] = max(np.float32(best[cell]), np.float32(belief[cell]))
    out = np.full((bin_count, cell_count), np.float32(-1e30), np.float32)
    for parent_bin in range(bin_count):
        for child_bin in range(bin_count):
            best = out[parent_bin]
            belief = best_by_bin[child_bin]
            angle_score = table[parent_bin, child_bin]
            for cell in range(cell_count):
                best[cell] = max(np.float32(best[cell]), belief[cell] + angle_score)
    return out


def propagate_one_cell(source: np.ndarray, target: np.ndarray, axis: int, cost: np.float32) -> int:
    """Set each cell of `target` to the maximum of `source` and its `axis` neighbors less `cost`.

    Both arrays have a border of one cell. Returns the number of cells that took a neighbor's value.
    """
    row_count = source.shape[0] - 2
    column_count = source.shape[1] - 2
    changed_count = np.int32(0)
    dy = 1 if axis == 0 else 0
    dx = 1 - dy
    for row in range(row_count):
        before = source[row + 1 - dy][1 - dx :]
        after = source[row + 1 + dy][1 + dx :]
        center = source[row + 1][1:]
        line = target[row + 1][1:]
        for column in range(column_count):
            neighbor = max(np.float32(before[column]), np.float32(after[column])) - cost
            value = np.float32(center[column])
            changed_count += np.int32(neighbor > value)
            line[column] = max(neighbor, value)
    return int(changed_count)


# pythran export apply_distance_transform(float32[:,:,:] order(C), float)
def apply_distance_transform(planes: np.ndarray, stiffness: float) -> int:
    """Set each cell, in place, to the maximum over cells of value - stiffness * distance².

    Returns the greatest number of cells that a value moved along one axis.

    A square is a sum of odd numbers, so pass n moves values one cell at a cost of 2n - 1. Unlike
    the lower envelope of parabolas, this vectorizes. It ends when a pass changes nothing.
    """
    row_count = planes.shape[1]
    column_count = planes.shape[2]
    max_offset = 0
    buffers = np.full((2, row_count + 2, column_count + 2), np.float32(-1e30), np.float32)
    for plane in range(planes.shape[0]):
        for row in range(row_count):
            buffers[0, row + 1, 1 : column_count + 1] = planes[plane, row]
        current = 0
        for axis in range(2):
            offset = 0
            while propagate_one_cell(
                buffers[current],
                buffers[1 - current],
                axis,
                np.float32(stiffness * (2 * offset + 1)),
            ):
                current = 1 - current
                offset += 1
            max_offset = max(max_offset, offset)
        for row in range(row_count):
            planes[plane, row] = buffers[current, row + 1, 1 : column_count + 1]
    return max_offset


# pythran export add_message(float32[:,:,:] order(C), int64[:], int64[:,:] order(C), float, float32[:,:,:] order(C))
def add_message(
    message: np.ndarray,
    bins: np.ndarray,
    anchor_offsets: np.ndarray,
    outside_score: float,
    beliefs: np.ndarray,
) -> None:
    """Add to each state of the parent's `beliefs` the `message` at that state's anchor.

    `anchor_offsets` are (x, y) in cells. Where an anchor is off the grid, `outside_score` is added.
    """
    row_count = beliefs.shape[1]
    column_count = beliefs.shape[2]
    outside = np.float32(outside_score)
    for state in range(beliefs.shape[0]):
        dx = anchor_offsets[state, 0]
        dy = anchor_offsets[state, 1]
        start = min(max(-dx, 0), column_count)
        stop = max(min(column_count - dx, column_count), 0)
        for row in range(row_count):
            line = beliefs[state, row]
            if row + dy < 0 or row + dy >= row_count or stop <= start:
                for column in range(column_count):
                    line[column] += outside
                continue
            source = message[bins[state], row + dy][start + dx :]
            target = line[start:]
            for column in range(start):
                line[column] += outside
            for column in range(stop - start):
                target[column] += source[column]
            for column in range(column_count - stop):
                line[stop + column] += outside

"""A direct transcription of Roberts, McKenna and Ricketts' equations, for one configuration.

Sums run over a template's own points, each mapped to its nearest pixel.
"""

import numpy as np

ADJOINING_CONTRAST = 0.1
OTHER_CONTRAST = 0.5


def compute_transform(pose, part):
    """Equation 2: the matrix and the translation."""
    sin = np.sin(float(pose.angle[0, part]))
    cos = np.cos(float(pose.angle[0, part]))
    elongation = float(pose.elongation[0, part])
    matrix = pose.scale[0] * np.array([[cos, elongation * sin], [-sin, elongation * cos]])
    return matrix, pose.centre[0, part]


def sample_template(template, pose, part, points):
    matrix, center = compute_transform(pose, part)
    local_points = (points - center) @ np.linalg.inv(matrix).T + np.array(template.shape[::-1]) / 2
    columns, rows = np.floor(local_points).astype(int).T
    return template[rows.clip(0, template.shape[0] - 1), columns.clip(0, template.shape[1] - 1)]


def compute_visibilities(templates, pose, points):
    """Equation 3, by present part."""
    visibilities = {}
    uncovered = np.ones(len(points))
    for part in sorted(np.flatnonzero(pose.present[0]), key=lambda part: pose.layer[0, part]):
        mask = sample_template(templates.masks[part], pose, part, points)
        visibilities[part] = mask * uncovered
        uncovered = uncovered * (1 - mask)
    return visibilities


def compute_histograms(templates, pose, part, color_bins):
    """Equations 4 and 6 to 8: the foreground and the surround."""
    parents = templates.skeleton.parents
    support = templates.support[part]
    matrix, center = compute_transform(pose, part)
    local_points = np.argwhere(support)[:, ::-1] - (np.array(support.shape[::-1]) - 1) / 2
    points = local_points @ matrix.T + center
    visibilities = compute_visibilities(templates, pose, points)

    children = np.flatnonzero(parents == part)
    is_parent_absent = part > 0 and parents[part] not in visibilities
    are_children_absent = len(children) > 0 and not set(children) & set(visibilities)
    on_absent_neighbor = np.dot(
        [is_parent_absent, are_children_absent], templates.adjoining[part][:, support].astype(float)
    )
    uncovered = 1 - sum(visibilities.values())
    contrast = uncovered * (1 - (1 - ADJOINING_CONTRAST) * on_absent_neighbor)
    for other in visibilities.keys() - {part}:
        adjoins = other == parents[part] or other in children
        contrast += (ADJOINING_CONTRAST if adjoins else OTHER_CONTRAST) * visibilities[other]

    x, y = np.floor(points + 0.5).astype(int).T
    is_inside = (x >= 0) & (y >= 0) & (x < color_bins.shape[1]) & (y < color_bins.shape[0])
    colors = color_bins[y[is_inside], x[is_inside]]
    return [
        np.bincount(colors, weights[is_inside], color_bins.max() + 1)
        for weights in (visibilities[part], contrast)
    ]


def compute_bhattacharyya(first, second):
    """Equations 9 and 12."""
    return np.sqrt(np.abs(first * second)).sum() / max(np.sqrt(first.sum() * second.sum()), 1e-6)


def compute_sigmoid(x, a, b, c, d):
    """Equation 11."""
    return a + (b - a) / (1 + np.exp((c - x) / d))

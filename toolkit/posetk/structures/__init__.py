"""The data types that components exchange."""

from posetk.structures.estimate import VISIBILITY_THRESHOLD, Estimate, JointBeliefs
from posetk.structures.factors import MAX_ELONGATION, TreeFactors
from posetk.structures.figures import BarPanel, Figure, ImagePanel, LinePanel
from posetk.structures.grid import Candidates, Grid
from posetk.structures.person import (
    ANGLE_JOINTS,
    STANDARD_JOINT_NAMES,
    Joint,
    Part,
    Person,
    compute_joint_angles,
)
from posetk.structures.pose import Batch, Skeleton
from posetk.structures.scene import Box, PyramidLevel, Scene

__all__ = [
    "ANGLE_JOINTS",
    "MAX_ELONGATION",
    "STANDARD_JOINT_NAMES",
    "VISIBILITY_THRESHOLD",
    "BarPanel",
    "Batch",
    "Box",
    "Candidates",
    "Estimate",
    "Figure",
    "Grid",
    "ImagePanel",
    "Joint",
    "JointBeliefs",
    "LinePanel",
    "Part",
    "Person",
    "PyramidLevel",
    "Scene",
    "Skeleton",
    "TreeFactors",
    "compute_joint_angles",
]

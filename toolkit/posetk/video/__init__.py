"""Runs a pipeline over a sequence of frames, with its video postprocessors."""

from posetk.video.postprocessors import load_video_postprocessors
from posetk.video.sequence import ProcessedFrame, process_sequence

__all__ = ["ProcessedFrame", "load_video_postprocessors", "process_sequence"]

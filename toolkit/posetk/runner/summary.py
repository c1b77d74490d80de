"""The counts that a run reports when it ends."""

from dataclasses import dataclass, field

from posetk.runner.inputs import is_video
from posetk.runner.jobs import JobResult


@dataclass
class RunSummary:
    """Counts over all of a run's records, including those from before it was resumed."""

    image_count: int = 0
    frame_count: int = 0
    video_names: set[str] = field(default_factory=set)
    stored_count: int = 0
    """The records from before the run was resumed."""
    failed_count: int = 0
    """Error records, and outputs that could not be written."""
    truncated_count: int = 0
    """The records that reached the searcher's `max_people`."""
    skipped_count: int = 0
    """The files in input directories that are neither images nor videos."""

    def add_record(self, result: JobResult) -> None:
        """Count a new record."""
        if is_video(result.name):
            self.video_names.add(result.name)
            self.frame_count += result.frame is not None
        else:
            self.image_count += 1
        self.failed_count += result.error is not None
        self.truncated_count += result.is_truncated

    def format_progress(self) -> str:
        """Return, for example, "3 images and 120 frames of 1 video"."""
        images = format_count(self.image_count, "image")
        if not self.video_names:
            return images
        videos = format_count(len(self.video_names), "video")
        frames = f"{format_count(self.frame_count, 'frame')} of {videos}"
        return f"{images} and {frames}" if self.image_count else frames

    def format_totals(self) -> str:
        """Return the line that ends a run, without its duration."""
        parts = [self.format_progress(), f"{self.failed_count} failed"]
        if self.stored_count:
            parts.append(f"{self.stored_count} already done")
        if self.truncated_count:
            parts.append(f"{self.truncated_count} truncated at the searcher's max_people")
        if self.skipped_count:
            parts.append(f"{format_count(self.skipped_count, 'other file')} skipped")
        return ", ".join(parts)


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, in the plural unless `count` is 1."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"

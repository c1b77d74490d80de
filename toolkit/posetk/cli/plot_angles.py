"""`posetk plot-angles`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from posetk.cli import options
from posetk.errors import ConfigError

_FORMATS = (".png", ".svg", ".pdf")
_DEFAULT_TRACK_COUNT = 10


def plot_angles(
    results_path: Annotated[
        Path, Argument(metavar="RESULTS", help="The results that `posetk run` wrote for a video.")
    ],
    output_path: Annotated[Path, Option("--out", help="The figure: a .png, .svg or .pdf file.")],
    track_ids: Annotated[
        list[int] | None, Option("--track", help="Plot only this track id. May be repeated.")
    ] = None,
    video_name: Annotated[
        str | None, Option("--video", help="The video to plot, if RESULTS holds several.")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Plot each track's elbow, shoulder, hip and knee angles over time."""
    if output_path.suffix.lower() not in _FORMATS:
        raise ConfigError(f"--out must end in one of {', '.join(_FORMATS)}, got '{output_path}'")
    if output_path.exists() and not overwrite:
        raise ConfigError(f"{output_path} exists; add --overwrite to replace it")

    from posetk.formats.reading import read_results
    from posetk.io.atomic import write_atomically
    from posetk.runtime.progress import console
    from posetk.video.angle_plot import collect_angle_series, plot_angle_series

    tracks = collect_angle_series(read_results(results_path), video_name)
    if not track_ids:
        longest_first = sorted(tracks, key=lambda track_id: -len(tracks[track_id].times))
        track_ids = sorted(longest_first[:_DEFAULT_TRACK_COUNT])
        if len(track_ids) < len(tracks):
            console.print(
                f"Plotting the longest {len(track_ids)} of {len(tracks)} tracks; choose with --track"
            )
    if missing_ids := sorted(set(track_ids) - tracks.keys()):
        raise ConfigError(
            f"--track {missing_ids[0]}: no such track; the ids are from {min(tracks)} to {max(tracks)}"
        )
    figure = plot_angle_series({track_id: tracks[track_id] for track_id in track_ids})
    output_path.parent.mkdir(parents=True, exist_ok=True)
    with write_atomically(output_path) as temporary_path:
        figure.savefig(temporary_path)

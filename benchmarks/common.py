"""The settings that every benchmark takes, and the table that it returns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from posetk.datasets import Dataset, read_dataset

BENCHMARK_DIRECTORY = Path(__file__).resolve().parent
REPOSITORY_ROOT = BENCHMARK_DIRECTORY.parent
ASTRONAUT_PATH = REPOSITORY_ROOT / "docs/astronaut.jpg"
TEST_SETS = {
    "groups": "groups-test.json",
    "LSP": "lsp",
    "People": "people",
    "everyday": "everyday-test.json",
    "hidden": "hidden-test.json",
    "covered": "covered-test.json",
    "Buffy": "buffy",
    "backgrounds": "backgrounds-test.json",
}
"""Each test set's name in the tables, and its path in the data directory."""


@dataclass(frozen=True)
class BenchmarkSettings:
    """The options of results.py, whose help describes them."""

    data_directory: Path
    peer_directory: Path
    mediapipe_python: str
    bytetrack_python: str
    release_python: str | None
    max_count: int | None

    def limit_count(self, count: int) -> int:
        """Return `count`, or `max_count` if that is lower."""
        return min(count, self.max_count or count)

    def read_dataset(self, name: str) -> Dataset:
        """Read up to `max_count` images of one of TEST_SETS, or of a `PATH:SPLIT`."""
        dataset = read_dataset(self.data_directory / TEST_SETS.get(name, name))
        return replace(dataset, examples=dataset.examples[: self.max_count])

    def list_images(self, name: str) -> list[Path]:
        """Return the image paths of `read_dataset(name)`."""
        return [example.path for example in self.read_dataset(name).examples]

    def get_peer_path(self, peer: str, test_set: str) -> Path:
        """Return the path of a peer's stored results, which need not exist."""
        source_set = "LSP" if test_set == "hidden" else test_set
        return self.peer_directory / f"{peer}-{source_set.lower()}.jsonl.gz"

    def build_mediapipe_command(self, image_paths: Iterable[Path]) -> list[str]:
        """Return the command that prints MediaPipe's results for `image_paths`."""
        return [self.mediapipe_python, str(BENCHMARK_DIRECTORY / "peer.py"), *map(str, image_paths)]


def format_markdown_table(rows: Sequence[Sequence[object]]) -> str:
    """Return a table whose header is the first of `rows`."""
    lines = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)

import json
import os
import threading
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from posetk import ConfigError, DataError, Result
from posetk.formats import reading
from posetk.search import PoseIndex, blocks, distance, nearest
from posetk.search.bounds import compute_lower_bounds
from posetk.search.query import PoseQuery
from posetk.structures.person import STANDARD_JOINT_NAMES, Joint, Person

LIMB_JOINTS = STANDARD_JOINT_NAMES[2:14]
ARM_JOINTS = LIMB_JOINTS[:6]
MIRROR_ORDER = np.arange(12) ^ 1
SEEDS = st.integers(0, 1000)


@pytest.fixture(autouse=True)
def cache_directory(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "posetk" / "search"


def sample_poses(count, seed=0):
    return np.random.default_rng(seed).uniform(0, 200, (count, 12, 2))


def make_person(positions, confidence=1.0, names=LIMB_JOINTS, **fields):
    confidences = np.broadcast_to(confidence, len(positions))
    joints = {
        name: Joint(x=x, y=y, confidence=value)
        for name, (x, y), value in zip(names, positions, confidences, strict=True)
        if np.isfinite(x)
    }
    return Person(joints=joints, **fields)


def make_results(people, **fields):
    return [Result(image=f"{i}.jpg", people=[person], **fields) for i, person in enumerate(people)]


def search_people(people, query, **options):
    return PoseIndex.from_results(make_results(people)).search(query, **options)


def write_poses(path, poses):
    results = make_results(map(make_person, poses))
    path.write_text("".join(json.dumps(result.to_dict()) + "\n" for result in results))
    return path


def compute_reference_distance(query, query_confidence, pose, confidence):
    """The definition in docs/search.md, for one pair, in double precision."""
    weights = np.sqrt(query_confidence) / np.sqrt(query_confidence).sum()
    is_shared = np.isfinite(pose[:, 0])

    def get_frame(points, selection):
        center = np.average(points[selection], 0, weights[selection])
        squares = ((points[selection] - center) ** 2).sum(1)
        return center, np.sqrt(np.average(squares, weights=weights[selection]))

    query_center, query_radius = get_frame(query, is_shared)
    center, radius = get_frame(pose, is_shared)
    aligned = (pose - center) * query_radius / radius + query_center
    errors = np.linalg.norm(aligned - query, axis=1) / get_frame(query, slice(None))[1]
    reliability = np.where(is_shared, np.minimum(confidence / query_confidence, 1), 0)
    costs = reliability * np.nan_to_num(errors) + (1 - reliability) * distance.UNKNOWN_JOINT_COST
    return weights @ costs


def test_search_equals_brute_force_across_blocks_and_chunks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_SIZE", 50)
    monkeypatch.setattr(distance, "_CHUNK_SIZE", 16)
    rng = np.random.default_rng(1)
    query, *poses = sample_poses(121)
    query_confidence, *confidences = rng.uniform(0.2, 1, (121, 12))
    for pose in poses:
        pose[rng.permutation(12)[: rng.integers(9)]] = np.nan
    expected = {
        f"{index}.jpg": compute_reference_distance(
            query, query_confidence, pose, confidences[index]
        )
        for index, pose in enumerate(poses)
    }
    people = list(map(make_person, poses, confidences))
    matches = search_people(people, make_person(query, query_confidence), top=500)
    assert {m.image: m.distance for m in matches} == pytest.approx(expected, abs=3e-4)
    assert [m.distance for m in matches] == sorted(m.distance for m in matches)
    assert search_people(people, make_person(query, query_confidence), top=7) == matches[:7]


@given(SEEDS, st.booleans())
def test_pruning_never_changes_the_matches(seed, mirror):
    rng = np.random.default_rng(seed)
    query = sample_poses(1, seed)[0]
    # Moving one joint at a time makes the lower bounds nearly tight.
    poses = np.tile(query, (80, 1, 1))
    poses[np.arange(80), rng.integers(12, size=80)] += rng.normal(0, 60, (80, 2))
    poses[rng.uniform(size=(80, 12)) < 0.03] = np.nan
    poses[::3] = poses[::3, MIRROR_ORDER] * (-1, 1)
    confidences = np.where(rng.uniform(size=(80, 12)) < 0.05, 0.1, 1)
    query_person = make_person(query, rng.uniform(0.3, 1, 12))
    results = make_results(map(make_person, poses, confidences))
    expected = PoseIndex.from_results(results).search(query_person, 80, mirror=mirror)[:9]
    with patch.object(blocks, "BLOCK_SIZE", 25), patch.object(nearest, "_FIRST_SPAN_SIZE", 10):
        matches = PoseIndex.from_results(results).search(query_person, 9, mirror=mirror)
    assert [m.distance for m in matches] == pytest.approx([m.distance for m in expected], abs=2e-4)


@given(SEEDS)
def test_lower_bound_never_exceeds_the_distance(seed):
    rng = np.random.default_rng(seed)
    query = PoseQuery.from_person(make_person(sample_poses(1, seed)[0], rng.uniform(size=12)))
    poses = query.positions + rng.normal(size=(50, 12, 2)) * rng.uniform(0, 2, (50, 12, 1)) ** 4
    poses[rng.uniform(size=(50, 12)) < 0.1] = np.nan
    (block,) = blocks.build_blocks(
        make_results(map(make_person, poses, rng.uniform(size=(50, 12))))
    )
    bounds = compute_lower_bounds(nearest._build_tables(query), block.pair_codes)
    assert bounds.mean() > 0.05
    np.testing.assert_array_less(
        bounds, distance.compute_distances(query, block, np.arange(50)) + 1e-5
    )


@given(SEEDS, st.floats(0.01, 1000), st.floats(-1e5, 1e5))
def test_position_and_size_are_ignored(seed, scale, offset):
    poses = sample_poses(5, seed)
    confidence = np.random.default_rng(seed).uniform(0, 1, 12)
    people = [make_person(pose * scale + offset, confidence) for pose in poses]
    first, second = search_people(people, make_person(poses[3], confidence), top=2)
    assert (first.image, first.distance) == ("3.jpg", 0)
    assert second.distance > 0.1


def test_mirror_exchanges_sides():
    poses = sample_poses(5)
    query = make_person(poses[2][MIRROR_ORDER] * (-1, 1))
    people = list(map(make_person, poses))
    assert search_people(people, query)[0].distance > 0.1
    match = search_people(people, query, mirror=True)[0]
    assert (match.image, match.distance, match.mirrored) == ("2.jpg", 0, True)
    assert not search_people(people, people[2], mirror=True)[0].mirrored


def test_mirror_compares_selected_joints_with_the_other_side():
    query, pose = sample_poses(2)
    pose[1:6:2] = query[0:6:2] * (-1, 1)
    options = {"joints": ARM_JOINTS[::2], "mirror": True}
    assert search_people([make_person(pose)], make_person(query), **options)[0].distance == 0


def test_joint_selection_ignores_the_other_joints():
    query, same_arms = sample_poses(2)
    same_arms[:6] = 3 * query[:6] + 50
    people = [make_person(query + sample_poses(1, 1)[0] / 20), make_person(same_arms)]
    assert search_people(people, make_person(query))[0].image == "0.jpg"
    match = search_people(people, make_person(query), joints=ARM_JOINTS)[0]
    assert (match.image, match.distance) == ("1.jpg", 0)


def test_partial_pose_ranks_between_a_similar_pose_and_an_unrelated_one():
    query, unrelated = sample_poses(2)
    upper_body, fragment, one_joint = (query.copy() for _ in range(3))
    upper_body[8:] = np.nan
    fragment[3:] = np.nan
    one_joint[1:] = np.nan
    similar = query + sample_poses(1, 1)[0] / 20
    people = map(make_person, (one_joint, unrelated, fragment, upper_body, similar))
    matches = search_people(people, make_person(query))
    assert [match.image for match in matches] == ["4.jpg", "3.jpg", "2.jpg", "1.jpg"]


def test_partial_query_matches_a_whole_pose_exactly():
    poses = sample_poses(3)
    query = make_person(poses[1, :6], names=ARM_JOINTS)
    match = search_people(map(make_person, poses), query)[0]
    assert (match.image, match.distance) == ("1.jpg", 0)


def test_confident_pose_precedes_the_same_pose_with_low_confidence():
    (pose,) = sample_poses(1)
    matches = search_people(
        [make_person(pose, 0.5), make_person(pose, 0.9)], make_person(pose, 0.9)
    )
    assert [match.image for match in matches] == ["1.jpg", "0.jpg"]


def test_query_is_converted_for_results_with_image_sides():
    x = [20, -20, 45, -30, 70, -35, 12, -12, 14, -30, 15, -20]
    y = [0, 0, -10, 25, -30, 50, 50, 50, 90, 85, 130, 120]
    facing_camera = np.column_stack([x, y]).astype(float)
    facing_away = make_person(facing_camera[MIRROR_ORDER])
    results = [
        Result(image="person.jpg", people=[make_person(facing_camera)]),
        Result(image="image.jpg", people=[make_person(facing_camera)], sides="image"),
    ]
    first, second = PoseIndex.from_results(results).search(facing_away)
    assert (first.image, first.distance) == ("image.jpg", 0)
    assert second.distance > 0.5


def test_match_locates_the_person():
    poses = sample_poses(2)
    people = [Person(joints={}), make_person(poses[0]), make_person(poses[1], 0.25, track_id=0)]
    name = "vidéo \udcff.mp4"
    results = [
        Result(image="broken.jpg", error="unreadable"),
        Result(image=name, frame=0, time=0.0, people=people),
    ]
    match = PoseIndex.from_results(results).search(people[2])[0]
    expected = {"image": name, "frame": 0, "time": 0, "person": 2, "track_id": 0, "distance": 0}
    assert match.to_dict() == expected
    np.testing.assert_allclose(
        Person(joints=match.joints).to_array(), people[2].to_array(), atol=0.01
    )


def test_one_per_track_keeps_each_tracks_nearest_frame():
    query, other = sample_poses(2)
    results = [
        Result(
            image="clip.mp4",
            frame=frame,
            people=[
                make_person(query + abs(frame - 30) * other / 500, track_id=1),
                make_person(other, track_id=2),
            ],
        )
        for frame in range(60)
    ]
    index = PoseIndex.from_results(results)
    assert [match.track_id for match in index.search(make_person(query), 2)] == [1, 1]
    matches = index.search(make_person(query), 3, one_per_track=True)
    assert [(match.track_id, match.frame) for match in matches] == [(1, 30), (2, 0)]


@pytest.mark.parametrize(
    ("query", "options", "error", "message"),
    [
        (Result(), {}, DataError, "nobody"),
        (make_person(np.ones((12, 2))), {}, DataError, "same position"),
        (make_person(np.eye(2), names=("paw", "tail")), {}, DataError, "paw, tail"),
        (
            make_person(np.eye(2), names=ARM_JOINTS[:2]),
            {"joints": LIMB_JOINTS[6:]},
            DataError,
            "has 0",
        ),
        (None, {"joints": ["left_wrst", "left_elbow"]}, ConfigError, "left_wrist"),
        (None, {"joints": ["left_wrist", "left_wrist"]}, ConfigError, "at least 2"),
        (None, {"joints": "left_wrist"}, ConfigError, "list of names"),
        (None, {"top": 0}, ConfigError, "top must be >= 1"),
        ("image.jpg", {}, TypeError, "pipeline"),
    ],
)
def test_invalid_query_names_the_cause(query, options, error, message):
    people = list(map(make_person, sample_poses(2)))
    with pytest.raises(error, match=message):
        search_people(people, people[0] if query is None else query, **options)


def test_cached_index_is_reused_until_the_file_changes(tmp_path, monkeypatch, cache_directory):
    poses = sample_poses(4)
    path = write_poses(tmp_path / "results.jsonl", poses)
    expected = PoseIndex.from_files(path, cache=False).search(make_person(poses[1]))
    assert not cache_directory.exists()
    assert PoseIndex.from_files(path).search(make_person(poses[1])) == expected
    with monkeypatch.context() as context:
        context.delattr(reading, "read_results")
        assert PoseIndex.from_files([path, path]).search(make_person(poses[1])) == expected

    # The same size and modification time, as after `cp -p`.
    status = path.stat()
    write_poses(path, poses[::-1])
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert PoseIndex.from_files(path).search(make_person(poses[1]))[0].image == "2.jpg"
    assert len(list(cache_directory.iterdir())) == 1


def test_entry_of_a_deleted_file_is_removed(tmp_path, cache_directory):
    first, second = (
        write_poses(tmp_path / name, sample_poses(1)) for name in ("a.jsonl", "b.jsonl")
    )
    PoseIndex.from_files(first)
    first.unlink()
    PoseIndex.from_files(second)
    assert len(list(cache_directory.iterdir())) == 1


@pytest.mark.parametrize("name", ["manifest.json", "0.joints.npy", "0.people.npy"])
def test_truncated_entry_is_rebuilt(tmp_path, cache_directory, name):
    poses = sample_poses(20)
    path = write_poses(tmp_path / "results.jsonl", poses)
    expected = PoseIndex.from_files(path).search(make_person(poses[1]))
    (file,) = cache_directory.glob(f"*/{name}")
    content = file.read_bytes()
    file.write_bytes(content[:-20])
    assert PoseIndex.from_files(path).search(make_person(poses[1])) == expected
    assert file.read_bytes() == content


def test_unusable_cache_directory_does_not_stop_a_search(tmp_path):
    (tmp_path / "cache").write_text("a file")
    assert len(PoseIndex.from_files(write_poses(tmp_path / "r.jsonl", sample_poses(3)))) == 3


def test_pipe_is_indexed_without_the_cache(tmp_path, cache_directory):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=write_poses, args=(pipe, sample_poses(3)), daemon=True).start()
    assert len(PoseIndex.from_files(pipe)) == 3
    assert not cache_directory.exists()

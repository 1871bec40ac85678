"""The tracker's logic, with scripted networks."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import torch
from pytest import approx

from h2o_former.errors import InputError
from h2o_former.geometry.camera import Camera
from h2o_former.inference.hands.frame import Frame
from h2o_former.inference.hands.networks import HandNetworks
from h2o_former.inference.hands.tracker import HandTracker
from h2o_former.models.estimators.hands.lifter import bone_lengths
from h2o_former.structures.skeleton import LEFT, OBJECT, RIGHT
from h2o_former.structures.tensor_dataclass import stack
from tests.inference.hands.scripted import CAMERA, ScriptedNetworks, hand

ROOM, OTHER_ROOM = np.random.default_rng(0).integers(0, 256, (2, 48, 64, 3), dtype=np.uint8)
TIMES = np.arange(60) / 30
both_modes = pytest.mark.parametrize("live", [False, True], ids=["file", "stream"])


@pytest.fixture
def make(monkeypatch):
    monkeypatch.setattr(Frame, "crop", lambda frame, view, size: (frame, view))
    monkeypatch.setattr(Frame, "square", lambda frame, left, top, side, size: (frame, left, top, side))

    def make(script, hand_length_mm=None):
        monkeypatch.setattr(HandNetworks, "load", lambda *arguments: ScriptedNetworks(script))
        return HandTracker(Path(), torch.device("cpu"), torch.float32, hand_length_mm)

    return make


def run(tracker, times=TIMES, live=False, camera=CAMERA, image=lambda time: ROOM, every_frame=False):
    frames = ((image(time), camera, time) for time in times)
    if not live:
        return tracker.track(frames, every_frame)
    step = tracker.stream()
    return stack([step(*frame) for frame in frames])


def worst_mm(found, script, times=TIMES, sides=(LEFT, RIGHT)):
    """Against the script's first hands."""
    truth = np.array([[hand.xyz for hand in script(time)[: len(sides)]] for time in times])
    return 1000 * np.linalg.norm(found.xyz[:, sides].numpy() - truth, axis=-1).max()


def waving(time, **options):
    shift = 0.04 * np.sin(3 * time)
    return [hand(LEFT, (shift, 0, 0), **options), hand(RIGHT, (0, -shift, 0), 20 * np.sin(time), **options)]


@both_modes
@pytest.mark.parametrize("lens", [((), False), ((0.05, -0.01, 0, 0), True)], ids=["pinhole", "fisheye"])
def test_both_hands_come_out_in_metres(make, live, lens):
    found = run(make(waving), live=live, camera=Camera(*CAMERA.to_dict().values(), *lens))
    assert found.present.tolist() == [[True, True, False]] * 60
    assert worst_mm(found, waving) < 4
    assert not found.xyz[:, OBJECT].any() and found.object_probs.shape == (60, 0)


@pytest.mark.parametrize(
    "times",
    [[0], np.arange(240) / 240, np.arange(9) / 3, np.arange(4) * 10, [0, 0.03, 7, 7.03, 1, 1], [0, 0, 0]],
    ids=["photograph", "240 fps", "3 fps", "time lapse", "jumps", "no time"],
)
def test_any_frame_times(make, times):
    found = run(make(waving), times)
    assert found.present[:, :2].all() and worst_mm(found, waving, times) < 5


@both_modes
def test_distance_follows_the_hands_size(make, live):
    def small(time):
        return waving(time, length_m=0.15)

    given = run(make(small, 150), live=live)
    assert worst_mm(given, small) < 4
    assert run(make(small), live=live).xyz.numpy() == approx(given.xyz.numpy() * 180 / 150, abs=1e-6)


@pytest.mark.parametrize("length", [0.18, 18, 1800, float("nan")])
def test_a_hand_length_in_another_unit_is_refused(make, length):
    with pytest.raises(InputError, match="millimetres"):
        make(waving, length)


def test_a_track_has_one_shape(make):
    def trembling(time):
        hands = waving(time)
        hands[0].xyz += np.random.default_rng(round(time * 30)).normal(0, 0.002, (21, 3))
        return hands

    assert np.ptp(bone_lengths(run(make(trembling)).xyz[:, LEFT].numpy()), axis=0).max() < 1e-4


@both_modes
def test_a_track_keeps_its_side_when_the_network_wavers(make, live):
    def wavering(time):
        return [hand(LEFT, right=0.9 if round(time * 30) % 4 == 3 else 0.1)]

    assert run(make(wavering), live=live).present.tolist() == [[True, False, False]] * 60


@both_modes
def test_two_hands_get_different_sides(make, live):
    def script(time):
        return [hand(LEFT, right=0.9), hand(RIGHT)]

    assert worst_mm(run(make(script), live=live), script) < 4


def test_crossed_hands_keep_their_sides(make):
    def crossing(time):
        return [hand(LEFT, (0.15 * time, -0.15, 0.1)), hand(RIGHT, (-0.15 * time, 0, 0))]

    assert worst_mm(run(make(crossing)), crossing) < 5


def test_a_track_that_slips_to_the_other_hand_is_split(make):
    def script(time):
        return [hand(LEFT, (0.15, 0, 0)) if time < 1 else hand(RIGHT, (-0.15, 0, 0))]

    present = run(make(script), np.arange(90) / 30).present
    assert present[:30, LEFT].all() and present[50:, RIGHT].all() and (present.sum(1) == 1).all()


@both_modes
def test_a_hidden_hand_is_found_again(make, live):
    def hidden(time):
        return [hand(LEFT, (0, 0 if time < 1 else -0.25, 0))] if not 0.49 < time < 1.49 else []

    found = run(make(hidden), live=live)
    present = found.present[:, LEFT]
    assert present[:15].all() and not present[15:45].any() and present[54 if live else 45 :].all()
    assert found.xyz[20, LEFT].equal(found.xyz[14, LEFT])
    assert found.xyz[40, LEFT].equal(found.xyz[14 if live else 45, LEFT])


def test_a_short_gap_is_interpolated_in_files(make):
    def moving(time):
        return [hand(LEFT, (0.02 * time, 0, 0))]

    tracker = make(lambda time: [] if 0.9 < time < 1.1 else moving(time))
    found = run(tracker)
    assert found.present[:, LEFT].all() and worst_mm(found, moving, sides=(LEFT,)) < 3
    assert not run(tracker, live=True).present[30, LEFT]


def test_only_files_are_followed_backwards(make):
    tracker = make(lambda time: waving(time, detectable=time > 1))
    assert worst_mm(run(tracker), waving) < 4
    assert not run(tracker, live=True).present[:31].any()


@both_modes
def test_a_cut_ends_the_tracks_and_searches_at_once(make, live):
    def script(time):
        return (
            [hand(LEFT, (0.15, 0, 0))]
            if time < 1
            else [hand(LEFT, (-0.1, -0.3, 0)), hand(RIGHT, (-0.15, 0, 0))]
        )

    found = run(make(script), live=live, image=lambda time: ROOM if time < 1 else OTHER_ROOM)
    assert found.present[:, RIGHT].tolist() == [False] * 30 + [True] * 30
    assert worst_mm(found[30:], script, TIMES[30:]) < 4


@both_modes
def test_the_wearers_hands_are_kept(make, live):
    """The person opposite is there first, and the network is surer of their hands."""
    opposite = [hand(side, (0, -0.5, 0.35), 180, presence=1) for side in (LEFT, RIGHT)]
    times = np.arange(120) / 30
    found = run(make(lambda time: [*waving(time), *opposite] if time > 1 else opposite), times, live)
    start = 60 if live else 31
    assert worst_mm(found[start:], waving, times[start:]) < 4


def test_hands_out_of_reach_are_somebody_elses(make):
    assert not run(make(lambda time: [hand(RIGHT, (0, 0, 1.5))])).present.any()


def test_an_unconvincing_hand_starts_no_track_and_ends_one(make):
    assert not run(make(lambda time: waving(time, presence=0.4))).present.any()
    present = run(make(lambda time: waving(time, presence=0.9 if time < 0.5 else 0.3))).present
    assert present[:25, :2].all() and not present[32:].any()


@both_modes
def test_with_no_hand_the_guess_is_a_resting_pose(make, live):
    found = run(make(lambda time: []), live=live)
    assert not found.scores.any()
    assert (found.xyz[:, LEFT, 0, 0] < 0).all() and (found.xyz[:, RIGHT, 0, 0] > 0).all()
    assert ((found.xyz[:, :2, :, 2] > 0.2) & (found.xyz[:, :2, :, 2] < 0.7)).all()


def test_an_empty_take(make):
    assert run(make(waving), []).xyz.shape == (0, 3, 21, 3)


def test_takes_do_not_affect_each_other(make):
    tracker = make(waving)
    first = run(tracker)
    run(tracker, TIMES + 5)
    assert run(tracker).xyz.equal(first.xyz)


def test_a_hand_that_fills_a_photograph_is_found(make):
    tracker = make(lambda time: [hand(RIGHT)])
    tracker.finder.networks.largest_palm = 10  # Less than its size in the whole picture, or in any tile.
    assert run(tracker, times=[0]).present.tolist() == [[False, True, False]]


def test_followed_hands_are_seldom_searched_for(make):
    tracker = make(waving)
    run(tracker)
    assert tracker.finder.networks.searches < 15


@both_modes
def test_memory_does_not_grow_with_the_frames(make, live):
    tracker, image, used = make(lambda time: [hand(LEFT)]), np.zeros((120, 160, 3), np.uint8), []

    def frames():
        for number in range(231):
            if number in (30, 230):
                used.append(tracemalloc.get_traced_memory()[0])
            yield image, CAMERA, number / 10

    tracemalloc.start()
    try:
        if live:
            step = tracker.stream()
            for frame in frames():
                step(*frame)
        else:
            tracker.track(frames())
    finally:
        tracemalloc.stop()
    assert (used[1] - used[0]) / 200 < (200 if live else 756)  # A frame's result takes 756 bytes.


@pytest.mark.parametrize(("radians_per_s", "observed"), [(1, range(20, 25)), (25, range(50, 61))])
def test_frames_are_skipped_only_while_the_hands_are_steady(radians_per_s, observed, make):
    asked = set()

    def script(time):
        asked.add(time)
        return [hand(LEFT, (0.08 * np.sin(radians_per_s * time), 0, 0)), hand(RIGHT)]

    found = run(make(script))
    assert len(asked) in observed
    assert found.scores[:, :OBJECT].min() > 0.9
    assert (found.xyz - run(make(script), every_frame=True).xyz).abs().max() < 0.002
    assert len(asked) == len(found)

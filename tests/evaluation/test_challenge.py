import json
import re
import time
import zipfile
from dataclasses import replace

import pytest
import torch
from pytest import approx

from h2o_former.errors import InputError
from h2o_former.evaluation.challenge import score_submission, write_action_submission, write_hand_submission
from h2o_former.evaluation.submission import read_submission
from h2o_former.structures.index import Clip
from h2o_former.structures.keypoints import PoseLabels
from h2o_former.structures.labels import H2O_LABELS
from tests.evaluation.scenes import guess, truth

CLIPS = [Clip("1", "take", range(0, 2), 0), Clip("2", "take", range(7, 10), 35)]
HIDDEN = [replace(clip, action=None) for clip in CLIPS]
TRUTH = truth(10)
ACTIONS = '{"modality": "RGB", "1": 1, "2": 3}'


def annotations(frames):
    return TRUTH[[frame.number for frame in frames]]


def score(path, clips=CLIPS):
    return score_submission(path, clips, H2O_LABELS, annotations)


def write_hands(path, shift=(0, 0.003, 0.004)):
    write_hand_submission(path, CLIPS, [guess(annotations(clip.frames), shift) for clip in CLIPS], "RGB")
    return path


def zipped(path, members):
    with zipfile.ZipFile(path, "a") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return path


def hands(row, key="000000.txt"):
    return json.dumps({"modality": "RGB", "1": {key: row}})


def test_action_file_has_the_official_layout_and_fixed_bytes(tmp_path, monkeypatch):
    write_action_submission(tmp_path / "a.zip", CLIPS, [0, 2], "RGB")
    monkeypatch.setattr(time, "time", lambda: 1e9)
    write_action_submission(tmp_path / "b.zip", CLIPS, torch.tensor([0, 2]), "RGB")
    assert (tmp_path / "a.zip").read_bytes() == (tmp_path / "b.zip").read_bytes()
    assert zipfile.Path(tmp_path / "a.zip", "action_labels.json").read_text() == ACTIONS
    metrics = score(tmp_path / "a.zip")
    assert metrics["action/top1"] == 50
    assert not {"action/top5", "action/opposite_verbs"} & set(metrics)


def test_hand_file_has_left_then_right_by_frame_number(tmp_path):
    path = write_hands(tmp_path / "a.zip", (0, 0, 0))
    content = json.loads(zipfile.Path(path, "hand_poses.json").read_text())
    assert list(content["2"]) == ["000007.txt", "000008.txt", "000009.txt"]
    assert content["2"]["000008.txt"] == approx(TRUTH.keypoints.xyz[8, :2].flatten().tolist(), abs=1e-6)


def test_both_tracks_in_one_zip(tmp_path):
    extra = {"action_labels.json": "\ufeff" + ACTIONS, "__MACOSX/._action_labels.json": "?"}
    path = zipped(write_hands(tmp_path / "a.zip"), extra)
    metrics = score(path)
    assert (metrics["action/top1"], metrics["pose/frames"]) == (50, 5)
    assert metrics["pose/right_mm"] == approx(5, abs=1e-2)
    assert "pose/left_missed" not in metrics
    unlabelled = score(path, HIDDEN)
    assert "no action label" in unlabelled["action/not_scored"]
    assert unlabelled["pose/mean_mm"] == metrics["pose/mean_mm"]


def test_a_bare_file_is_told_by_its_content(tmp_path):
    path = tmp_path / "mine.json"
    path.write_text(ACTIONS.replace(",", ",\r\n"), encoding="utf-8-sig")
    assert read_submission(path).actions == {"1": 0, "2": 2}
    path.write_text(hands([0] * 126))
    assert read_submission(path).hands["1"]["000000.txt"].shape == (2, 21, 3)


FAULTS = [
    ('{"modality": "", "1": 1, "1": 2}', "'1' appears more than once"),
    ('{"modality": "", "1": NaN}', "NaN"),
    *[(f'{{"modality": "", "1": {x}}}', "from 1 to 36") for x in ("0", "37", "1.0", "true", '"3"', "null")],
    ('{"1": 1}', "modality"),
    ('{"modality": ""}', "no clips"),
    ('{"modality": "", "a\\nb": 1}', "not a clip id"),
    ("[1]", "JSON object"),
    ('{"modality": ', "not valid JSON"),
    ('{"modality": "", "1": {}}', "each frame"),
    (hands([0] * 128), "found 128"),
    (hands([[0] * 63] * 2), "flat list"),
    (hands([0] * 126, "0"), "named like"),
    (hands([1e300] * 126), "too large"),
    (hands([0] * 63 + [400] * 63), "millimetres"),
]


@pytest.mark.parametrize(("text", "cause"), FAULTS, ids=[cause for _, cause in FAULTS])
def test_malformed_files_get_one_line(tmp_path, text, cause):
    path = tmp_path / "answer.json"
    path.write_text(text)
    with pytest.raises(InputError, match=rf"^{re.escape(str(path))}: .*{cause}.*\Z"):
        read_submission(path)


def test_malformed_archives(tmp_path):
    (tmp_path / "cut.zip").write_bytes(write_hands(tmp_path / "whole.zip").read_bytes()[:200])
    zipped(tmp_path / "nested.zip", {"answer/action_labels.json": ACTIONS})
    zipped(tmp_path / "other.zip", {"labels.json": ACTIONS})
    causes = {"cut": "not a readable zip", "nested": "top level", "other": "neither", "gone": "No such file"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=rf"{name}\.zip: .*{cause}"):
            read_submission(tmp_path / f"{name}.zip")


@pytest.mark.parametrize(
    ("clips", "cause"),
    [
        (CLIPS[:1], "has the unlisted clip 2"),
        ([*CLIPS, Clip("3", "take", [3], 0)], "lacks clip 3"),
        ([replace(CLIPS[0], numbers=range(4)), CLIPS[1]], "clip 1 lacks frame 000002.txt and 1 more"),
        ([replace(CLIPS[0], numbers=[0]), CLIPS[1]], "clip 1 has the unlisted frame 000001.txt"),
    ],
)
def test_a_file_must_cover_exactly_the_clips(tmp_path, clips, cause):
    with pytest.raises(InputError, match=cause):
        score(write_hands(tmp_path / "a.zip"), clips)


def test_missing_labels_are_explained(tmp_path):
    with pytest.raises(InputError, match="2 of the 2 clips have no action label"):
        score(zipped(tmp_path / "a.zip", {"action_labels.json": ACTIONS}), HIDDEN)
    with pytest.raises(InputError, match="no hand is annotated"):
        score_submission(write_hands(tmp_path / "b.zip"), CLIPS, H2O_LABELS, lambda _: PoseLabels.blank(5, 8))


def test_an_invalid_answer_leaves_the_old_file(tmp_path):
    path = write_hands(tmp_path / "a.zip")
    before = path.read_bytes()
    with pytest.raises(InputError, match=r"/a\.zip, hand_poses\.json: holds NaN"):
        write_hands(path, (torch.nan, 0, 0))
    with pytest.raises(InputError, match="found 37"):
        write_action_submission(path, CLIPS, [0, 36], "RGB")
    with pytest.raises(InputError, match="share an id"):
        write_action_submission(path, CLIPS[:1] * 2, [0, 1], "RGB")
    with pytest.raises(InputError, match=r"end in \.zip"):
        write_action_submission(tmp_path / "a.json", CLIPS, [0, 1], "RGB")
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


def test_another_groups_file_is_read_and_rewritten(samples, tmp_path):
    source = samples / "peer-submission/action_labels.json"
    peer = read_submission(source)
    clips = [Clip(str(id), "take", [0], peer.actions[str(id)]) for id in range(1, 243)]
    assert score(source, clips)["action/top1"] == 100
    actions = [clip.action for clip in clips]
    write_action_submission(tmp_path / "a.zip", clips, actions, peer.modalities[source.name])
    assert json.loads(zipfile.Path(tmp_path / "a.zip", source.name).read_text()) == json.loads(
        source.read_text()
    )

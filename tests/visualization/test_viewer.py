import shutil
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from h2o_former.geometry.camera import Camera
from h2o_former.inference.poses import to_poses
from h2o_former.io.video_writer import write_video
from h2o_former.structures.labels import H2O_LABELS
from h2o_former.structures.prediction import Action, Prediction, Segment
from h2o_former.visualization.viewer import write_viewer
from tests.random_clips import random_clip

NAME = "</script><b>open</b>"


@pytest.fixture(scope="module", params=["chromium", "firefox", "webkit"])
def browser(request):
    with sync_playwright() as playwright:
        kind, settings = getattr(playwright, request.param), {}
        if request.param == "chromium" and shutil.which("chromium"):
            flags = ["--disable-gpu", "--disable-quic", "--disable-component-update", "--disable-sync"]
            settings = {"executable_path": shutil.which("chromium"), "args": flags}
        elif not Path(kind.executable_path).exists():
            pytest.skip(f"run `playwright install {request.param}` to test in it")
        yield kind.launch(**settings)


@pytest.fixture
def show(browser, tmp_path):
    """Opens the page of a recording of that many frames, offline. A script's error fails the test."""
    page, faults, requests = browser.new_page(offline=True), [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: requests.append(request.url))

    def open_page(frames, timeline, truth=None, with_video=True):
        times, camera = np.arange(frames) / 30, Camera.from_field_of_view(90, 64, 36)
        if with_video:
            write_video(tmp_path / "v.mp4", ((t, np.full((36, 64, 3), int(99 * t), np.uint8)) for t in times))
        poses = vars(to_poses(random_clip(frames), H2O_LABELS.objects, camera, True))
        prediction = Prediction(**poses, times_s=times, actions=[Action(NAME, 1)], timeline=timeline)
        write_viewer(tmp_path / "i.html", NAME, "v.mp4", prediction, truth=truth)
        page.goto((tmp_path / "i.html").as_uri())
        page.wait_for_function("video.readyState >= 2" if with_video else "video.hidden")
        return page

    yield open_page
    page.close()
    assert not faults
    assert all(url.startswith(("file:", "data:")) for url in requests)


def test_the_page_plays_and_seeks_and_names_stay_text(show):
    page = show(60, [Segment(NAME, 0.9, 1.0, 2.0)])
    assert page.evaluate("video.duration") == pytest.approx(2, abs=0.05)
    page.click("#timeline button")
    page.wait_for_function("video.currentTime > 1.4 && !video.seeking")
    assert page.text_content("#now").endswith(f": {NAME}")
    assert NAME in page.title()
    assert page.locator("b").count() == 0
    page.click("#play")
    page.wait_for_function("video.ended")


@pytest.mark.parametrize("control", ["#timeline button", "#segments button"])
def test_the_keyboard_lands_on_a_segments_first_frame(control, show):
    page = show(60, [Segment("stir", 0.9, 31 / 30, 2.0)])
    page.press(control, "Enter")
    page.wait_for_function("video.currentTime > 1 && !video.seeking")
    assert page.text_content("#now") == "1.03 s, frame 31: stir"


def test_the_3d_view_turns_zooms_and_resets(show):
    page = show(6, None)
    pictures, box = [page.evaluate("canvas.toDataURL()")], page.locator("canvas").bounding_box()
    for key in ("ArrowLeft", "ArrowUp", "+"):
        page.press("canvas", key)
        pictures.append(page.evaluate("canvas.toDataURL()"))
    page.mouse.move(box["x"] + 50, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + 150, box["y"] + 80, steps=3)
    page.mouse.up()
    assert len({*pictures, page.evaluate("canvas.toDataURL()")}) == 5
    page.click("#reset")
    assert page.evaluate("canvas.toDataURL()") == pictures[0]


def test_ten_minutes_stay_readable_in_a_narrow_window_and_without_the_video(show):
    timeline = [Segment(f"action number {place % 30}", 0.9, 6 * place, 6 * place + 5) for place in range(100)]
    page = show(18_000, timeline, truth=timeline[:50], with_video=False)
    page.set_viewport_size({"width": 360, "height": 700})
    assert "cannot be played" in page.inner_text("#no-video")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.locator("#legend tbody tr").first.inner_text().split()[-4:] == ["4", "20.0", "2", "10.0"]
    page.locator("#zoom").fill("7")
    bars = "[...document.querySelectorAll('.lane button')]"
    assert page.evaluate(f"{bars}.every(bar => bar.textContent && bar.scrollWidth <= bar.clientWidth)")
    page.locator("#segments button").nth(70).click()
    assert page.text_content("#now") == "420.00 s, frame 12600: action number 10 (truth: none)"


def test_a_long_recordings_keypoints_arrive_whole(show):
    page, frames = show(2500, None, with_video=False), [0, 999, 1000, 2499]
    shown = page.evaluate("frames => frames.map(frame => [...point(3 * frame + 2, 20)])", frames)
    assert shown == (1000 * random_clip(2500).xyz[frames, 2, 20]).round().tolist()

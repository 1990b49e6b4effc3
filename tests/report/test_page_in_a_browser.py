import os
import shutil

import pytest
from known_errors import DEAF_TO_OVERLAP, REFERENCE, reference_of, run_stage_9, write_meeting
from playwright.sync_api import sync_playwright

from frametk.formats.rttm import write_rttm
from frametk.timeline import Turn

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")

LAPTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}
MARKUP = "\"'><img\tsrc=x\tonerror=document.title='run'>{{7*7}}会议"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        # Chromium's sandbox cannot start as root.
        yield playwright.chromium.launch(executable_path=CHROMIUM, chromium_sandbox=os.geteuid() != 0)


@pytest.fixture
def show(browser):
    """Opens a file with every fold open, and fails if it logs an error or asks for anything outside its folder."""
    problems, page = [], browser.new_page()
    page.on("pageerror", problems.append)
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))

    def open_file(path, viewport=LAPTOP):
        page.on(
            "request",
            lambda own: own.url.startswith(("data:", path.parent.as_uri())) or problems.append(own.url),
        )
        page.set_viewport_size(viewport)
        page.goto(path.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
        return page

    yield open_file
    page.close()
    assert not problems


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    systems = {"sond": DEAF_TO_OVERLAP, "sond_oracle_profiles": REFERENCE}
    return run_stage_9(tmp_path_factory.mktemp("report"), systems) / "report.html"


def overflows(page, selector):
    return page.evaluate(
        "all => [...document.querySelectorAll(all)].some(e => e.scrollWidth > e.clientWidth)", selector
    )


@pytest.mark.parametrize("viewport", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_the_page_fits_and_opens_with_its_finding(show, report, viewport):
    page = show(report, viewport)
    assert not overflows(page, "html, .charted")
    assert page.locator(".headline strong").first.inner_text() == "20.51%"
    assert page.locator(".finding").bounding_box()["y"] < 1.2 * viewport["height"]
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 5


def test_a_miss_is_drawn_where_it_is_and_a_click_plays_it(show, report):
    page = show(report)
    example = page.locator(".timeline").first  # 9 to 17 s, with B missed from 10 to 16 s
    drawn = example.locator("path.miss").evaluate("path => [path.getBBox().x, path.getBBox().width]")
    assert (drawn, example.locator("svg").get_attribute("viewBox")) == ([100, 600], "0 0 800 6")
    example.locator(".tracks").click()
    page.wait_for_function("() => document.querySelector('audio').currentTime > 4.1")
    assert example.locator("audio").evaluate("clip => clip.played.start(0)") == pytest.approx(4, abs=0.1)
    tracks, playhead = (example.locator(name).bounding_box() for name in (".tracks", ".playhead"))
    assert playhead["x"] > tracks["x"] + 0.45 * tracks["width"]


def test_the_page_sent_alone_shows_no_dead_player(browser, report, tmp_path):
    page = browser.new_page()
    page.goto(shutil.copy(report, tmp_path / "sent.html").as_uri())
    page.wait_for_function("() => !document.querySelector('audio, .playhead')")
    assert page.locator("figcaption").count() == 6


def test_close_ups_fit_a_phone_and_play_from_a_folder_of_any_name(show, frametk, tmp_path):
    name = MARKUP.replace("\t", "_")
    write_meeting(tmp_path / "a.wav", reference_of(0))
    write_rttm(tmp_path / "ref.rttm", {"a": [Turn(1, 2, name), Turn(2.1, 3, name)]})
    write_rttm(tmp_path / "hyp.rttm", {"a": [Turn(1, 3, name)]})
    frametk("report", "ref.rttm", "hyp.rttm", "--events", "--audio", ".", "-o", "50% #1?.html", cwd=tmp_path)

    page = show(tmp_path / "50% #1?.html", PHONE)
    assert page.locator("b.merged").all_text_contents() == [name] * 3
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [600]
    assert not overflows(page, "html")
    page.locator(".spectrogram").click()
    page.wait_for_function("() => document.querySelector('audio').currentTime > 2.5")


def test_hostile_names_stay_text_and_long_recordings_zoom(show, frametk, tmp_path):
    name = MARKUP.replace("\t", "_")
    speaker = "</title></style></script><script>document.title='run'</script>" + "w" * 300
    write_meeting(tmp_path / f"{name}.wav", reference_of(0))
    write_rttm(tmp_path / "ref.rttm", {name: [Turn(0, 9, speaker)], "long": [Turn(0, 600, name)]})
    write_rttm(output := tmp_path / f"{name}.rttm", {name: [Turn(0, 5, name)], speaker: [Turn(0, 5, name)]})
    assert frametk("report", "ref.rttm", output, "--audio", ".", "--note", MARKUP, cwd=tmp_path).status == 0

    page = show(tmp_path / "report.html", PHONE)
    assert page.title() == "Results - frametk"
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    assert MARKUP in page.locator("header").text_content()
    assert page.locator(".names strong", has_text="www").first.get_attribute("title") == speaker
    assert not overflows(page, "html, .scroll")
    page.get_by_label("Zoom in").check()
    assert overflows(page, ".scroll")
    assert not overflows(page, "html")

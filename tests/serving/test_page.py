"""The page, in Chromium with a file for its microphone."""

import base64
import csv
import json
import re
import shutil
import urllib.request
from functools import partial

import pytest
import soundfile
import srt
from commands import ctcasr

from ctcasr import error_rate, load_corpus

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
pytestmark = pytest.mark.filterwarnings("ignore:This is a demo model")

KEY = "a key, ünusual ሰ"
UPLOADS = "**/v1/audio/transcriptions"
NOT_AUDIO = {"name": "a.txt", "mimeType": "text/plain", "buffer": b"words"}
IN_SIGHT = """() => {
    const active = document.activeElement, box = active.getClientRects()[0];
    const top = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
    const isMarked = getComputedStyle(active).outlineStyle !== "none" || active.tagName === "AUDIO";
    const fits = document.documentElement.scrollWidth <= innerWidth;
    return active !== document.body && active.contains(top) && isMarked && fits;
}"""


@pytest.fixture(scope="module")
def tab(recording):
    """Every test has the same one, as a new one costs more than most tests do."""
    found = filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    if not (program := next(found, None)):
        pytest.skip("Chromium is not on the PATH")
    flags = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    flags += [f"--use-file-for-fake-audio-capture={recording}", "--disable-background-networking"]
    flags += ["--host-resolver-rules=MAP *.example 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=flags)
        page = browser.new_page(viewport={"width": 320, "height": 560})  # a small phone's
        page.set_default_timeout(90_000)
        expect.set_options(timeout=90_000)
        page.faults, page.uploads, page.dialogs = [], [], []
        page.on("pageerror", lambda error: page.faults.append(error))
        page.on("dialog", lambda dialog: (page.dialogs.append(dialog.type), dialog.accept()))

        def note(request):
            if not re.match(r"(blob:)?http://(127\.0\.0\.1|\w+\.example):|data:", request.url):
                page.faults.append(request.url)
            page.uploads += [request] * request.url.endswith("/transcriptions")

        page.on("request", note)
        yield page
        browser.close()


@pytest.fixture
def page(tab, server):
    tab.goto(server.url)
    for each in (tab.faults, tab.uploads, tab.dialogs):
        each.clear()
    yield tab
    tab.unroute_all()
    assert tab.faults == []


@pytest.fixture(scope="module")
def words(recognizer, recording):
    return recognizer.transcribe(recording).words


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def recognised(page, file):
    """Its card, when that is done."""
    page.set_input_files("#file", file)
    expect((card := page.locator(".card").first).locator(".message")).to_have_text("Done.")
    return card


def downloaded(page, card, name):
    with page.expect_download() as download:
        button(card, name).click()
    return download.value


def until(page, condition):
    """``wait_for_function`` evaluates a string, which the page's policy forbids."""
    for _ in range(1800):
        if page.evaluate(condition):
            return
        page.wait_for_timeout(50)
    pytest.fail(f"It never came true that {condition}")


def test_dropped_files_keep_their_own_names_and_are_recognised_once(
    page, exported, recording, words
):
    dropped = page.evaluate_handle(
        """(base64) => {
            const transfer = new DataTransfer();
            const bytes = Uint8Array.from(atob(base64), (x) => x.charCodeAt());
            transfer.items.add(new File([bytes], "<b>día.1.wav"));
            transfer.items.add(new File(["words"], "notes.txt"));
            return transfer;
        }""",
        base64.b64encode(recording.read_bytes()).decode(),
    )
    page.dispatch_event("#drop", "drop", {"dataTransfer": dropped})
    page.get_by_text("cannot be read as a recording").wait_for()
    expect(page.locator("h2")).to_have_text(["notes.txt", "<b>día.1.wav"])
    card = page.locator(".card").last
    assert card.locator(".words span").all_inner_texts() == [each.word for each in words]
    assert card.locator(".doubtful").count() == sum(each.confidence < 0.6 for each in words)
    for form in ("srt", "vtt"):
        file = downloaded(page, card, form.upper())
        expected = ctcasr("transcribe", f"model={exported}", recording, f"format={form}").stdout
        assert file.suggested_filename.endswith(f"día.1.{form}")
        assert file.path().read_text() == expected
    assert len(page.uploads) == 2


def test_the_same_file_can_be_chosen_again_and_no_stale_name_stays(page, recording):
    page.route(UPLOADS, lambda route: route.abort(), times=2)
    for _ in range(2):
        page.set_input_files("#file", recording)
        page.get_by_text("cannot be reached").wait_for()
        assert page.input_value("#file") == ""
    button(page, "Try again").click()
    expect(page.locator(".card .message")).to_have_text(["Done."])
    assert len(page.uploads) == 3
    button(page, "Remove").click()
    assert recording.name not in page.inner_text("body")


def test_the_text_can_be_selected_and_downloaded(page, recording, words):
    spans = (card := recognised(page, recording)).locator(".words span")
    spans.nth(2).scroll_into_view_if_needed()
    first, third = spans.first.bounding_box(), spans.nth(2).bounding_box()
    page.mouse.move(first["x"] + 1, first["y"] + 9)
    page.mouse.down()
    page.mouse.move(third["x"] + third["width"] - 1, third["y"] + 9, steps=3)
    page.mouse.up()
    assert page.evaluate("`${getSelection()}`").split() == [each.word for each in words[:3]]
    assert card.locator("audio").evaluate("(player) => player.paused")
    file = downloaded(page, card, "Text")
    assert file.suggested_filename == "dictation.txt"
    assert file.path().read_text().split() == [each.word for each in words]


def test_a_click_plays_on_and_corrections_reach_every_download(page, recording, words, tmp_path):
    card = recognised(page, {"name": "=a, b.wav", "mimeType": "", "buffer": recording.read_bytes()})
    spans, player = card.locator(".words span"), card.locator("audio")
    spans.nth(1).click()
    until(page, f"document.querySelector('audio').currentTime > {words[3].start}")
    start = player.evaluate("(player) => player.played.start(0)")
    assert start == pytest.approx(words[1].start, abs=0.1)
    assert card.locator(".playing").count() == 1

    spans.first.dblclick()
    page.keyboard.type(f"=well {words[0].word}")
    for key in ("Tab", "Delete", "Tab", "x", "Escape", "ArrowLeft", "Enter", "Tab"):
        page.keyboard.press(key)
    assert not player.evaluate("(player) => player.paused")
    page.keyboard.type(" " * 30 + words[2].word)  # whose field moves what follows it
    spans.last.click()
    expect(spans.last).to_be_focused()
    button(card, "Correct the word").click()
    page.keyboard.type("naïve\n")
    expected = ["=well", words[0].word, *(each.word for each in words[2:-1]), "naïve"]

    assert downloaded(page, card, "Text").path().read_text("utf-8").split() == expected
    cues = list(srt.parse(downloaded(page, card, "SRT").path().read_text("utf-8")))
    assert " ".join(each.content for each in cues).split() == expected
    sheet = downloaded(page, card, "Training data")
    sheet.save_as(tmp_path / sheet.suggested_filename)
    assert not re.search(r'(^|,)"?=', sheet.path().read_text("utf-8"), re.M)
    shutil.copy(recording, tmp_path / "=a, b.wav")
    corpus = load_corpus(tmp_path / "=a, b.csv", dev_fraction=0, test_fraction=0)
    assert " ".join(each.text for each in corpus.train).split() == expected
    for word in words[2:]:
        assert any(x.start <= word.start <= word.end <= x.end for x in corpus.train)
    assert len(page.uploads) == 1


def test_long_work_shows_progress_and_can_be_cancelled(page, server, hours):
    page.set_input_files("#file", hours)
    page.locator(".words span").first.wait_for()
    expect(page.locator(".card .message")).to_have_text(re.compile(r"\d\d:\d\d of 02:00:\d\d"))
    assert 0 < page.locator("progress").evaluate("(bar) => bar.position") < 1
    button(page, "Cancel").press("Enter")
    expect(page.locator(".card .message")).to_contain_text("Cancelled. The text ends at")
    assert page.evaluate(IN_SIGHT)
    assert button(page, "Text").is_visible()
    until(page, "fetch('health').then((x) => x.json()).then((x) => x.uploads === 0)")


def test_errors_are_in_plain_words_with_their_detail_folded_away(page):
    def shown():
        page.set_input_files("#file", NOT_AUDIO)
        return page.locator(".card .error").inner_text().removesuffix("Details").strip()

    assert (
        shown() == "This file cannot be read as a recording. It may be damaged, or hold no sound."
    )
    page.get_by_text("Details").click()
    assert "corrupt or not audio" in page.locator(".card .error").inner_text()
    for status, message in [(502, "cannot be reached"), (413, "too large"), (429, "busy")]:
        page.route(UPLOADS, partial(proxy_error, status), times=1)
        assert message in shown()
    page.evaluate(
        """() => { navigator.mediaDevices.getUserMedia = async () => {
            throw new DOMException("Permission denied", "NotAllowedError");
        }}"""
    )
    button(page, "Start the microphone").click()
    expect(page.locator("#status")).to_contain_text("The microphone is blocked. Allow it")
    assert button(page, "Start the microphone").is_enabled()


def proxy_error(status, route):
    route.fulfill(status=status, body="<html>A proxy's own page</html>")


def test_every_job_works_by_keyboard_on_a_phone_with_a_key(
    page, serving, recording, words, tmp_path
):
    def press(*keys):
        for key in keys:
            page.keyboard.press(key)
            assert page.evaluate(IN_SIGHT), key

    def reach(name, key="Tab"):
        for _ in range(25):
            if page.evaluate("document.activeElement.textContent") == name:
                return
            press(key)
        pytest.fail(f"{key} never reaches {name}.")

    # Playwright only begins to catch file choosers some time after it is given a listener.
    page.on("filechooser", lambda _: None)
    with serving(key=KEY) as server:
        page.goto(server.url)
        expect(page.locator("#key")).to_be_focused()
        page.keyboard.type("wrong\n")
        page.get_by_text("That key is wrong").wait_for()
        page.keyboard.type(f"{KEY}\n")
        expect(page.locator("#key")).to_be_hidden()
        with page.expect_file_chooser() as chooser:
            press("Enter")
        chooser.value.set_files(shutil.copy(recording, tmp_path / f"{'long' * 20}.wav"))
        page.get_by_text("Done.").wait_for()
        reach(words[0].word)
        press("End", "ArrowUp", "ArrowUp", "ArrowUp", "Home", "ArrowRight", "Space")
        until(page, f"document.querySelector('audio').currentTime >= {words[1].start}")
        press("Space")
        assert page.evaluate("document.querySelector('audio').paused")
        press("Home", "Enter", "x", "Enter")
        reach("SRT", "Shift+Tab")
        with page.expect_download() as download:
            press("Enter")
        assert next(srt.parse(download.value.path().read_text())).content.startswith("x ")
        reach("Remove", "Shift+Tab")
        press("Enter")
        reach("Start the microphone")
        press("Enter")
        page.get_by_text("Listening…").wait_for()
        page.locator(".words span").first.wait_for()
        assert page.evaluate(IN_SIGHT)

    page.get_by_text("The server has stopped. Your text is kept below.").wait_for()
    reach("Text")
    with page.expect_download() as download:
        press("Enter")
    assert download.value.path().read_text().split() == page.inner_text(".words").split()


def test_the_key_is_asked_for_whenever_it_is_wanted_and_the_job_goes_on(page, recording):
    """As when the server is started again with a key, while the page is open."""
    page.wait_for_load_state("networkidle")
    page.route("**/page/access", partial(proxy_error, 401), times=1)
    page.set_input_files("#file", recording)
    page.get_by_label("API key").fill("a key")
    page.keyboard.press("Enter")
    page.get_by_text("Done.").wait_for()
    assert page.uploads[0].headers["authorization"] == "Bearer a key"


def test_dictation_is_kept_and_can_be_saved(page, dictation, recording, recognizer):
    def dictate(lines):
        button(page, "Start the microphone").click()
        page.locator(".partial:not(:empty)").wait_for()
        page.locator(".words p").nth(lines - 1).wait_for()
        button(page, "Stop the microphone").click()
        expect(page.locator("#status")).to_have_text("The microphone is off.")
        return page.inner_text(".words").split()

    first = dictate(2)
    second = page.locator(".words p").nth(1).inner_text()
    assert min(error_rate([text], [second]).cer for text in dictation[1]) < 40
    both = dictate(page.locator(".words p").count() + 1)
    assert both[: len(first)] == first != both
    recognised(page, recording)
    card = page.locator(".card").last
    assert card.locator(".words").inner_text().split() == both
    assert page.evaluate("!dispatchEvent(new Event('beforeunload', { cancelable: true }))")

    assert downloaded(page, card, "Text").path().read_text().split() == both
    assert page.evaluate("dispatchEvent(new Event('beforeunload', { cancelable: true }))")
    audio, sheet = downloaded(page, card, "Audio"), downloaded(page, card, "Training data")
    *_, row = csv.DictReader(sheet.path().read_text("utf-8-sig").splitlines())
    assert row["audio"] == f"./{audio.suggested_filename}"
    samples, rate = soundfile.read(audio.path())
    again = recognizer.transcribe(samples, rate).words
    assert abs(again[-1].end - float(row["end"])) < 0.6  # so the second take follows the first


def test_a_page_under_another_name_is_refused_unless_that_is_listed(page, server, proxied):
    opens = """() => new Promise((resolve) => {
        const socket = new WebSocket(location.href.replace("http", "ws"));
        socket.onopen = () => resolve(true);
        socket.onerror = () => resolve(false);
    })"""
    page.goto(f"http://asr.example:{server.port}")
    page.get_by_text("does not accept this page's address").wait_for()
    assert not page.evaluate(opens)
    page.goto(f"http://asr.example:{proxied.port}")
    assert page.evaluate(opens)


@pytest.mark.parametrize(
    "fault",
    [{"format": "eaf"}, {"words": [["a", 2, 1, 1]]}, {"words": [[" ", 0, 1, 1]]}, {"words": 1}],
)
def test_a_download_of_faulty_words_is_refused(server, fault):
    body = {"format": "srt", "name": "a.wav", "duration": 3, "words": [["a", 0, 1, 1]]} | fault
    with pytest.raises(urllib.error.HTTPError, match="400"):
        urllib.request.urlopen(f"{server.url}/page/download", json.dumps(body).encode())

"""The page that rchan trace writes, in headless Chromium."""

import re

import pytest
from playwright.sync_api import sync_playwright
from served import ON_PATH
from support import BUILD, RCHAN, TEST_GPU, run
from traces import EXAMPLES, convert, record

HOSTILE = """</script><img src=x onerror="document.title='hit'"><!-- &amp; @EVENTS@"""
BARE_PROCESS_NUMBER = r"\b(from|to|for|by|lists|holder:|holders are( now)?) \d+[ ,.](?!\d)"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path="/usr/bin/chromium")


@pytest.fixture
def view(browser, tmp_path, request):
    """Records a command and opens its page. The page must load nothing, and raise no error."""
    page = browser.new_page(viewport={"width": 1200, "height": 700}, offline=True)
    faults, requests = [], []
    page.on("pageerror", lambda it: faults.append(it))
    page.on("console", lambda it: faults.append(it.text))
    page.on("request", lambda it: requests.append(it.url))

    def open_page(*command, env=None):
        record(tmp_path / "traces", *command, env=env)
        page.goto(convert(tmp_path / "traces", ".html").as_uri())
        return page

    yield open_page
    page.screenshot(path=BUILD / f"shots/{request.node.name}.png")
    page.close()
    assert not faults
    assert len(requests) == 1


def step_count(page):
    return int(page.get_attribute("#slider", "max")) + 1


def sentences(page):
    return page.evaluate("""() => {
        const slider = document.getElementById("slider");
        return Array.from({length: Number(slider.max) + 1}, (_, row) => {
            slider.value = row;
            slider.dispatchEvent(new Event("input"));
            return document.getElementById("sentence").textContent;
        });
    }""")


def go_to(page, words):
    row = next(n for n, it in enumerate(sentences(page)) if words in it)
    page.fill("#slider", str(row))


def card(page, name):
    article = page.locator("article", has_text=name)
    return dict(zip(*(article.locator(tag).all_text_contents() for tag in ("dt", "dd"))))


def test_keys_the_slider_and_clicks_step(view):
    page = view(EXAMPLES / "lesson1")
    assert page.locator("#sequence .name").all_text_contents() == ["master 1", "worker 2"]
    assert page.text_content("#sentence").startswith("Master 1 asks worker 2 to run square on 7")
    for act, step in [
        (lambda: page.keyboard.press("ArrowRight"), 2),
        (lambda: page.keyboard.press("End"), step_count(page)),
        (lambda: page.keyboard.press("Home"), 1),
        (lambda: page.fill("#slider", "6"), 7),
        (lambda: page.keyboard.press("ArrowLeft"), 6),
        (lambda: page.click("#back"), 5),
        (lambda: page.click("[data-row='9']"), 10),
    ]:
        act()
        assert page.text_content("#position").startswith(f"step {step} of")


def test_the_pin_keeps_the_channel(view):
    page = view(EXAMPLES / "lesson5")
    go_to(page, "receives the call")
    pinned = {"holders": "process 2", "pins": "process 2 pins it for process 3"}
    assert card(page, "2.1").items() >= pinned.items()
    assert "pin 2.1 for process 3" in page.locator("#sequence .mark").all_text_contents()
    go_to(page, "drops a pin")
    unpinned = {"holders": "process 2 and process 3", "pins": "none", "items": '"hello"'}
    assert card(page, "2.1").items() >= unpinned.items()
    go_to(page, "lists worker 3")
    assert page.text_content("#sentence").endswith("Now worker 2 and worker 3 hold the object.")


def test_without_the_pin_it_is_freed(view):
    page = view(EXAMPLES / "lesson5_without_pin")
    go_to(page, "too late")
    assert card(page, "2.1") == {"state": "freed"}


def test_a_death_returns_its_lease_and_waits_for_the_barrier(view):
    page = view(EXAMPLES / "lesson6")
    go_to(page, "Worker 2 dies")
    leased = {"leases": "process 2 has leased the item 2", "items": "3"}
    assert card(page, "jobs").items() >= leased.items()
    go_to(page, "Master 1 learns that worker 2 is gone")
    returned = {"holders": "process 1 and process 2", "items": "2, 3"}
    assert card(page, "jobs").items() >= returned.items()
    go_to(page, "Worker 3 asks master 1 to confirm that every ADD from worker 3 has arrived")
    go_to(page, "Master 1 removes the dead processes")
    assert "2" not in card(page, "jobs")["holders"]


def test_a_request_that_waits_is_told_from_one_that_does_not(view):
    told = sentences(view(EXAMPLES / "lesson2"))
    assert sum("acts on it at once" in it for it in told) == 4
    assert not any("keeps it waiting" in it for it in told)


def test_the_panel_says_who_waits_for_what(view):
    page = view(EXAMPLES / "lesson9")
    go_to(page, "“take_long” has a value. The request cannot be met yet")
    assert card(page, "take_long")["waiting"] == "process 1 waits to hear when it has a value"
    go_to(page, "Master 1 receives its own report that worker 3 seems to have failed")


def test_a_guest_that_leaves_is_no_death(view):
    told = sentences(
        view(RCHAN, "serve", "--", "sh", "-c", "rchan put a 1; rchan put a 2", env=ON_PATH)
    )
    assert not any("dies" in it or "is gone" in it or "did not shut down" in it for it in told)


def test_a_killed_master_is_shown(view):
    script = "\"$1\" serve -- sh -c 'rchan put a 1; kill -9 $PPID'; true"
    page = view("sh", "-c", script, "sh", RCHAN, env=ON_PATH)
    go_to(page, "Master 1 has no more steps in its trace")
    assert card(page, "“a”")["items"] == '"1"'


def test_one_object_can_be_followed(view):
    page = view(EXAMPLES / "lesson3")
    everything = step_count(page)
    page.fill("#object", "results")
    told = sentences(page)
    assert 10 < len(told) < everything
    assert not any("from channel 1.1" in it or "in channel 1.1" in it for it in told)
    page.click("[data-object='1.2']")
    assert step_count(page) == everything
    page.fill("#object", "nosuch")
    assert "No step" in page.text_content("#sentence")


@pytest.mark.parametrize(
    "program",
    [
        *(f"examples/{name}" for name in ("lesson4", "lesson8", "pipeline", "dict_channel")),
        "tests/sim/simulate 7",
    ],
)
def test_every_step_has_whole_sentences(view, program):
    page = view(*f"{BUILD}/{program}".split())
    page.check("#upkeep")
    for sentence in sentences(page):
        assert re.fullmatch(r"(?s)(Master|Worker) \d+\b.{10,}\.", sentence)
        assert not re.search("undefined|NaN|object Object", sentence)
        assert not re.search(BARE_PROCESS_NUMBER, sentence)


def test_pipelined_puts_have_words(view):
    page = view(BUILD / "tests/scenes", "short stream")
    page.check("#upkeep")
    text = " ".join(sentences(page))
    assert "how many pipelined items may be on their way" in text
    assert "put each item of [2, 3] in" in text
    assert "end a thread's pipelined puts" in text


def test_names_and_values_stay_text(view):
    script = 'rchan put "$1" "$1"'
    page = view(RCHAN, "serve", "--", "sh", "-c", script, "sh", HOSTILE, env=ON_PATH)
    go_to(page, "acts on it at once")
    assert HOSTILE in page.text_content("#sentence")
    assert HOSTILE in page.text_content("#state")
    assert (page.title(), page.locator("img").count()) == ("rchan trace", 0)


def test_a_load_has_a_timeline_of_tiles_reads_and_copies(view, tmp_path):
    run(RCHAN, "write", tmp_path / "shards")
    flags = "--device gpu --workers 2 --tiles-per-worker 4".split()
    page = view(RCHAN, "load", tmp_path / "shards", *flags, env=TEST_GPU)
    box = page.locator("#spans").bounding_box()
    seen = {}
    for y in range(30, int(box["height"]), 17):
        for x in range(200, int(box["width"]), 60):
            page.mouse.move(box["x"] + x, box["y"] + y)
            if found := re.match(r"worker (\d): (\w+)", page.text_content("#hovered")):
                seen[found.groups()] = box["x"] + x, box["y"] + y
    assert {name for _, name in seen} >= {"tile", "read", "copy"}
    assert {worker for worker, _ in seen} == {"2", "3"}
    page.mouse.click(*next(place for (_, name), place in seen.items() if name == "tile"))
    assert "on “tile" in page.text_content("#sentence")


def test_a_hundred_thousand_events_keep_the_page_small(view):
    script = "seq 22000 | rchan put a --capacity 0 --close & rchan take a"
    page = view(RCHAN, "serve", "--", "sh", "-c", script, env=ON_PATH)
    assert int(page.text_content("#summary").split()[0].replace(",", "")) > 100000
    for row in (0, step_count(page) // 2, step_count(page) - 1):
        page.fill("#slider", str(row))
        assert page.locator(".row.now").get_attribute("data-row") == str(row)
        assert page.locator("*").count() < 1000

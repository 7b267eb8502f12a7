"""Each view and report, driven in Chromium."""

import csv
import io
import os
import re
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from servers import FERRY, MARKUP, news, serving, write_jsonl

import nearkin

expect.set_options(timeout=90_000)


@pytest.fixture(scope="module")
def browser():
    path = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return write_jsonl(tmp_path_factory.mktemp("served") / "<b>news.jsonl", news())


@pytest.fixture(scope="module")
def server(source):
    with serving(source) as server:
        yield server


@pytest.fixture
def page(browser):
    """It must end without a script's fault, a request to elsewhere, or any markup having run."""
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda own: "Content Security" in own.text and faults.append(own.text))
    here = "http://127.0.0.1:", "file:", "blob:", "data:"
    page.on("request", lambda own: own.url.startswith(here) or faults.append(own.url))
    yield page
    assert not faults
    assert page.evaluate("window.ran") is None
    assert page.locator("main script, main style, img[src=x]").count() == 0
    page.close()


def drop(page, selector, files):
    transfer = page.evaluate_handle(
        """files => {
            const transfer = new DataTransfer();
            for (const [name, bytes] of files) {
                transfer.items.add(new File([new Uint8Array(bytes)], name));
            }
            return transfer;
        }""",
        [(name, list(content)) for name, content in files.items()],
    )
    page.dispatch_event(selector, "drop", {"dataTransfer": transfer})


def test_search_by_keyboard(page, server):
    page.goto(server.url)
    expect(page.locator(".hits > li")).to_have_count(7)
    expect(page.get_by_label("Search", exact=True)).to_be_focused()
    page.keyboard.type("storm harbours")
    expect(page.locator(".hits mark")).to_have_text(["Storms", "harbour"])
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile("like=f3"))
    expect(page.locator(".hits h2 a").first).to_have_text("Ferry times change")

    page.get_by_text("Filter", exact=True).click()
    page.get_by_label("Field").select_option("publisher")
    page.get_by_label("Value").fill("courier")
    page.keyboard.press("Enter")
    expect(page.locator(".hits > li")).to_have_count(1)
    page.reload()
    page.locator(".hits h2 a").click()
    expect(page.locator(".text")).to_have_text(f"{FERRY} until April.")
    page.go_back()
    page.get_by_label("Remove publisher=courier").click()
    expect(page.locator(".hits > li").nth(1)).to_be_visible()


def test_empty_loading_and_error_states(page, server):
    page.goto(f"{server.url}/#/search?q=zebra")
    expect(page.get_by_text("Nothing found")).to_be_visible()
    page.goto(f"{server.url}/#/search?where=colour=red")
    expect(page.get_by_role("alert")).to_contain_text("no column 'colour'")
    held = []
    page.route("**/cluster", lambda route: held.append(route))
    page.get_by_role("link", name="Stories").click()
    expect(page.get_by_text("Grouping the documents")).to_be_visible()
    held[0].abort()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    page.unroute("**/cluster")
    page.get_by_text("Try again").click()
    expect(page.locator(".story")).to_have_count(3)


def test_markup_stays_text(page, server):
    page.goto(f"{server.url}/#/search?q=violin+script")
    expect(page.locator(".hits h2 a").first).to_have_text(MARKUP)
    expect(page.locator(".served bdi")).to_have_text("<b>news.jsonl")
    page.locator(".hits h2 a").first.click()
    expect(page.locator("h1")).to_have_text(MARKUP)
    page.get_by_text("Compare it").click()
    page.get_by_label("B", exact=True).fill(MARKUP)
    expect(page.locator(".text").last).to_have_text(MARKUP)
    for view in ("duplicates", "stories", "classify?text=violin"):
        page.goto(f"{server.url}/#/{view}")
        expect(page.locator("h1")).to_have_text(re.compile(view[1:8]))
        expect(page.locator(".panel, .story").get_by_text(MARKUP).first).to_be_visible()


def test_compare(page, server):
    a, b = f"🚢 {FERRY} now.", f"Ferries: {FERRY} in winter storms."
    expected = nearkin.compare(a, b)
    page.goto(f"{server.url}/#/compare")
    page.get_by_label("A", exact=True).fill(a)
    drop(page, ".entry >> nth=1", {"b.html": f"<p>{b}</p>".encode()})
    expect(page.locator(".figure strong")).to_have_text(
        [f"{expected.score:.3f}", f"{expected.angle:.1f}°"]
    )
    expect(page.locator(".text .passage")).to_have_text([FERRY, FERRY])
    expect(page.locator(".text").last.locator("mark").first).to_have_text("Ferries")
    expect(page.locator(".shares li")).to_have_count(len(expected.terms))
    drawn = page.locator(".b .arrow").evaluate(
        "own => Math.atan2(-own.getScreenCTM().b, own.getScreenCTM().a)"
    )
    assert np.degrees(drawn) == pytest.approx(expected.angle, abs=0.01)
    page.get_by_label("Alike by").select_option("counts")
    expect(page.locator(".figure strong").first).to_have_text(
        f"{nearkin.compare(a, b, by='counts').score:.3f}"
    )


def test_duplicates_follow_the_threshold(page, server, source):
    page.goto(f"{server.url}/#/duplicates")
    slider, asked = page.get_by_label("Threshold"), []
    expect(page.locator(".figure strong").first).to_have_text("0.95")
    page.on("request", lambda own: asked.append(own.url))
    slider.press("End")
    for step in range(100, 69, -1):
        count = len(nearkin.dedup(source, threshold=step / 100))
        expect(page.locator(".figure strong").nth(1)).to_have_text(str(count))
        slider.press("ArrowLeft")
    assert not any("sweep" in own for own in asked)
    box = slider.bounding_box()
    page.mouse.move(box["x"] + 5, box["y"] + 40)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 40)
    page.mouse.up()
    expect(page).to_have_url(re.compile("threshold=0.85"))
    expect(page.locator("del")).to_have_text(["spring"])
    expect(page.locator("ins")).to_have_text(["April"])
    with page.expect_download() as download:
        page.get_by_text("Download what remains").click()
    with open(download.value.path(), encoding="utf-8", newline="") as file:
        assert list(csv.DictReader(file)) == [
            news()[row] for row in nearkin.dedup(source, threshold=0.85).remaining
        ]


def test_differences_are_the_fewest(page, server):
    def common(a, b):
        table = np.zeros((len(a) + 1, len(b) + 1), int)
        for i, j in np.ndindex(len(a), len(b)):
            table[i + 1, j + 1] = (
                table[i, j] + 1 if a[i] == b[j] else max(table[i, j + 1], table[i + 1, j])
            )
        return table[-1, -1]

    random = np.random.default_rng(0)
    cases = [
        [random.choice(list("abc"), random.integers(9)).tolist() for _ in "ab"] for _ in range(300)
    ]
    page.goto(server.url)
    unmarked = page.evaluate(
        """async cases => {
            const { differences } = await import("./page/marks.js");
            const plain = side => side.filter(own => typeof own === "string").join("");
            return cases.map(sides => differences(...sides.map(own => own.join(" ")))
                .map(side => plain(side).replaceAll(" ", "")));
        }""",
        cases,
    )
    for (a, b), (ours, theirs) in zip(cases, unmarked, strict=True):
        assert (ours, len(ours)) == (theirs, common(a, b))


def test_stories(page, server):
    page.goto(f"{server.url}/#/stories")
    expect(page.locator("h2.section")).to_have_text(["travel", "sport", MARKUP])
    lead = page.locator(".story").first
    for shown in (
        "3 documents",
        "Ferry times change",
        "ferry",
        "Gazette · Courier · Post",
        "3 Jan 2027",
    ):
        expect(lead).to_contain_text(shown)
    page.get_by_label("Order").select_option("newest")
    page.reload()
    expect(page.locator("h2.section")).to_have_text(["sport", MARKUP, "travel"])
    lead.get_by_text("Coverage").click()
    expect(lead.locator(".members li")).to_have_count(2)


def test_classify(page, server):
    page.goto(f"{server.url}/#/classify")
    page.get_by_label("Text", exact=True).fill("A goal in the final")
    expect(page.locator(".figure strong").first).to_have_text("sport")
    expect(page.locator(".text mark")).to_have_text(["goal", "final"])
    expect(page.locator(".examples .tag")).to_have_text(["sport", "sport"])
    page.get_by_label("Text", exact=True).fill("zebra")
    expect(page.get_by_text("shares nothing")).to_be_visible()


@pytest.mark.parametrize(
    "view", ["search?q=violin", "compare?a=fox&b=hen", "duplicates", "stories", "classify?text=cup"]
)
def test_on_a_phone_in_the_dark(page, server, view):
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    page.goto(f"{server.url}/#/{view}")
    expect(page.locator(".hits, .verdict, .group, .story, .label").first).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    expect(page.locator("body")).to_have_css("background-color", "rgb(19, 22, 24)")
    page.get_by_label("light and dark").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(247, 246, 242)")


def test_an_empty_server_with_a_token_takes_texts_and_then_images(page):
    def picture(seed, side=96):
        cells = np.random.default_rng(seed).integers(256, size=(4, 4, 3), dtype=np.uint8)
        Image.fromarray(cells).resize((side, side), Image.Resampling.BICUBIC).save(
            file := io.BytesIO(), "PNG"
        )
        return file.getvalue()

    with serving("--token", "a-token-of-enough-length") as server:
        page.goto(server.url)
        page.get_by_label("Token").fill("a-token-of-enough-length")
        page.keyboard.press("Enter")
        drop(page, ".drop", {"<i>a.txt": b"red fox", "b.txt": b"red hen"})
        expect(page.locator(".hits h2 a")).to_have_text(["<i>a.txt", "b.txt"])
        page.get_by_role("link", name="Add files").click()
        page.get_by_text("Forget all files").click()
        expect(page.locator("h1")).to_have_text("See which documents are alike")

        drop(
            page,
            ".drop",
            {f"{seed}.png": picture(seed) for seed in range(3)} | {"copy.png": picture(0)},
        )
        expect(page.locator(".grid img[src^=blob]")).to_have_count(4)
        drop(page, ".drop", {"asked.png": picture(2, 80)})
        expect(page.locator(".grid p a").first).to_have_text("2.png")
        page.get_by_role("link", name="Duplicates").click()
        expect(page.locator(".group .brief bdi")).to_have_text(["0.png", "copy.png"])
        page.get_by_role("link", name="Classify").click()
        expect(page.get_by_text("Drop an image to label it")).to_be_visible()


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        (["compare", "--text", f"{MARKUP} {FERRY}", FERRY], ".passage"),
        (["pairs", "SOURCE", "--threshold", "0.3"], ".shares"),
        (["pairs", "SOURCE", "--passages"], ".text .passage"),
        (["dedup", "SOURCE", "--threshold", "0.8"], ".histogram"),
        (["match", "SOURCE", "SOURCE"], ".text"),
        (["cluster", "SOURCE"], ".story"),
        (["classify", "SOURCE"], "table"),
        (["classify", "SOURCE", "SOURCE"], "table"),
    ],
)
@pytest.mark.parametrize("stored", [False, True])
def test_a_report_is_one_file(page, command, source, folder, words, shown, stored):
    if stored:
        nearkin.add(
            source := folder / "library", page_source := write_jsonl(folder / "n.jsonl", news())
        )
        page_source.unlink()
    assert (
        command(*(source if own == "SOURCE" else own for own in words), "-o", "report.html")[0] == 0
    )
    asked = []
    page.on("request", lambda own: asked.append(own.url))
    page.goto(address := (folder / "report.html").as_uri())
    expect(page.locator(shown).first).to_be_visible()
    page.evaluate("document.querySelectorAll('details').forEach(own => own.open = true)")
    expect(page.locator(".panel, .story, .text").get_by_text(MARKUP).first).to_be_visible()
    assert asked == [address]


@pytest.mark.parametrize("verb", [nearkin.pairs, nearkin.dedup, nearkin.cluster, nearkin.classify])
def test_a_report_of_nothing(page, folder, verb):
    verb([]).save("report.html")
    page.goto((folder / "report.html").as_uri())
    expect(page.locator("main")).to_contain_text("0")


def test_large_integer_ids_stay_whole(page, folder):
    ids = [2**60 + 1, 2**60 + 2]
    nearkin.add("library", [{"id": id, "text": FERRY} for id in ids])
    with serving("library") as server:
        page.goto(server.url)
        page.locator(".hits h2 a").first.click()
        expect(page.locator("h1")).to_have_text(f"Document {ids[0]}")
        page.get_by_role("link", name="Duplicates").click()
        expect(page.locator(".facts bdi")).to_have_text(list(map(str, ids)))


def test_texts_that_differ_past_the_cut_are_not_called_the_same(page, folder):
    nearkin.dedup([f"{FERRY} " * 2500 + end for end in ("now", "soon")]).save("report.html")
    page.goto((folder / "report.html").as_uri())
    expect(page.get_by_text("are the same")).to_have_text("The parts shown are the same.")


def test_terms_of_several_columns_are_marked(page, folder):
    rows = [{"name": "blue mug", "city": "Leeds"}, {"name": "red mug", "city": "York"}]
    path = write_jsonl(folder / "shop.jsonl", rows)
    with serving(path, "--column", "name", "--column", "city") as server:
        page.goto(f"{server.url}/#/search?like=1")
        expect(page.locator("mark")).to_have_text(["mug"])


def test_views_follow_an_index_that_changes(page, folder):
    nearkin.add("library", news()[:3])
    with serving("library") as server:
        page.goto(f"{server.url}/#/stories")
        expect(page.get_by_text("in 3 documents")).to_be_visible()
        nearkin.add("library", news()[3:])
        page.get_by_role("link", name="Search").click()
        expect(page.locator(".served")).to_contain_text("7 documents")
        page.go_back()
        expect(page.get_by_text("in 7 documents")).to_be_visible()


@pytest.mark.parametrize("mixed", [False, True])
def test_subfolders_are_labels(page, folder, mixed):
    for row in news()[:5]:
        (own := folder / "papers" / row["label"]).mkdir(parents=True, exist_ok=True)
        (own / f"{row['id']}.txt").write_text(row["text"])
    if mixed:
        write_jsonl(folder / "papers" / "sport" / "more.jsonl", [{"text": "zebra"}])
    with serving("papers") as server:
        page.goto(f"{server.url}/#/classify?text=goals")
        expect(page.locator(".figure strong").first).to_have_text("sport")
        page.get_by_role("link", name="Stories").click()
        expect(page.locator(".story").first).to_be_visible()
        expect(page.locator("h2.section")).to_have_text(["travel", "sport"])


def test_ready_vectors(page, write):
    path = write("points.csv", "id,x,y,label\na,9,1,wide\nb,8,1,wide\nc,1,9,tall\nd,1,7,tall\n")
    with serving(path, "--vectors", "x,y") as server:
        page.goto(f"{server.url}/#/search?q=1,9")
        expect(page.locator(".hits h2 a").first).to_have_text("1, 9")
        page.goto(f"{server.url}/#/classify?text=2,+8")
        expect(page.locator(".figure strong").first).to_have_text("tall")
        page.get_by_role("link", name="Duplicates").click()
        expect(page.locator(".choice span")).to_have_text(["Down to", "As"])


def test_more_hits_keep_the_keyboards_place(page, write):
    lines = write("lines.txt", "".join(f"بيت {row}\n" for row in range(30)))
    with serving(lines, "--lines") as server:
        page.goto(f"{server.url}/#/search?q=بيت")
        expect(page.get_by_label("Search", exact=True)).to_have_css("direction", "rtl")
        page.get_by_text("Show more").press("Enter")
        expect(page.locator(".hits h2 a").nth(24)).to_be_focused()

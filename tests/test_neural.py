"""The real default models, on drawings and sentences that are made here."""

import importlib.util
import io
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import nearkin
from nearkin.neural import encoding, looks, meaning, models

if not os.environ.get("CI"):
    pytest.importorskip("transformers", reason="needs the extra neural")
from PIL import Image, ImageDraw, ImageFont, ImageOps

SENTENCES = [
    "The boat to the island leaves at noon.",
    "Our striker scored twice in the final.",
    "A ferry departs at midday.",
    "The football match was won by two goals.",
]


def scene(seed, size=(320, 240), ground="skyblue"):
    random, image = np.random.default_rng(seed), Image.new("RGB", size, ground)
    draw = ImageDraw.Draw(image)
    for number in range(9):
        x, y = random.integers(0, size)
        box, colour = (x - 50, y - 35, x + 50, y + 35), tuple(random.integers(0, 256, 3).tolist())
        (draw.ellipse if (seed + number) % 2 else draw.rectangle)(box, colour)
    return image


def drawing(shape, ground, ink="black"):
    image = Image.new("RGBA", (200, 200), ground)
    getattr(ImageDraw.Draw(image), shape)((40, 60, 160, 140), outline=ink, width=9)
    return image


@pytest.fixture
def save(write):
    def save(name, image, **options):
        image.save(
            content := io.BytesIO(), Image.registered_extensions()[Path(name).suffix], **options
        )
        return write(name, content.getvalue())

    return save


@pytest.fixture
def encoded(monkeypatch):
    """Everything that reaches a network."""
    seen = []
    for module in (looks, meaning):

        def spy(model, items, real=module.encode):
            for place, outcome in real(model, items):
                seen.append(items[place])
                yield place, outcome

        monkeypatch.setattr(module, "encode", spy)
    return seen


@pytest.mark.parametrize("ending", [".jpg", ".png", ".webp", ".gif", ".tiff", ".bmp", ".avif"])
def test_each_format_is_the_same_picture(save, ending):
    assert nearkin.compare(save(f"a{ending}", scene(1)), scene(1)).score > 0.9


def test_heic():
    photo = Path(__file__).parent / "fixtures" / "ellipse.heic"
    assert nearkin.compare(photo, drawing("ellipse", "white")).score > 0.9


def test_pixels_are_read_as_people_see_them(save):
    turned = Image.Exif()
    turned[0x0112] = 6
    grey = ImageOps.grayscale(scene(1))
    same = [
        (scene(1), save("turned.png", scene(1).rotate(90, expand=True), exif=turned)),
        (scene(1), save("cmyk.tiff", scene(1).convert("CMYK"))),
        (scene(1), save("palette.png", scene(1).quantize(32))),
        (grey, save("deep.png", Image.fromarray(np.asarray(grey).astype(np.uint16) * 257))),
        (drawing("ellipse", "white"), save("clear.png", drawing("ellipse", (0, 0, 0, 0)))),
    ]
    assert [nearkin.compare(*pair).score for pair in same] == [1] * len(same)


@pytest.mark.parametrize("model", [None, "microsoft/resnet-50"])
def test_search_finds_the_original_of_an_edited_copy(save, model):
    for seed in range(4):
        save(f"photos/{seed}.png", scene(seed))
    query = save("query.jpg", ImageOps.crop(scene(2), 12).reduce(2), quality=40)
    assert nearkin.search(Path("photos"), file=query, model=model)[0].id == "photos/2.png"


def test_only_the_same_picture_is_a_duplicate(save):
    def invoice(amount):
        page = Image.new("RGB", (1200, 1700), "white")
        draw, font = ImageDraw.Draw(page), ImageFont.load_default(24)
        draw.rectangle((80, 60, 1120, 160), "navy")
        draw.text((900, 300), amount, "black", font)
        return page

    clear = (0, 0, 0, 0)
    different = [
        scene(1),
        scene(2),
        ImageOps.mirror(scene(1)),
        invoice("1,240.00"),
        invoice("87.15"),
    ]
    different += [Image.new("RGB", (90, 90), colour) for colour in ("red", "darkred", "white")]
    different += [
        drawing(own, clear, ink) for own in ("ellipse", "rectangle") for ink in ("black", "white")
    ]
    for number, image in enumerate(different):
        save(f"in/a{number:02}.png", image)
    for number in (3, 4):
        save(f"in/b{number}.gif", scene(5), save_all=True, append_images=[scene(number)])
    copies = {
        save("in/c1.jpg", scene(1).reduce(2), quality=50): "in/a00.png",
        save("in/c2.png", drawing("rectangle", "white")): "in/a10.png",
        Path(shutil.copy("in/b3.gif", "in/c3.gif")): "in/b3.gif",
        Path(shutil.copy("in/c1.jpg", "in/c4.jpg")): "in/a00.png",
    }
    assert {Path(row.id): row.kept for row in nearkin.dedup(Path("in"))} == copies

    originals = sorted(set(Path("in").iterdir()) - copies.keys())
    nearkin.add("index", originals)
    found = nearkin.dedup([*copies, save("new.png", scene(9))], against=Path("index"))
    assert {Path(row.id): row.kept for row in found} == copies
    assert len(nearkin.dedup(Path("index"))) == 0 < len(nearkin.dedup(Path("index"), threshold=0.7))


def test_bad_images_are_named_and_the_rest_goes_on(save, write, command, monkeypatch):
    monkeypatch.setattr("nearkin.sources.images.MOST_PIXELS", 100_000)
    good = save("in/a.jpg", scene(1))
    write("in/b.jpg", good.read_bytes())
    write("in/cut.jpg", good.read_bytes()[:2000])
    write("in/junk.png", "no image")
    save("in/vast.png", scene(1, (400, 400)))
    for words in (["dedup", "in"], ["add", "index", "in"], ["add", "index", "in"]):
        status, out, err = command(*words)
        assert (status, out.count("\n"), err.count("Not read")) == (1, 1, 3)
        assert all(own in err for own in ("cut.jpg is damaged", "junk.png is", "vast.png has over"))
    assert list(nearkin.Index("index")) == ["in/a.jpg", "in/b.jpg"]
    for words in (["compare", good, "in/junk.png"], ["search", "index", "--file", "in/junk.png"]):
        status, out, err = command(*words)
        assert (status, out, "junk.png is damaged" in err) == (2, "", True)


def test_a_folder_of_both_kinds(save, write, command):
    for name in "ab":
        save(f"in/{name}.png", scene(1))
    write("in/README", "harbour")
    for words in (["dedup", "in", "--by", "looks"], ["search", "in", "--file", "in/a.png"]):
        _, out, err = command(*words)
        assert ("in/b.png" in out, "Using the images; --by topic" in err) == (True, True)
    for words in (["search", "in", "harbour"], ["vectors", "in"]):
        _, out, err = command(*words)
        assert ("README" in out, "Using the texts; --by looks" in err) == (True, True)
    for number in range(8):
        shutil.copy("in/a.png", f"in/{number}.png")
    for kind in ("zip", "gztar"):
        assert len(nearkin.dedup(Path(shutil.make_archive("packed", kind, "in")))) == 9
    os.remove("in/README")
    assert "Search for an image with --file" in command("search", "in", "harbour")[2]


def test_an_index_of_images_loses_none(save, write):
    small, large = save("in/a.png", scene(1).reduce(2)), save("in/b.jpg", scene(1), quality=95)
    nearkin.add("index", Path("in"))
    write(large, large.read_bytes()[:2000])
    assert nearkin.add("index", Path("in"), prune=True).unread == [str(large)]
    assert [row[:2] for row in nearkin.dedup(Path("index"), prefer="longest")] == [
        (str(small), str(large))
    ]
    with pytest.raises(nearkin.InputError, match="must be the only source"):
        nearkin.dedup([Path("index"), small])
    with pytest.raises(nearkin.InputError, match="no pixels"):
        nearkin.add("other", Path("index"))


def test_scripts_that_the_model_lacks_match_nothing(notices):
    assert len(nearkin.pairs(["ฉันชอบกินข้าว", "พรุ่งนี้ฝนตกหนัก", "🚗", "😀"], by="meaning")) == 0
    assert "does not know the script of 4 texts" in notices()


def test_images_are_classified_and_grouped(save):
    for label, shape in (("round", "ellipse"), ("square", "rectangle")):
        for colour in ("red", "blue", "green"):
            save(f"sorted/{label}/{colour}.png", drawing(shape, "white", colour))
    new = [drawing(shape, "white", "purple") for shape in ("rectangle", "ellipse")]
    assert [row.label for row in nearkin.classify(Path("sorted"), new)] == ["square", "round"]
    stripes = Image.fromarray(np.uint8(np.indices((200, 200)).sum(axis=0) // 12 % 2 * 255))
    pictures = [scene(1), stripes, Image.effect_mandelbrot((200, 200), (-2, -1.5, 1, 1.5), 50)]
    stories = nearkin.cluster([*pictures, *(own.reduce(2) for own in pictures)])
    assert [row.story for row in stories] == [1, 2, 3, 1, 2, 3]


def test_meaning_finds_paraphrases():
    assert [row.right for row in nearkin.pairs(SENTENCES, k=1, by="meaning")] == [2, 3, 0, 1]
    assert nearkin.compare(SENTENCES[0], SENTENCES[2]).score == 0
    assert nearkin.compare(SENTENCES[0], SENTENCES[2], by="meaning").score > 0.5
    assert [hit.id for hit in nearkin.search(["", *SENTENCES], "soccer", by="meaning")][:2] in (
        [2, 4],
        [4, 2],
    )
    assert [row.story for row in nearkin.cluster(SENTENCES, by="meaning")] == [1, 2, 1, 2]


@pytest.mark.parametrize("source", [[], [""], ["solo"], ["same", "same"]])
def test_the_smallest_sources(source):
    assert len(nearkin.dedup(source, by="meaning")) == (source == ["same", "same"])
    assert len(nearkin.search(source, "solo", by="meaning")) == len(list(filter(None, source)))


def test_vectors_are_those_of_sentence_transformers(encoded):
    from sentence_transformers import SentenceTransformer

    expected = SentenceTransformer(models.DEFAULTS["meaning"]).encode(SENTENCES * 2)
    found, _ = nearkin.vectors(SENTENCES * 2, by="meaning").to_matrix()
    assert np.abs(found - expected).max() < 1e-5
    assert sorted(encoded) == sorted(SENTENCES)


def test_the_end_of_a_long_text_counts():
    opening = "The committee met and approved the minutes. " * 60
    texts = [opening + ending * 30 for ending in (f"{SENTENCES[1]} ", f"{SENTENCES[0]} ")]
    first, second = nearkin.search(texts, SENTENCES[2], by="meaning")
    assert (first.id, first.score > second.score + 0.1) == (1, True)


def test_an_index_encodes_once_and_keeps_what_an_interrupted_add_finished(
    folder, encoded, monkeypatch
):
    def interrupted(model, texts, real=meaning.encode):
        for count, outcome in enumerate(real(model, texts), 1):
            yield outcome
            if count == 2:
                raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(meaning, "encode", interrupted)
        with pytest.raises(KeyboardInterrupt):
            nearkin.add("index", SENTENCES, by="meaning")
    index = nearkin.Index("index")
    assert (len(index), len(encoded)) == (0, 2)
    index.add(SENTENCES * 2, by="meaning")
    index.remove(1, 5, merge=True)
    assert nearkin.pairs(index, k=1)[0].score == index.search(SENTENCES[3])[0].score == 1
    assert sorted(encoded) == sorted(SENTENCES)
    assert index.info(check=True).options["model"] == models.DEFAULTS["meaning"]

    key = encoding.Encoder("meaning", "", index.info().options["revision"]).key
    kept = b"".join(file.read_bytes() for file in Path("index").iterdir())
    assert [key(own) in kept for own in SENTENCES] == [True, False, True, True]


def test_an_index_never_mixes_two_models(folder):
    shutil.copytree(models.find(models.DEFAULTS["meaning"]).folder, "own")
    nearkin.add("index", SENTENCES, model="own")
    with pytest.raises(nearkin.OptionError, match="another --model"):
        nearkin.add("index", ["more"], model=models.DEFAULTS["meaning"])
    Path("own/config.json").write_text(Path("own/config.json").read_text() + " ")
    with pytest.raises(nearkin.OptionError, match="has changed since the index was made"):
        nearkin.add("index", ["more"])
    nearkin.add("index", rebuild=True, model=models.DEFAULTS["meaning"])
    assert nearkin.search(Path("index"), "a ship", k=1)[0].id in (0, 2)


def test_a_model_on_this_machine_needs_no_network(monkeypatch):
    known = models.find(models.DEFAULTS["meaning"])
    monkeypatch.delattr(models, "_download")
    assert models.find(known.name) == models.find(known.name, known.revision) == known


def test_the_first_download_says_how_large_it_is(tmp_path, monkeypatch, notices):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    assert models.find(models.DEFAULTS["looks"]).folder.is_relative_to(tmp_path)
    assert "Downloading the model facebook/dinov2-small (88 MB)" in notices()


def test_what_cannot_work_is_refused(write, monkeypatch):
    write("pickled/config.json", "{}")
    write("pickled/pytorch_model.bin", "")
    refused = {
        "no model.safetensors": {"model": "pickled"},
        "no model of texts": {"model": models.DEFAULTS["looks"]},
        "--stem applies to terms": {"by": "meaning", "stem": True},
        "looks is for images": {"by": "looks"},
        "goes with --by meaning": {"by": "topic", "model": "own"},
    }
    for cause, options in refused.items():
        with pytest.raises(nearkin.OptionError, match=cause):
            nearkin.pairs(SENTENCES, **options)
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(nearkin.OptionError, match=r"pip install 'nearkin\[neural\]'"):
        nearkin.pairs(SENTENCES, by="meaning")

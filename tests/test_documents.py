"""One file at a time: each format, encoding and compression, whole and damaged."""

import bz2
import gzip
import io
import json
import lzma
import random
import sys
from email.message import EmailMessage

import pytest
import samples
import xlsxwriter
import zstandard
from samples import HARBOUR, LIBRARY, ORCHARD, SCAN, page, plain, response, tagged, typed

import nearkin
from nearkin.sources.columns import Reading
from nearkin.sources.loading import load, load_text

FORMATS = {
    "txt": plain(HARBOUR),
    "md": f"# {HARBOUR[0]}\n\n*{HARBOUR[1]}*\n\n- [{HARBOUR[2]}](https://example.org/fees)",
    "html": page(HARBOUR),
    "pdf": samples.pdf(typed(HARBOUR[:2]), typed(HARBOUR[2:])),
    "docx": samples.docx(HARBOUR),
    "pptx": samples.pptx(HARBOUR),
    "odt": samples.odt(HARBOUR),
    "rtf": samples.rtf(HARBOUR),
    "epub": samples.epub(HARBOUR),
    "eml": samples.eml(HARBOUR, "plain"),
}
COMPRESSIONS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": zstandard.compress,
}
RUSSIAN = "Начальник порта всю зиму содержит северный волнолом в исправности."


def words(path):
    return load_text(path, Reading()).split()


def split(lines):
    return plain(lines).split()


def rows(path):
    return [list(row) for table in load(path, Reading()).tables for row in table.rows]


def test_one_text_scores_1_in_every_format(write, folder):
    for ending, content in FORMATS.items():
        write(f"harbour.{ending}", content)
    write("orchard.txt", plain(ORCHARD))
    scores = [pair.score for pair in nearkin.pairs(folder, by="wording", threshold=0.1)]
    assert scores == pytest.approx([1] * (len(FORMATS) * (len(FORMATS) - 1) // 2))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.pdf", samples.pdf(SCAN), "image-only.*OCR"),
        ("a.pdf", samples.pdf(typed(HARBOUR), SCAN, SCAN), "image-only: 2 of its 3"),
        ("a.pdf", samples.pdf(typed(HARBOUR), locked=True), "encrypted.*password"),
        ("a.pdf", FORMATS["pdf"][:300], "damaged.*sound copy"),
        ("a.docx", FORMATS["docx"][:-40], "damaged"),
        ("a.docx", b"", "damaged"),
        ("a.rtf", FORMATS["rtf"][:90], "damaged: it ends before"),
        ("a.eml", "Subject: Scan\nContent-Type: application/pdf\n\nx", "only attachments"),
        ("a.eml", "Content-Type: application/pkcs7-mime\n\nx", "encrypted"),
        ("a.md", "> " * 2000 + "deep", "nested too deeply"),
        ("a.rss", samples.rss(HARBOUR, ORCHARD)[:-90], "damaged: it ends before"),
        ("a.rss", "<html></html>", "not an RSS or Atom feed"),
        ("a.warc", "no archive", "damaged"),
        ("a.txt", bytes(range(256)), "not a text file.*--encoding"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_named_with_its_cause(write, name, content, cause):
    with pytest.raises(nearkin.InputError, match=f"^{name} .*({cause})"):
        rows(write(name, content))


def test_a_book_under_drm_is_called_encrypted(write):
    locked = {"META-INF/encryption.xml": "<encryption/>", "one.xhtml": bytes(range(128, 256))}
    with pytest.raises(nearkin.InputError, match="encrypted"):
        rows(write("a.epub", samples.zipped(samples.epub_parts(HARBOUR) | locked)))


def test_a_pdf_joins_words_that_a_line_breaks(write):
    path = write("a.pdf", samples.pdf(typed(["the northern break-", "water is well-kept"])))
    assert words(path) == ["the", "northern", "breakwater", "is", "well-kept"]


def test_a_few_scanned_pages_are_told_of(write, notices):
    assert words(write("a.pdf", samples.pdf(typed(HARBOUR), SCAN))) == split(HARBOUR)
    assert "a.pdf: passed over 1 image-only page of 2" in notices()


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        *[(own, RUSSIAN) for own in ("utf-8-sig", "utf-16", "utf-32", "cp1251", "koi8-r")],
        ("utf-16-le", plain(HARBOUR)),
        ("cp1252", "Le maître du port entretient la jetée, où l’été les pêcheurs déchargent."),
        ("shift_jis", "港の管理者は冬の間ずっと北の防波堤を守ります。"),
        ("gb18030", "港务长整个冬天都在维护北面的防波堤。"),
        ("euc-kr", "항만 관리자는 겨울 내내 북쪽 방파제를 관리합니다."),
    ],
)
def test_encodings_are_detected(write, encoding, text):
    assert words(write("a.txt", text, encoding)) == text.split()


def test_an_encoding_is_detected_after_a_long_stretch_of_ascii(write):
    assert words(write("a.txt", "quay " * 90_000 + "café"))[-1] == "café"


@pytest.mark.parametrize("subtypes", [["html"], ["plain", "html"]])
@pytest.mark.parametrize("label", [b"utf-8", b"us-ascii", b"iso-8859-1", b"x-unknown"])
def test_mail_is_read_whatever_its_label_says(write, subtypes, label):
    content = samples.eml(HARBOUR, *subtypes).replace(b"utf-8", label)
    assert words(write("a.eml", content)) == split(HARBOUR)


@pytest.mark.parametrize(
    ("charset", "text"),
    [("iso-8859-1", "café"), ("iso-8859-2", "Łódź"), ("koi8-r", "да"), ("iso-2022-jp", "港")],
)
def test_a_true_label_decides_where_the_text_is_too_short_to(write, charset, text):
    assert words(write("a.eml", samples.eml(["Hi", text], "plain", charset=charset)))[1:] == [text]


def test_mail_is_what_a_mail_program_shows(write):
    message, forwarded = EmailMessage(), EmailMessage()
    message["Subject"] = "Fées"
    message.set_content("View this in a browser")
    message.add_alternative("<p>before</p>", subtype="html")
    message.add_attachment(b"x", maintype="image", subtype="png", filename="quay.png")
    message.add_attachment("after", disposition="inline")
    message.add_attachment("unseen", filename="notes.txt")
    forwarded.set_content("forwarded")
    message.add_attachment(forwarded)
    shown = ["Fées", "before", "after", "forwarded", "quay.png", "notes.txt"]
    assert words(write("a.eml", bytes(message))) == shown


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ('---\ntitle: "Fees"\ndate: 2020-03-02\n---\nPay now', "Fees Pay now"),
        ("+++\ndraft = true\n+++\n\nPay now", "Pay now"),
        ("---\nprice: 12\n---\n", "price: 12"),
        ("---\nPay\n\n---\nnow", "Pay now"),
        ("Dear <name>, pay <amount>", "Dear <name>, pay <amount>"),
        ("Use <script> or <title> tags\n\nlater", "Use <script> or <title> tags later"),
        ('<div align="center"><b>Pay</b><br>now</div><!-- draft -->', "Pay now"),
        ("| a | b |\n|---|---|\n| `c` | ~~d~~ |", "a b c d"),
        ("".join(f"{'  ' * depth}- x\n" for depth in range(15)), "x " * 15),
    ],
)
def test_markdown_reads_as_rendered(write, source, text):
    assert words(write("a.md", source)) == text.split()


def test_pages_are_alike_by_their_articles_and_not_their_menus(write, folder):
    write("a.html", page(HARBOUR, "Coast News"))
    write("b.html", page(ORCHARD, "Coast News"))
    write("c.html", page(HARBOUR, "Inland Post"))
    (pair,) = nearkin.pairs(folder, by="wording", threshold=0.3)
    assert list(pair) == [str(folder / "a.html"), str(folder / "c.html"), pytest.approx(1)]


@pytest.mark.parametrize(
    "body",
    [
        '<h1>Shop</h1><ul><li><a href="/x">{}</a></li></ul>',
        '<h1>Forum</h1><div class="comments"><p>{}</p></div>',
        "<h1>Welcome</h1><aside>{}</aside>",
        "<h1>Gallery</h1><figure><figcaption>{}</figcaption></figure>",
        "<h1>Paste</h1><textarea>{}</textarea>",
        tagged("p", LIBRARY) + "<ul><li>{}</li></ul>",
        tagged("p", LIBRARY) + "<figure><table><tr><td>{}</td></tr></table></figure>",
    ],
)
def test_what_sets_a_page_apart_is_kept(write, body):
    text = " ".join(words(write("a.html", page([], body=body.format(ORCHARD[1])))))
    assert ORCHARD[1] in text
    assert "Coast News" not in text


def test_pages_of_nothing_but_menus_are_no_duplicates(write, folder):
    for name in "ab":
        write(f"{name}.html", page([], body=f"<script>load('{name}')</script>"))
    write("c.txt", plain(HARBOUR))
    assert not list(nearkin.dedup(folder))


@pytest.mark.parametrize("build", [samples.rss, samples.atom])
def test_a_feed_has_a_row_for_each_entry(write, build):
    found = rows(write("feed.xml", build(HARBOUR, ORCHARD)))
    assert [split(row[:2]) for row in found] == [split(HARBOUR), split(ORCHARD)]
    assert found[0][3] == ("2020-03-02T09:00:00Z" if build is samples.rss else None)


CRAWL = [
    response("a", page(HARBOUR)),
    response("gone", page(LIBRARY), status="404 Not Found"),
    response("logo", b"\x89PNG", kind="image/png"),
    response(
        "b",
        samples.chunked(gzip.compress(page(ORCHARD).encode())),
        "Transfer-Encoding: chunked",
        "Content-Encoding: gzip",
    ),
    response("c", FORMATS["pdf"], kind="application/pdf"),
    response("d", plain(LIBRARY), kind="text/plain; charset=unheard-of"),
]


def test_a_crawl_has_a_row_for_each_page(write, notices):
    found = rows(write("crawl.warc.gz", b"".join(map(gzip.compress, CRAWL))))
    texts = [HARBOUR, ORCHARD, HARBOUR, LIBRARY]
    assert [row[1] for row in found] == [f"http://example.org/{name}" for name in "abcd"]
    assert [row[3].split() for row in found] == list(map(split, texts))
    assert "1 status 404, 1 image/png" in notices()


def test_a_kept_crawl_lacks_only_its_duplicates(write, command, folder):
    path = write("crawl.warc.gz", b"".join(map(gzip.compress, CRAWL)))
    assert command("dedup", path, "--keep", "out.warc")[0] == 0
    assert (folder / "out.warc").read_bytes() == b"".join(CRAWL[:4] + CRAWL[5:])


@pytest.mark.parametrize(
    ("last", "cause"),
    [
        (CRAWL[5][:-30], "crawl.warc is damaged"),
        (CRAWL[5][:60], "crawl.warc is damaged"),
        (response("d", "not so", "Content-Encoding: gzip") + CRAWL[3], "example.org/d is damaged"),
    ],
    ids=["cut body", "cut header", "bad body"],
)
def test_a_crawl_is_read_as_far_as_it_is_sound(write, command, last, cause):
    status, out, err = command("pairs", write("crawl.warc", CRAWL[0] + CRAWL[4] + last))
    assert status == 1
    assert list(json.loads(out).values()) == ["<urn:a>", "<urn:c>", 1]
    assert cause in err


@pytest.mark.parametrize(("ending", "compress"), COMPRESSIONS.items())
def test_every_frame_is_read_and_a_cut_one_is_refused(write, ending, compress):
    assert words(write(f"a.txt.{ending}", compress(b"one ") + compress(b"two"))) == ["one", "two"]
    long = random.Random(0).randbytes(150_000).hex().encode()
    with pytest.raises(nearkin.InputError, match="damaged"):
        words(write(f"a.txt.{ending}", compress(long)[:-50]))


@pytest.fixture
def pipe(monkeypatch):
    def pipe(content):
        content = content.encode() if isinstance(content, str) else content
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))

    return pipe


def workbook(texts):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        book.add_worksheet().write_column(0, 0, ["text", *texts])
    return content.getvalue()


PIPED = {ending: own for ending, own in FORMATS.items() if ending not in ("txt", "md")} | {
    "xlsx": workbook([plain(HARBOUR)]),
    "rss": samples.rss(HARBOUR),
    "warc": CRAWL[0],
    "zip": samples.zipped({"a.txt": plain(HARBOUR)}),
    "tar": samples.tarred({"a.txt": plain(HARBOUR)}),
}
PIPED |= {ending: compress(PIPED["docx"]) for ending, compress in COMPRESSIONS.items()}
PIPED["zip.zst"] = zstandard.compress(PIPED["zip"])


@pytest.mark.parametrize("kind", PIPED)
def test_standard_input_is_known_by_its_content(write, command, pipe, kind):
    pipe(PIPED[kind])
    status, out, err = command("pairs", "-", write("a.txt", plain(HARBOUR)), "--by", "wording")
    assert status == 0, err
    assert json.loads(out)["score"] == pytest.approx(1)


@pytest.mark.parametrize("text", ["BZh is no word", "PAR1 is a gene", "see the <feed> tag"])
def test_text_that_resembles_a_signature_is_text(write, text):
    assert words(write("notes", text)) == text.split()

"""Builds small files of each format in memory."""

import io
import tarfile
import warnings
import zipfile
from email.message import EmailMessage

HARBOUR = [
    "The harbour agreement",
    "The harbour master maintains the northern breakwater throughout the winter.",
    "Fishing boats come first at the café quay, and yachts pay twelve pounds a night.",
]
ORCHARD = [
    "Pruning an old orchard",
    "Take out dead wood before the sap rises, and never more than a third in one year.",
    "Pear trees forgive a hard cut, while plums sulk and may catch silver leaf.",
]
LIBRARY = [
    "Opening hours change",
    "From April the reading room closes at six, and loans run for three weeks.",
    "Volunteers who repair bindings meet upstairs on alternate Thursdays.",
]


def plain(lines):
    return "\n".join(lines)


def tagged(tag, lines):
    return "".join(f"<{tag}>{line}</{tag}>" for line in lines)


def zipped(members):
    """`members` is a dictionary, or a list of pairs where a name is to be repeated."""
    content = io.BytesIO()
    with (
        warnings.catch_warnings(action="ignore"),
        zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        for name, own in members.items() if isinstance(members, dict) else members:
            archive.writestr(name, own)
    return content.getvalue()


def tarred(members):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as archive:
        for name, own in members.items() if isinstance(members, dict) else members:
            data = own.encode() if isinstance(own, str) else own
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return content.getvalue()


SCAN = "q 600 0 0 800 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q"


def typed(lines):
    return "BT /F 10 Tf 12 TL 40 750 Td " + " T* ".join(f"({line}) Tj" for line in lines) + " ET"


def pdf(*pages, locked=False):
    """Each page is `typed(lines)` or `SCAN`."""
    font = "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>"
    kids = " ".join(f"{3 + 2 * page} 0 R" for page in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    for page in pages:
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Resources<</Font<</F {font}>>>>"
            f"/Contents {len(objects) + 2} 0 R>>",
            f"<</Length {len(page)}>>\nstream\n{page}\nendstream",
        ]
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, own in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{own}\nendobj\n"
    lock = f"/ID[(a)(a)]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O({'o' * 32})/U({'u' * 32})>>"
    trailer = f"trailer\n<</Size {len(objects) + 1}/Root 1 0 R{lock * locked}>>"
    return f"{body}{table}{trailer}\nstartxref\n{len(body)}\n%%EOF\n".encode("cp1252")


_OFFICE = "http://schemas.openxmlformats.org"
_RELATION = f"{_OFFICE}/officeDocument/2006/relationships"


def _relation(kind, target):
    return (
        f'<Relationships xmlns="{_OFFICE}/package/2006/relationships">'
        f'<Relationship Id="r" Type="{_RELATION}/{kind}" Target="{target}"/></Relationships>'
    )


def _package(main, kind):
    return {
        "[Content_Types].xml": f'<Types xmlns="{_OFFICE}/package/2006/content-types"><Override '
        f'PartName="/{main}" ContentType="application/vnd.openxmlformats-officedocument.{kind}'
        '.main+xml"/></Types>',
        "_rels/.rels": _relation("officeDocument", main),
    }


def docx_parts(lines):
    body = "".join(f"<w:p><w:r><w:t>{line}</w:t></w:r></w:p>" for line in lines)
    return _package("word/document.xml", "wordprocessingml.document") | {
        "word/document.xml": f'<w:document xmlns:w="{_OFFICE}/wordprocessingml/2006/main">'
        f"<w:body>{body}</w:body></w:document>"
    }


def docx(lines):
    return zipped(docx_parts(lines))


def pptx(lines):
    spaces = (
        f'xmlns:p="{_OFFICE}/presentationml/2006/main" xmlns:a="{_OFFICE}/drawingml/2006/main" '
        f'xmlns:r="{_RELATION}"'
    )
    body = "".join(f"<a:p><a:r><a:t>{line}</a:t></a:r></a:p>" for line in lines)
    parts = {
        "ppt/presentation.xml": f'<p:presentation {spaces}><p:sldIdLst><p:sldId id="256" '
        'r:id="r"/></p:sldIdLst></p:presentation>',
        "ppt/_rels/presentation.xml.rels": _relation("slide", "slides/slide1.xml"),
        "ppt/slides/slide1.xml": f"<p:sld {spaces}><p:cSld><p:spTree><p:sp><p:txBody>{body}"
        "</p:txBody></p:sp></p:spTree></p:cSld></p:sld>",
    }
    return zipped(_package("ppt/presentation.xml", "presentationml.presentation") | parts)


def odt(lines):
    space = "urn:oasis:names:tc:opendocument:xmlns"
    content = (
        f'<office:document-content xmlns:office="{space}:office:1.0" xmlns:text="{space}:text:1.0">'
        f"<office:body><office:text>{tagged('text:p', lines)}</office:text></office:body>"
        "</office:document-content>"
    )
    return zipped({"mimetype": "application/vnd.oasis.opendocument.text", "content.xml": content})


def epub_parts(lines):
    return {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": '<container xmlns="urn:oasis:names:tc:opendocument:xmlns:'
        'container"><rootfiles><rootfile full-path="book.opf"/></rootfiles></container>',
        "book.opf": '<package xmlns="http://www.idpf.org/2007/opf"><manifest><item id="one" '
        'href="one.xhtml" media-type="application/xhtml+xml"/></manifest><spine><itemref '
        'idref="one"/></spine></package>',
        "one.xhtml": '<html xmlns="http://www.w3.org/1999/xhtml">'
        f"<body>{tagged('p', lines)}</body></html>",
    }


def epub(lines):
    return zipped(epub_parts(lines))


def rtf(lines):
    body = r"\par ".join(lines).replace("é", r"\'e9")
    return rf"{{\rtf1\ansi\ansicpg1252 {body}}}"


def eml(lines, *subtypes, charset="utf-8"):
    message = EmailMessage()
    message["From"], message["Subject"] = "Ada <ada@example.org>", lines[0]
    for subtype in subtypes:
        add = message.add_alternative if "Content-Type" in message else message.set_content
        body = tagged("p", lines[1:]) if subtype == "html" else plain(lines[1:])
        add(body, subtype=subtype, charset=charset)
    return bytes(message)


def page(lines, site="Coast News", body=None):
    """An article, or another `body`, among a site's menus."""
    menu = tagged("li", [f'<a href="/{n}">{site} section number {n}</a>' for n in range(30)])
    body = body or f"<article><h1>{lines[0]}</h1>{tagged('p', lines[1:])}</article>"
    return (
        f'<!doctype html><html><head><meta charset="utf-8"><title>{site}</title></head><body>'
        f"<nav><ul>{menu}</ul></nav>{body}<footer>All rights kept by {site}.</footer></body></html>"
    )


def rss(*articles):
    items = (
        f"<title>{own[0]}</title><description><![CDATA[{tagged('p', own[1:])}]]></description>"
        "<pubDate>Mon, 02 Mar 2020 10:00:00 +0100</pubDate>"
        for own in articles
    )
    return (
        f'<?xml version="1.0"?><rss version="2.0"><channel>{tagged("item", items)}</channel></rss>'
    )


def atom(*articles):
    entries = (
        f"<title>{own[0]}</title><summary>More</summary><content>{plain(own[1:])}</content>"
        for own in articles
    )
    return f'<feed xmlns="http://www.w3.org/2005/Atom">{tagged("entry", entries)}</feed>'


def response(name, body, *headers, kind="text/html", status="200 OK"):
    """One record of a web archive."""
    head = "\r\n".join([f"HTTP/1.1 {status}", f"Content-Type: {kind}", *headers, "", ""])
    block = head.encode() + (body.encode() if isinstance(body, str) else body)
    fields = (
        f"WARC/1.0\r\nWARC-Type: response\r\nWARC-Record-ID: <urn:{name}>\r\n"
        f"WARC-Date: 2020-03-02T09:00:00Z\r\nWARC-Target-URI: http://example.org/{name}\r\n"
        f"Content-Type: application/http; msgtype=response\r\nContent-Length: {len(block)}\r\n\r\n"
    )
    return fields.encode() + block + b"\r\n\r\n"


def chunked(content):
    pieces = [content[at : at + 100] for at in range(0, len(content), 100)]
    return b"".join(b"%x\r\n%b\r\n" % (len(piece), piece) for piece in [*pieces, b""])

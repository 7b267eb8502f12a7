"""The text of a PDF."""

from __future__ import annotations

import threading
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from nearkin.errors import InputError
from nearkin.runtime import feedback
from nearkin.sources.columns import Reading
from nearkin.sources.files import File, locked

#: A page with less text than this, such as a scanner's stamp, and mostly picture, is a scan.
_STAMP_CHARACTERS = 100
_SCANNED_AREA = 0.5
#: What PDFium puts for a hyphen that breaks a word over two lines.
_BROKEN_WORDS = str.maketrans("", "", "\x02\ufffe")

_lock = threading.Lock()  # PDFium is not thread-safe, even between documents


def read(file: File, reading: Reading) -> str:
    content = file.read()
    with _lock:
        try:
            document = pdfium.PdfDocument(content)
        except pdfium.PdfiumError as error:
            if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
                raise locked(file.name) from None
            raise
        with document:
            pages = [_read_page(page) for page in document]
    text = "\n".join(text for text, _ in pages)
    scans = sum(scanned for _, scanned in pages)
    # Judged by its typed cover page alone, a scanned contract would equal every other.
    if 2 * scans > len(pages) or not text.strip():
        raise InputError(
            f"{file.name} is image-only: {scans or len(pages)} of its {len(pages)} pages hold no "
            "text. Run it through OCR first."
        )
    if scans:
        feedback.notice(
            f"{file.name}: passed over {feedback.counted(scans, 'image-only page')} of "
            f"{len(pages):,}. Run it through OCR to compare all of it."
        )
    return text.translate(_BROKEN_WORDS)


def _read_page(page: Any) -> tuple[str, bool]:
    """A page's text, and whether it is a scan."""
    text, pictured = page.get_textpage().get_text_range(), 0.0
    if len(text.strip()) < _STAMP_CHARACTERS:
        for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]):
            left, bottom, right, top = image.get_bounds()
            pictured += (right - left) * (top - bottom)
    scanned = pictured > _SCANNED_AREA * page.get_width() * page.get_height()
    page.close()
    return text, scanned

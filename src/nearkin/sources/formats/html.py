"""A web page's main text, without its menus, banners and comments."""

from __future__ import annotations

from resiliparse.extract.html2text import extract_plain_text

from nearkin.sources.columns import Reading
from nearkin.sources.files import File

#: What stands around an article on every page of its site.
_FURNITURE = ["nav", "aside", "footer", "figure figcaption", "button", "select"]


def read(file: File, reading: Reading) -> str:
    content = file.read()
    # Pages often hold a stray byte from another encoding, which browsers pass over too.
    markup = content.decode(file.encoding_of(content), errors="replace")
    main = extract_plain_text(
        markup,
        main_content=True,
        list_bullets=False,
        alt_texts=False,
        comments=False,
        post_meta=False,
        skip_elements=_FURNITURE,
    )
    return main if main.strip() else visible_text(markup)


def visible_text(markup: str) -> str:
    """All the text of a piece of HTML."""
    return extract_plain_text(markup, list_bullets=False, alt_texts=False)

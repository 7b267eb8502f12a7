"""A web page's main text, without its menus, banners and comments."""

from __future__ import annotations

from typing import Any

from resiliparse.extract.html2text import extract_plain_text
from resiliparse.parse.html import HTMLTree

from nearkin.sources.columns import Reading
from nearkin.sources.files import File

#: Named here because resiliparse's own switch for them also drops tables and code in a <figure>.
_MEDIA = ["img", "area", "object", "video", "audio", "embed", "svg"]
_MENUS = [*_MEDIA, "nav", "footer", "button", "select"]
#: What stands around an article on every page of its site.
_FURNITURE = [*_MENUS, "aside", "figure figcaption"]
#: Less main text than this is a heading, and what sets the page apart lies outside it.
_HEADING_CHARACTERS = 100
#: resiliparse takes any list that lies fewer levels than this below <body> for a menu.
_LIST_DEPTH = 4


def read(file: File, reading: Reading) -> str:
    content = file.read()
    # Pages often hold a stray byte from another encoding, which browsers pass over too.
    markup = content.decode(file.encoding_of(content), errors="replace")
    tree = HTMLTree.parse(markup)
    _sink_lists(tree)
    main = extract_plain_text(
        tree,
        main_content=True,
        list_bullets=False,
        comments=False,
        post_meta=False,
        skip_elements=_FURNITURE,
    )
    if len(main.strip()) >= _HEADING_CHARACTERS:
        return main
    menus = [*_MENUS, "[role=navigation]", "input"]
    return extract_plain_text(tree, list_bullets=False, form_fields=True, skip_elements=menus)


def _sink_lists(tree: Any) -> None:
    """Put shallow lists deeper, so that a plain page keeps those that are not mostly links."""
    shallow = ", ".join(f"body > {'* > ' * depth}ul" for depth in range(_LIST_DEPTH))
    for own in list(tree.document.query_selector_all(shallow)):
        for _ in range(_LIST_DEPTH):
            wrapper = tree.create_element("div")
            own.parent.insert_before(wrapper, own)
            wrapper.append_child(own.parent.remove_child(own))


def visible_text(markup: str) -> str:
    """All the text of a piece of HTML."""
    return extract_plain_text(markup, list_bullets=False, skip_elements=_MEDIA)

"""What surprised a new user."""

import nearkin


def test_titles_are_not_silently_taken_for_the_articles(notices):
    nearkin.dedup([{"title": "Ferry news", "section": "local travel"}])
    assert "Using only" not in notices()
    rows = [{"title": "Ferry news", "body": "The last boat leaves an hour earlier from Monday"}]
    nearkin.dedup(rows, column="title")
    assert "Using only" not in notices()
    nearkin.dedup(rows)
    assert "only the column 'title' as the text, though 'body' is longer" in notices()


def test_an_address_does_not_become_an_index(command, folder, write):
    status, _, said = command("add", "http://127.0.0.1/feed.xml", write("a.txt", "ferry"))
    assert status == 2
    assert "the index first" in said
    assert not (folder / "http:").exists()

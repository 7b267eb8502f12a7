"""Faults that fuzzing and a review of the caveats have found, a test for each kind."""

import nearkin


def test_an_unrelated_change_to_a_file_does_not_undo_the_edit_of_another(write):
    def add(name, text, more="", **options):
        index.add(write(name, f"id,text\n1,{text}\n{more}"), **options)
        return index["1"]["text"]

    with nearkin.Index("index") as index:
        add("a.csv", "river"), add("b.csv", "river")
        assert add("a.csv", "flooded") == add("b.csv", "river", "2,ash\n") == "flooded"
        assert add("a.csv", "dry") == add("b.csv", "river", "2,elm tree\n") == "dry"
        assert add("b.csv", "frozen") == add("a.csv", "dry", "3,oak\n") == "frozen"
        assert add("a.csv", "frozen") == "frozen"
        assert add("a.csv", "dry") == "dry"
        assert add("b.csv", "frozen", "2,ash\n", replace=True) == "frozen"
        nearkin.info(index, check=True)
        assert index.remove("1").documents == 2

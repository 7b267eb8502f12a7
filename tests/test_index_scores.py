"""After any history of changes, an index answers as a fresh build does."""

import itertools

import numpy as np
import pytest
from hypothesis import seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import nearkin
from nearkin.runtime import jit
from nearkin.store import merging

WORDS = ["river", "rivers", "flood", "bridge", "ash", "the", "of", "café", "7", "C++", "東京", "!"]
TEXTS = st.lists(st.sampled_from(WORDS), max_size=6).map(" ".join) | st.just("ash " * 260)
PLACES = st.integers(0, 99)
OPTIONS = [
    {"by": "topic"},
    {"by": "wording"},
    {"by": "spelling"},
    {"by": "counts"},
    {"tf": "raw"},
    {"tf": "share", "idf": False, "stem": False},
    {"min_df": 2, "max_df": 5},
    {"min_df": 0.2, "max_df": 0.7, "stop_words": ["ash"]},
    {"by": "wording", "idf": True, "max_df": 0.5},
]


def live_sums(index):
    snapshot = index._store.latest()
    return [row for sums in snapshot.sums for row in sums.tolist()], snapshot.slots.tolist()


def split(result):
    """The rows without their evidence, and the evidence, whose order among equals is open."""
    return [row[:-1] for row in result], [
        pytest.approx(dict(row.terms), abs=2e-6) for row in result
    ]


class History(RuleBasedStateMachine):
    def __init__(self, path, options):
        super().__init__()
        self.path, self.options = path, options | {"language": "en"}
        self.index, self.model = nearkin.Index(path, **self.options), {}
        self.put([(0, "river flood"), (1, "river bridge")])

    def teardown(self):
        self.index.close()

    def some_ids(self, places):
        return [list(self.model)[place % len(self.model)] for place in places]

    def agree(self, *query, **asked):
        fresh = nearkin.search(list(self.model.values()), *query, **asked, **self.options)
        found = self.index.search(*query, **asked)
        if asked.get("explain"):
            assert ([row[:-1] for row in found], [dict(row.terms) for row in found]) == split(fresh)
        else:
            assert list(found) == list(fresh)

    @rule(rows=st.lists(st.tuples(PLACES, TEXTS), max_size=12, unique_by=lambda row: row[0] % 30))
    def put(self, rows):
        rows = [{"id": f"d{own % 30}", "text": text, "size": own % 3} for own, text in rows]
        changed = [row for row in rows if self.model.get(row["id"]) != row]
        updated = sum(self.model.pop(row["id"], None) is not None for row in changed)
        self.model |= {row["id"]: row for row in changed}
        counts = len(changed) - updated, updated, len(rows) - len(changed), 0, len(self.model)
        assert self.index.add(rows, replace=True)[0] == counts

    @precondition(lambda self: self.model)
    @rule(places=st.lists(PLACES, min_size=1, max_size=4))
    def remove(self, places):
        ids = set(self.some_ids(places))
        self.model = {own: row for own, row in self.model.items() if own not in ids}
        assert self.index.remove(*ids).removed == len(ids)

    @rule(how=st.sampled_from(["merge", "rebuild"]))
    def renew(self, how):
        self.index.add(**{how: True})

    @rule()
    def reopen(self):
        self.index.close()
        self.index = nearkin.Index(self.path) if self.path else self.index

    @precondition(lambda self: self.model)
    @rule(
        query=TEXTS,
        places=st.lists(PLACES, min_size=1, max_size=3),
        k=st.sampled_from([1, 3, 2000]),
        threshold=st.sampled_from([0, 0, 0.5, 1]),
        where=st.sampled_from([None, "size=1", "size<2"]),
        explain=st.booleans(),
    )
    def ask(self, query, places, **asked):
        ids = self.some_ids(places)
        self.agree(query, **asked)
        self.agree(queries=[query, "", "unseen river"], **asked)
        self.agree(like=ids[:2], unlike=[own for own in ids[2:] if own not in ids[:2]], **asked)
        fresh = nearkin.pairs(list(self.model.values()), threshold=0.3, **self.options)
        assert list(nearkin.pairs(self.index, threshold=0.3)) == list(fresh)

    @invariant()
    def is_a_fresh_build(self):
        assert list(self.index) == list(self.model)
        if not self.model:
            assert not self.index.search("river")
            return
        self.agree(" ".join(WORDS), k=99)
        with nearkin.Index(**self.options) as fresh:
            fresh.add(list(self.model.values()))
            sums, slots = live_sums(self.index)
            assert [sums[slot] for slot in slots] == live_sums(fresh)[0]


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(
    ("number", "compiled"), [*((n, True) for n in range(len(OPTIONS))), (1, False), (6, False)]
)
def test_any_history(number, compiled, monkeypatch):
    monkeypatch.setattr(merging, "MOST_ROWS", 8)
    monkeypatch.setattr(merging, "MOST_BYTES", 1500)
    monkeypatch.setattr(jit, "_steps_left", -1 if compiled else np.inf)
    paths = (str(own) if own % 2 else None for own in itertools.count(number))
    run_state_machine_as_test(
        seed(number)(lambda: History(next(paths), OPTIONS[number])),
        settings=settings(max_examples=4 if compiled else 2, stateful_step_count=20),
    )


@pytest.mark.usefixtures("compiled")
@pytest.mark.parametrize("options", [{}, {"tf": "raw", "min_df": 0.01, "max_df": 0.4}], ids=str)
def test_a_long_history_leaves_no_drift(options, monkeypatch):
    monkeypatch.setattr(merging, "MOST_ROWS", 256)
    random, options = np.random.default_rng(0), options | {"language": "en"}
    index, model, names = nearkin.Index(**options), {}, itertools.count()

    def text():
        return " ".join(f"w{own}" for own in random.zipf(1.3, random.integers(40)) % 900)

    for _ in range(80):
        rows = [{"id": next(names), "text": text()} for _ in range(random.integers(1, 60))]
        model |= {row["id"]: row for row in rows}
        index.add(rows)
        gone = random.permutation(list(model))[: random.integers(20)].tolist()
        index.remove([model.pop(own)["id"] for own in gone])
    assert index.info(check=True).segments > 4
    fresh, queries = nearkin.Index(**options), [text() for _ in range(40)]
    fresh.add(list(model.values()))
    sums, slots = live_sums(index)
    assert [sums[slot] for slot in slots] == live_sums(fresh)[0]
    expected = list(nearkin.search(list(model.values()), queries=queries, **options))
    assert list(index.search(queries=queries)) == expected
    one_by_one = [(n, *hit) for n, own in enumerate(queries) for hit in index.search(own)]
    assert one_by_one == expected

"""`match`, and `--block` in the verbs that take it."""

import csv
import io

import brute_force
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linear_sum_assignment

import nearkin
from nearkin import match
from nearkin.errors import InputError, OptionError

SYLLABLES = ["kes", "trel", "har", "bor", "oak", "ash", "pine", "wood", "north", "lab"]
LEFT = ["Kestrel Labs", "Harbour Tools", "Oak & Ash", "Pinewood Print"]
RIGHT = ["Harbor Tools", "Kestrel Labs", "Oak Lane Bakery"]


def names(count, seed):
    rng = np.random.default_rng(seed)
    return ["".join(rng.choice(SYLLABLES, rng.integers(2, 5))) for _ in range(count)]


def vectors(*sides, by="spelling"):
    vectorizer = nearkin.Vectorizer(by=by).fit([text for side in sides for text in side])
    return [vectorizer.transform(side) for side in sides]


def links(found):
    return [(row.left, row.right, round(row.score * 1e6)) for row in found if row.right is not None]


def partners(*sides, **options):
    return [row.right for row in match(*sides, **options)]


def towns(texts, seed):
    """A table with a town that is written in several ways, and each row's block."""
    codes = np.random.default_rng(seed).integers(5, size=len(texts))
    written = np.array(["Hull", " HULL", "New  Mills", "new mills", ""])[codes]
    return {"text": texts, "town": written.tolist()}, np.where(codes == 4, np.nan, codes // 2)


def per_block(matrix, blocks):
    """Each block's rows in columns of their own."""
    return np.hstack([matrix.toarray() * (blocks == own)[:, None] for own in (0, 1)])


@pytest.mark.parametrize("one_to_one", [False, True])
@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        ([], [], []),
        ([], ["solo"], []),
        (["solo"], [], [(None, 0)]),
        (["Kestrel Labs"], ["Kestrel Labs"], [(0, 1)]),
        (["QX"], ["QX", "Other Firm"], [(0, 1)]),
        (["Ромашка"], ["Ромашка"], [(0, 1)]),
        (["", None, "oak"], [None, "", "oak"], [(None, 0), (None, 0), (2, 1)]),
    ],
)
def test_small_inputs(left, right, expected, one_to_one):
    found = match(left, right, one_to_one=one_to_one, explain=True, histogram=True)
    assert [(row.right, row.score) for row in found] == expected
    assert sum(row.rows for row in found.thresholds) == len(left)


def test_digits_and_other_scripts_tell_names_apart():
    first, second = match(["Zorvex 75 capsule"], ["Zorvex 25 capsule", "Zorvex 75 capsule"], k=2)
    assert (first.right, first.score, second.right) == (1, 1, 0)
    assert first.margin == -second.margin == pytest.approx(1 - second.score)
    assert first.margin > 0
    assert 0 < next(iter(match(["Ромашка Ltd"], ["Василёк Ltd"], threshold=0))).score < 0.5


@pytest.mark.parametrize(("threshold", "k"), [(0.6, 1), (0, 1), (0.3, 3)])
def test_scores_and_margins_are_those_of_brute_force_with_idf_from_both_sides(threshold, k):
    left, right = names(40, 1), names(50, 2)
    a, b = vectors(left, right)
    found, table = match(left, right, threshold=threshold, k=k), brute_force.scores(a, b)
    assert links(found) == brute_force.join(a, b, threshold, k)
    assert list(dict.fromkeys(row.left for row in found)) == list(range(40))
    assert [round(row.margin * 1e6) for row in found if row.right is not None] == [
        score - np.delete(table[i], j).max() for i, j, score in links(found)
    ]


def test_renamed_columns_score_their_weighted_mean():
    left = {"firm": names(20, 1), "town": names(20, 2)}
    right = {"name": names(20, 3), "city": names(20, 4)}
    by_name, by_town = (
        brute_force.scores(*vectors(*sides))
        for sides in zip(left.values(), right.values(), strict=True)
    )
    table = (3 * by_name + by_town) / 4
    found = links(match(left, right, column=["firm=name:3", "town=city"], threshold=0))
    assert [score for *_, score in found] == pytest.approx(table.max(axis=1), abs=1)
    assert [j for _, j, _ in found] == table.argmax(axis=1).tolist()


def test_blank_cells_do_not_match_and_leave_their_weight_to_the_others():
    left, right = {"name": ["oak", "elm"], "town": ["", None]}, {"name": ["oak"], "town": [""]}
    assert links(match(left, right, column=["name", "town"], threshold=0)) == [(0, 0, 10**6)]


def test_the_command_carries_both_rows_columns(command, write):
    a = write("a.csv", "No,Company Name,Town/City\n007,Kestral Labs,Hull\n008,Oak & Ash,Hull\n")
    b = write("b.csv", "key;name;city\ns1;Kestrel Labs;York\ns2;Kestrel Labs;hull\n")
    named = ["--id", "No=key", "--column", "Company Name=name", "--block", "Town/City=city"]
    status, out, _ = command("match", a, b, *named, "--threshold", 0.5, "--format", "csv")
    fields = "left", "right", "left_Company_Name", "right_city"
    assert status == 0
    assert [[row[name] for name in fields] for row in csv.DictReader(io.StringIO(out))] == [
        ["007", "s2", "Kestral Labs", "hull"],
        ["008", "", "Oak & Ash", ""],
    ]


def test_a_frames_gaps_are_carried_as_nulls():
    dates, staff = pd.to_datetime(["2020-01-01", None]), pd.array([3, None], "Int64")
    frame = pd.DataFrame({"text": ["oak", "elm"], "since": dates, "staff": staff})
    table = match(frame, ["oak"]).to_arrow().to_pydict()
    assert (table["left_since"], table["left_staff"]) == ([dates[0], None], [3, None])


def test_an_index_matches_as_its_rows_do():
    (left, _), (right, _) = towns(names(20, 1), 1), towns(names(20, 2), 2)
    index = nearkin.Index()
    index.add(right)
    on_index, on_rows = (match(left, own, block="town", threshold=0) for own in (index, right))
    assert [row.score for row in on_index] == [row.score for row in on_rows]


def test_blocks_share_one_idf_and_blank_ones_match_nothing(notices):
    (left, ours), (right, theirs) = towns(names(40, 1), 1), towns(names(50, 2), 2)
    a, b = map(per_block, vectors(left["text"], right["text"]), (ours, theirs))
    found = match(left, right, block="town", threshold=0.2, k=2)
    assert links(found) == brute_force.join(a, b, 0.2, 2)
    assert f"matching nothing: {np.isnan([*ours, *theirs]).sum()} rows" in notices()


@pytest.mark.parametrize("k", [None, 2])
def test_pairs_within_blocks(k):
    table, blocks = towns(names(60, 1), 1)
    matrix = per_block(*vectors(table["text"]), blocks)
    found = nearkin.pairs(table, by="spelling", block="town", threshold=0.3, k=k)
    assert links(found) == brute_force.join(matrix, None, 0.3, k)


def test_dedup_within_blocks():
    table, blocks = towns(names(60, 1), 1)
    matrix = per_block(*vectors(table["text"]), blocks)
    found = nearkin.dedup(table, by="spelling", block="town", threshold=0.5)
    assert [(row.id, row.kept, row.score) for row in found] == brute_force.dedup(matrix, 0.5) != []


def test_dedup_against_within_blocks():
    old = {"text": ["oak desk", "oak desk", "elm stool"], "town": ["York", "Hull", ""]}
    new = {"text": ["oak desk", "oak desk", "elm stool"], "town": ["hull", "Leeds", ""]}
    assert [(row.id, row.kept) for row in nearkin.dedup(new, against=old, block="town")] == [(0, 1)]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("threshold", [0, 0.4])
def test_one_to_one_has_the_greatest_total(seed, threshold):
    left, right = [own + "x" for own in names(20, seed)], names(12 + 2 * seed, seed + 10)
    table = brute_force.scores(*vectors(left, right))
    table[table < threshold * 1e6] = 0
    found = links(match(left, right, one_to_one=True, threshold=threshold))
    assert len({j for _, j, _ in found}) == len({i for i, *_ in found}) == len(found)
    assert all(table[i, j] == score for i, j, score in found)
    best = table[linear_sum_assignment(table, maximize=True)].sum()
    assert sum(score for *_, score in found) == best


def test_one_to_one_never_gives_up_an_exact_match():
    left, right = np.array([[1, 0], [1, 0.8]]), np.array([[1, 0], [1, -0.8]])
    table = brute_force.scores(left, right)
    assert table[0, 1] + table[1, 0] > table[0, 0] + table[1, 1]
    assert partners(left, right, one_to_one=True) == [0, None]


def test_copies_are_linked_in_turn():
    assert partners(["same"] * 2, ["same"] * 2) == [0, 0]
    found = partners(["Harbor Tools"] * 3000, ["Harbor Tools"] * 2000, one_to_one=True)
    assert found == [*range(2000), *[None] * 1000]


def test_copies_beyond_the_candidates_try_again():
    found = partners(["Harbor Tools"] * 150, ["Harbor Tools Co"] * 150, one_to_one=True)
    assert sorted(found) == list(range(150))


def test_one_to_one_refuses_k():
    with pytest.raises(OptionError, match="Leave out -k"):
        match(LEFT, RIGHT, one_to_one=True, k=2)


@pytest.mark.parametrize("one_to_one", [False, True])
def test_each_threshold_is_measured_as_a_run_at_it_would_be(one_to_one):
    left = names(15, 1)
    right = [own[:-2] for own in left[:8]] + names(8, 2)
    truth = {(i, i) for i in range(8)}
    found = match(left, right, truth=truth, one_to_one=one_to_one)
    best = brute_force.scores(*vectors(left, right)).max(axis=1)
    for step in list(found.thresholds)[4::4]:
        run = match(left, right, threshold=step.threshold, one_to_one=one_to_one)
        made = {own[:2] for own in links(run)}
        hits = len(made & truth)
        expected = hits / len(made), hits / 8, 2 * hits / (len(made) + 8)
        assert (step.precision, step.recall, step.f1) == pytest.approx(expected, abs=1e-6)
        assert step.rows == (best // 50_000 == round(step.threshold * 20)).sum()
    f1 = {step.threshold: step.f1 for step in found.thresholds}
    assert f1[found.best_threshold] == max(f1.values())


@pytest.mark.parametrize(
    "make",
    [
        list,
        iter,
        dict,
        np.array,
        pd.DataFrame,
        lambda pairs: [{"right": b, "left": a} for a, b in pairs],
        lambda pairs: match(["a", "b", "c"], ["c", "a"]),
    ],
)
def test_truth_in_python(make, notices):
    found = match(["oak", "elm", "ash"], ["ash", "oak"], truth=make([(0, 1), (2, 0)]))
    assert {step.f1 for step in found.thresholds} == {1}
    assert "Passed over" not in notices()


def test_a_frames_column_numbers_are_no_true_pair():
    found = match(["oak", "elm"], ["oak", "elm"], truth=pd.DataFrame([(0, 0), (1, 1)]))
    assert {step.recall for step in found.thresholds} == {1}


@pytest.mark.parametrize(
    "content",
    [
        "left,right\n0,1\n1,0\n",
        "0,1\n1,0\n",
        "a;b;match\n0;1;yes\n1;0;yes\n2;2;No\n",
        "a,b,label\n0,1,1.0\n1,0,1.0\n2,2,0.0\n",
        "left,right\n0,1\n1,0\n9,9\n",
    ],
)
def test_truth_in_files(content, write, notices):
    found = match(LEFT, RIGHT, truth=write("truth.csv", content))
    assert max(step.f1 for step in found.thresholds) == 1
    assert ("Passed over 1 pair" in notices()) == ("9,9" in content)


@pytest.mark.parametrize("truth", [[], [(0,)], [(8, 9)], ["0"]])
def test_truth_without_pairs_is_refused(truth):
    with pytest.raises(InputError, match="left id"):
        match(LEFT, RIGHT, truth=truth)


def test_the_report_stays_out_of_piped_links(command, write):
    a, b = (write(f"{len(own)}.csv", "\n".join(["text", *own])) for own in (LEFT, RIGHT))
    status, out, err = command("match", a, b, "--truth", write("t.csv", "left,right\n1,2\n2,1\n"))
    assert (status, len(out.splitlines())) == (0, 4)
    above, below = err.split("just at or above 0.6")[1].split("just below 0.6")
    assert "The best F1 is at" in err
    assert "Harbour Tools" in above
    assert "Oak Lane Bakery" in below


def test_rows_without_their_main_column_are_not_linked_by_the_rest():
    rows = [{"name": "", "town": "Hull"}, {"name": "Harbor Tools", "town": ""}]
    found = nearkin.match(rows, rows, column=["name", "town"], threshold=0.1)
    assert [(row.right, row.score) for row in found] == [(0, 0.5), (1, 1)]
    assert [row.id for row in nearkin.dedup(rows * 2, column=["name", "town"])] == [3]

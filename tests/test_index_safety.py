"""An index under kills, full disks, damage and moves."""

import contextlib
import errno
import json
import os
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

import nearkin
from nearkin.backends import arrays
from nearkin.errors import InputError, OutputError
from nearkin.store import refreshing

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and file modes")
KINDS = ["create", "add", "remove", "merge"]
CATALOGUE = Path("index/catalogue.sqlite")
QUERY = "river ash w3"


@pytest.fixture
def expected(write, monkeypatch):
    """Makes an index with every kind of file, each of several chunks. Gives its `answers`."""
    monkeypatch.setattr(arrays, "CHUNK", 128)
    monkeypatch.setattr(refreshing, "stamp_of", lambda _: "the same in every run")
    rows = "".join(f"d{n},river w{n % 7} {'ash' * (n % 2)},{n}\n" for n in range(30))
    nearkin.add("index", write("a.csv", f"id,text,size\n{rows}"), language="en")
    nearkin.remove("index", "d3")
    return answers()


def answers(path="index"):
    with nearkin.Index(path) as index:
        asked = [{"query": QUERY}, {"like": "d5", "where": "size>3"}]
        return [list(index.search(k=99, **own)) for own in asked]


def contents(path="index"):
    return {own.name: own.read_bytes() for own in Path(path).iterdir()}


def altered(content, place):
    return content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]


def right_or_named(call, expected, name):
    try:
        found = call()
    except InputError as error:
        found = expected if name in str(error) else error
    assert found == expected


def crashes(name):
    script = Path(__file__).with_name("crashes.py")
    done = subprocess.run([sys.executable, script, name, "."], capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr
    return json.loads(done.stdout)


@posix
@pytest.mark.usefixtures("folder")
def test_200_kills():
    tally = crashes("kills")
    assert [tally[kind] for kind in KINDS] == [50] * 4
    assert sum(count for name, count in tally.items() if "before" in name)
    assert sum(count for name, count in tally.items() if "after" in name)


@posix
@pytest.mark.usefixtures("folder")
def test_a_full_disk():
    assert set(crashes("limits")) == {f"{a} {b}" for a in KINDS for b in ("done", "refused")}


@pytest.mark.parametrize("good_syncs", range(4))
def test_no_room_for_an_array_file(good_syncs, expected, monkeypatch):
    def sync(_, left=iter(range(good_syncs))):  # noqa: B008
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = contents().keys()
    monkeypatch.setattr(os, "fsync", sync)
    with pytest.raises(OutputError, match=r"No space left.* The index is unchanged"):
        nearkin.add("index", [{"id": "d1", "text": "volcano"}], replace=True)
    assert answers() == expected
    assert {name for name in contents() if "sqlite-" not in name} == before


@pytest.mark.parametrize("kind", ["segment", "removed", "sums"])
def test_a_damaged_array_file(kind, expected):
    [path] = Path("index").glob(f"*.{kind}")
    sound = path.read_bytes()
    places = [*range(0, len(sound), len(sound) // 25), *range(len(sound) - 9, len(sound))]
    damage = [b"", sound[:-1], sound + b"\0", None, *(altered(sound, own) for own in places)]
    for content in damage:
        path.unlink(missing_ok=True)
        if content is not None:
            path.write_bytes(content)
        right_or_named(answers, expected, path.name)
        with pytest.raises(InputError, match=f"{path.name} is damaged.*--rebuild"):
            nearkin.info("index", check=True)
    path.write_bytes(altered(sound, 0))
    with contextlib.suppress(InputError):  # a write must not launder the damage
        shutil.copytree("index", "copy")
        nearkin.remove("copy", "d0", merge=True)
        assert nearkin.info("copy", check=True).documents == 28
    assert nearkin.add("index", rebuild=True).documents == 29
    assert (nearkin.info("index", check=True).segments, answers()) == (1, expected)


def test_rebuild_needs_no_array_file(expected):
    for path in Path("index").glob("[0-9]*"):
        path.unlink()
    nearkin.add("index", rebuild=True)
    assert answers() == expected


@pytest.mark.parametrize("size", [None, 0, 50, 4096, 65536, 200_000, -65536, -1])
def test_a_short_or_missing_catalogue(size, expected):
    sound = CATALOGUE.read_bytes()
    CATALOGUE.unlink()
    if size is not None:
        CATALOGUE.write_bytes(sound[:size])
    kept = {name: own for name, own in contents().items() if name != CATALOGUE.name}
    right_or_named(answers, expected, CATALOGUE.name)
    with pytest.raises(InputError, match=f"{CATALOGUE.name} is damaged"):
        nearkin.info("index", check=True)
    assert kept.items() <= contents().items()


def test_an_altered_catalogue(expected):
    """Wherever the check finds nothing, the tables must be as they were."""

    def dump():
        with contextlib.closing(sqlite3.connect(CATALOGUE)) as connection:
            tables = ["manifest", "documents", "texts", "sources", "holdings"]
            read = ["sql FROM sqlite_master", *(f"* FROM {own}" for own in tables)]
            return [connection.execute(f"SELECT {own}").fetchall() for own in read]

    def checked():
        nearkin.info("index", check=True)
        return dump()

    sound, rows = CATALOGUE.read_bytes(), dump()
    used = [place for place, byte in enumerate(sound) if byte]
    source, listed_id = sound.index(b"../a.csv"), sound.index(b"d5\x05")
    chosen = [*range(source, source + 70, 5), *range(listed_id - 4, listed_id + 3)]
    for place in [*used[:: len(used) // 150], *chosen]:
        for path in Path("index").glob("catalogue*"):
            path.unlink()
        CATALOGUE.write_bytes(altered(sound, place))
        right_or_named(answers, expected, CATALOGUE.name)
        right_or_named(checked, rows, CATALOGUE.name)


def test_a_higher_format_is_refused_and_untouched(expected, command):
    with contextlib.closing(sqlite3.connect(CATALOGUE)) as connection:
        connection.execute("PRAGMA user_version = 2")
    before = contents()
    for line in ["search river", "info", "add a.csv", "add --rebuild", "remove d1"]:
        verb, *rest = line.split()
        status, _, said = command(verb, "index", *rest)
        assert (status, "format 2" in said, "Upgrade" in said) == (2, True, True)
    with pytest.raises(InputError, match="format 2") as _held:
        nearkin.Index("index")
    assert contents() == before


@pytest.mark.parametrize("name", ["moved", "a b?#%41é/deep"])
def test_a_renamed_or_copied_folder(name, expected, folder):
    assert os.fsencode(folder) not in b"".join(contents().values())
    shutil.copytree("index", "copy")
    os.renames("index", name)
    assert answers(name) == answers("copy") == expected
    assert nearkin.add(name, Path("a.csv"), prune=True)[0] == (1, 0, 29, 0, 30)
    assert nearkin.info(name, check=True).files == 1
    assert answers("copy") == expected


@posix
def test_a_read_only_folder(expected):
    """Root may write anywhere, so the child gives that up once it has loaded its code."""
    program = f"""if True:
        import os, tempfile, shutil, nearkin
        nearkin.add("warm", ["river"], language="en"), nearkin.Index("warm").search("river")
        with tempfile.TemporaryDirectory() as place:
            os.chmod(place, 0o755)
            index, user = shutil.copytree("index", place + "/index"), os.geteuid()
            for name in os.listdir(index):
                os.chmod(os.path.join(index, name), 0o444)
            os.chmod(index, 0o555)
            os.seteuid(user or 65534)
            try:
                print(list(nearkin.Index(index).search({QUERY!r}, k=99)))
                print(nearkin.info(index, check=True).documents)
                nearkin.remove(index, "d1")
            except nearkin.OutputError as error:
                print("cannot be written" in str(error))
            finally:
                os.seteuid(user)
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.splitlines() == [str(expected[0]), "29", "True"], done.stderr

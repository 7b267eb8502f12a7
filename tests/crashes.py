"""Writers that are killed, or run out of room. A script, since forking needs a process without
threads: `python crashes.py kills|limits FOLDER` prints a tally, or fails an assertion."""

import collections
import itertools
import json
import math
import os
import random
import resource
import shutil
import signal
import sys
import time
import traceback

import nearkin
from nearkin.errors import OutputError
from nearkin.runtime import jit
from nearkin.store import merging
from nearkin.store.folder import is_index

OPTIONS = {"by": "counts", "idf": True}
WORDS = ["river", "flood", "bridge", "ash", "ferry", "winter"]
KINDS = ["create", "add", "remove", "merge"]


def planned(kind, path, model, chance):
    """An operation, and the documents that it leaves."""
    gone = chance.sample(list(model), min(len(model), len(model) // 4 + 1))
    if kind in ("remove", "merge"):
        left = {own: text for own, text in model.items() if own not in gone}
        return lambda: nearkin.remove(path, gone, merge=kind == "merge"), left
    ids = [*gone[:1], *(f"{chance.random():.12f}" for _ in range(8))]
    new = {own: " ".join([*chance.choices(WORDS, k=3), str(chance.getrandbits(40))]) for own in ids}
    kept = {own: text for own, text in model.items() if own not in new}
    return lambda: nearkin.add(path, records(new), replace=True, **OPTIONS), kept | new


def records(model):
    return [{"id": own, "text": text} for own, text in model.items()]


def verified(path):
    """The documents of an index that opens, passes its check and scores like a fresh build."""
    if not is_index(path):
        return {}
    with nearkin.Index(path) as index:
        index.info(check=True)
        model = {own: index[own]["text"] for own in index}
        fresh = nearkin.search(records(model), "river ash", **OPTIONS) if model else []
        assert list(index.search("river ash")) == list(fresh)
    return model


def forked(work):
    """The child's id, and a pipe with `(` before its work and `)` after, or `!` for a refusal."""
    ear, mouth = os.pipe()
    if child := os.fork():
        os.close(mouth)
        return child, open(ear, "rb", buffering=0)
    try:
        os.write(mouth, b"(")
        work()
        os.write(mouth, b")")
    except OutputError:
        os.write(mouth, b"!")
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def kills(folder):
    """Goes on until 50 kills have landed inside each kind of operation."""
    chance, tally, model = random.Random(0), collections.Counter(), {}
    spans = dict.fromkeys(KINDS, 0.02)
    while kinds := [kind for kind in KINDS if tally[kind] < 50]:
        kind = chance.choice(kinds)
        path = os.path.join(folder, "new" if kind == "create" else "index")
        if kind != "create" and len(model) < 8:
            work, model = planned("add", path, model, chance)
            work()
        before = {} if kind == "create" else model
        work, after = planned(kind, path, before, chance)
        child, pipe = forked(work)
        with pipe:
            pipe.read(1)
            time.sleep(chance.random() * spans[kind])
            os.kill(child, signal.SIGKILL)
            _, status = os.waitpid(child, 0)
            acknowledged = pipe.read() == b")"
        assert acknowledged or os.WIFSIGNALED(status)
        spans[kind] *= 0.8 if acknowledged else 1.05  # so that it covers the whole operation
        found = verified(path)
        assert list(found.items()) in [list(own.items()) for own in (after, before)], kind
        assert found == after or not acknowledged
        if not acknowledged:
            tally.update([kind, f"{kind}, {'after' if found == after else 'before'} its commit"])
        if kind == "create":
            assert nearkin.add(path, ["ash"], **OPTIONS).documents == len(found) + 1
            shutil.rmtree(path)
        else:
            model = found
    return tally


def limits(folder):
    """Each kind of operation, where no file can grow past a size."""
    chance, tally, model = random.Random(0), collections.Counter(), {}
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    for size, kind in itertools.product([0, 500, *range(20_000, 900_000, 70_000), 1 << 24], KINDS):
        path = os.path.join(folder, f"new-{size}" if kind == "create" else "index")
        if kind != "create" and len(model) < 8:
            work, model = planned("add", path, model, chance)
            work()
        before = {} if kind == "create" else model
        work, after = planned(kind, path, before, chance)

        def limited(work=work, size=size):
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
            work()

        child, pipe = forked(limited)
        with pipe:
            said = pipe.read()
        os.waitpid(child, 0)
        found = verified(path)
        assert (said, found) in [(b"()", after), (b"(!", before)], (size, kind, said)
        tally[f"{kind} {'done' if said == b'()' else 'refused'}"] += 1
        model = model if kind == "create" else found
    return tally


if __name__ == "__main__":
    jit._steps_left, merging.MOST_ROWS = math.inf, 12
    print(json.dumps({"kills": kills, "limits": limits}[sys.argv[1]](sys.argv[2])))

"""Generated texts on known subjects."""

import itertools

import numpy as np

_WORDS = ["".join(own) + "k" for own in itertools.product("bdfgkmprtz", "aou", repeat=2)]


def on_subjects(count, subjects, seed=0, own_words=5, other_words=3):
    """Texts, and the number of each one's subject. A subject has eight words of its own."""
    rng, codes = np.random.default_rng(seed), np.arange(count) % subjects
    words = (
        [*8 * code + rng.integers(8, size=own_words), *rng.integers(8 * subjects, size=other_words)]
        for code in codes
    )
    return [" ".join(_WORDS[at] for at in own) for own in words], codes.tolist()


def examples(count, subjects, seed=0):
    """Labelled rows that are noisy enough for every method to make mistakes."""
    texts, codes = on_subjects(count, subjects, seed, own_words=2, other_words=5)
    return [
        {"id": f"e{row}", "text": text, "label": f"subject {code}"}
        for row, (text, code) in enumerate(zip(texts, codes, strict=True))
    ]

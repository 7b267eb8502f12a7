"""From `--by` and its overrides to the rules for terms and weights."""

from __future__ import annotations

import dataclasses
import os
from typing import Any, NamedTuple, cast

from nearkin.errors import OptionError
from nearkin.options import By, Options, TermOptions, flag
from nearkin.runtime import feedback
from nearkin.sources.files import File
from nearkin.sources.texts import Texts
from nearkin.text import languages
from nearkin.text.terms import TermRules
from nearkin.weights.weighting import Weighting


class Preset(NamedTuple):
    terms: TermRules
    weighting: Weighting
    linguistic: bool = False  #: whether it drops stop words and stems the rest


PRESETS: dict[By, Preset] = {
    "topic": Preset(TermRules(), Weighting("log", idf=True), linguistic=True),
    "wording": Preset(TermRules(signs=True, pairs=True), Weighting("log")),
    "spelling": Preset(TermRules(signs=True, grams=3), Weighting("log", idf=True)),
    "counts": Preset(TermRules(), Weighting("raw")),
}


class Recipe(NamedTuple):
    """All that it takes to turn texts into vectors."""

    terms: TermRules
    weighting: Weighting
    language: str | None  #: its code, where the terms depend on one


def inherited(options: Options, default: By, recorded: TermOptions) -> Options:
    """The options for a source that has `recorded` some. Its `by` takes the place of `topic`, and
    its overrides go with that `by` alone."""
    if "by" not in recorded:
        return options
    by = recorded["by"] if default == "topic" or recorded["by"] == "looks" else default
    by = options.get("by") or ("meaning" if "model" in options and by != "looks" else by)
    names = TermOptions.__annotations__ if by == recorded["by"] else ["language"]
    kept = {name: value for name, value in recorded.items() if name in names}
    return cast(Options, {**kept, **options, "by": by})


def differing(a: TermOptions, b: TermOptions) -> list[str]:
    """The options in which two portable sets have different effects."""

    def in_full(options: TermOptions) -> dict[str, Any]:
        preset = PRESETS.get(options.get("by") or "topic", PRESETS["counts"])
        own = {
            "by": "topic",
            "stem": preset.linguistic,
            "stop_words": None if preset.linguistic else [],
        }
        own |= vars(preset.weighting) | dict(options)
        return own if own["stem"] or own["stop_words"] is None else own | {"language": None}

    first, second = in_full(a), in_full(b)
    # By their spelling, since a --min-df of 1 is not one of 1.0.
    return [
        own for own in TermOptions.__annotations__ if repr(first.get(own)) != repr(second.get(own))
    ]


def refuse_for_vectors(options: TermOptions) -> None:
    for name in TermOptions.__annotations__:
        if options.get(name) is not None:
            raise OptionError(f"{flag(name)} applies to texts, and the source is ready vectors.")


def portable(options: TermOptions) -> Options:
    """The term options among these, in one spelling that needs no file."""
    own = {name: value for name, value in options.items() if name in TermOptions.__annotations__}
    if (model := options.get("model")) is not None:
        own["model"] = os.path.realpath(model) if os.path.isdir(model) else os.fspath(model)
    if "stop_words" in own:
        own["stop_words"] = sorted(_listed(options))
    if (named := str(own.pop("language", "auto"))).casefold() != "auto":
        own["language"] = languages.language_code(named)
    return cast(Options, own)


def recipe(options: TermOptions, default: By, texts: Texts) -> Recipe:
    """Apply the options. `texts` are looked at only if their language is needed and not given."""
    preset = PRESETS.get(options.get("by") or default)
    if preset is None:
        raise OptionError(f"--by {options['by']} has no terms. nearkin.vectors gives its vectors.")
    given = {name: value for name, value in options.items() if value is not None}
    weights = {name: given[name] for name in ("tf", "idf", "min_df", "max_df") if name in given}
    weighting = dataclasses.replace(preset.weighting, **weights)  # type: ignore[arg-type]
    if type(weighting.min_df) is type(weighting.max_df) and weighting.min_df > weighting.max_df:
        raise OptionError(
            f"--min-df {weighting.min_df} is above --max-df {weighting.max_df}, so no term is left."
        )

    stem = given.get("stem", preset.linguistic)
    own_stop_words = preset.linguistic and "stop_words" not in given
    named = (options.get("language") or "auto").casefold()
    language = None if named == "auto" else languages.language_code(named)
    if language is None and (stem or own_stop_words):
        language = languages.detect(texts)
        name = languages.NAMES[language].title()
        feedback.remark(f"Taking the text as {name}; --language names another.")
    stop_words = languages.stop_words(language) if language and own_stop_words else _listed(options)
    stemmer = languages.stemmer(language) if language and stem else None
    terms = dataclasses.replace(preset.terms, stop_words=stop_words, stemmer=stemmer)
    return Recipe(terms, weighting, language)


def _listed(options: TermOptions) -> frozenset[str]:
    words = options.get("stop_words")
    if isinstance(words, os.PathLike):
        return frozenset(File.at(words).text().split())
    return frozenset(() if words is None or isinstance(words, str) else words)

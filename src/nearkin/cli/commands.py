"""The commands, and their parsers, which are made from the verbs' own signatures."""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

import nearkin
from nearkin.errors import OptionError
from nearkin.options import FLAG, SWITCH, Declared, TypedPath, declared_options, flag
from nearkin.sources.web import is_address

Arguments = dict[str, Any]


def _sources(words: list[str], given: Arguments) -> list[Any]:
    return [list(map(TypedPath, words))]


def _two_things(words: list[str], given: Arguments) -> list[Any]:
    if len(words) != 2:
        raise OptionError(f"compare takes two things, not {len(words)}. For more, use pairs.")
    if given.get("text") or given.get("numbers"):
        return words
    for word in words:
        if word != "-" and not os.path.exists(word):
            raise OptionError(f"{word} is not a file. To compare two strings, add --text.")
    return list(map(TypedPath, words))


def _sources_and_query(words: list[str], given: Arguments) -> list[Any]:
    if given.keys() & {"file", "like", "queries"}:
        return _sources(words, given)
    if len(words) < 2:
        raise OptionError("search needs a query after the source, or --file, --like or --queries.")
    if stray := [word for word in words[1:-1] if word != "-" and not os.path.exists(word)]:
        raise OptionError(f"{stray[0]} does not exist. Put a query of several words in quotes.")
    return [*_sources(words[:-1], given), words[-1]]


def _index_and_sources(words: list[str], given: Arguments) -> list[Any]:
    if len(words) < 2 and not given.keys() & {"merge", "rebuild"}:
        raise OptionError("add needs an index, which may be new, and then at least one source.")
    return [TypedPath(words[0]), *(own if is_address(own) else TypedPath(own) for own in words[1:])]


def _two_sources(words: list[str], given: Arguments) -> list[Any]:
    if len(words) != 2:
        raise OptionError(f"match takes two sources, not {len(words)}. Within one, use pairs.")
    return list(map(TypedPath, words))


def _labelled_and_new(words: list[str], given: Arguments) -> list[Any]:
    return [TypedPath(words[0]), *(_sources(words[1:], given) if words[1:] else ())]


def _index_and_ids(words: list[str], given: Arguments) -> list[Any]:
    if len(words) < 2 and "merge" not in given:
        raise OptionError("remove needs an index, and then at least one id.")
    return [TypedPath(words[0]), *(word.removeprefix(" ") for word in words[1:])]


def _one_index(words: list[str], given: Arguments) -> list[Any]:
    if len(words) > 1:
        raise OptionError(f"info takes one index, not {len(words)}.")
    return [TypedPath(words[0])]


class Command(NamedTuple):
    verb: Callable[..., Any]
    operands: str
    #: From the words that are not options to the verb's positional arguments.
    interpret: Callable[[list[str], Arguments], list[Any]]
    examples: Sequence[str]

    @property
    def summary(self) -> str:
        return (self.verb.__doc__ or "").partition("\n")[0]

    @property
    def endings(self) -> Sequence[str]:
        """Of the files that its result can be saved as. None, if it has no result."""
        return getattr(self.verb.__annotations__["return"], "endings", ())


COMMANDS = {
    "compare": Command(
        nearkin.compare,
        "A B",
        _two_things,
        [
            "draft.txt final.txt",
            '--text "the first train is late" "the last train is early" --by counts',
            "--numbers 5,1 2,8",
        ],
    ),
    "search": Command(
        nearkin.search,
        "SOURCE... [QUERY]",
        _sources_and_query,
        [
            'notes/ "ferry timetable"',
            "library ferry --where section=travel --where 'date>=2027-01'",
            "news.csv --like 17 -k 5",
            "photos/ --file beach.jpg",
            "news.csv --queries asks.jsonl",
        ],
    ),
    "pairs": Command(
        nearkin.pairs,
        "SOURCE...",
        _sources,
        [
            "news.jsonl.gz --threshold 0.7 --explain",
            "news.csv -k 10 -o nearest.csv",
            "firms.csv --column name --by spelling --block country",
            "essays/ --passages --ignore prompt.docx -o report.html",
        ],
    ),
    "dedup": Command(
        nearkin.dedup,
        "SOURCE...",
        _sources,
        [
            "notes/",
            "news.csv --keep clean.csv",
            "today.csv --against library",
            "train.jsonl --against test.jsonl --keep clean.jsonl",
            "customers.csv --column name --column address",
        ],
    ),
    "match": Command(
        nearkin.match,
        "LEFT RIGHT",
        _two_sources,
        [
            "ours.csv theirs.csv --column name",
            "ours.csv theirs.csv --column name=company:2 --column city --one-to-one",
            "ours.csv theirs.csv --column name --truth known.csv",
        ],
    ),
    "classify": Command(
        nearkin.classify,
        "LABELLED [NEW...]",
        _labelled_and_new,
        [
            "filed.csv today.csv --label section",
            "sorted/ inbox/ --explain",
            "filed.csv",
            "points.csv --vectors x,y -k 1",
        ],
    ),
    "cluster": Command(
        nearkin.cluster,
        "SOURCE...",
        _sources,
        [
            "news.csv",
            "news.csv --date published --window 3d",
            "feeds/ -o front.html",
            "library --save --stories",
        ],
    ),
    "recommend": Command(
        nearkin.recommend,
        "RATINGS...",
        _sources,
        [
            "ratings.csv --user 17 --explain",
            "orders.csv --users buyer --items code -o next.csv",
            "ratings.csv --item 260 --catalogue films.csv",
        ],
    ),
    "vectors": Command(
        nearkin.vectors, "SOURCE...", _sources, ["notes/ -k 5", "news.csv -o vectors.npz"]
    ),
    "add": Command(
        nearkin.add,
        "INDEX SOURCE...",
        _index_and_sources,
        [
            "library notes/ news.csv",
            "library notes/ --prune",
            "library https://example.org/feed.xml",
            "firms firms.csv --by spelling",
        ],
    ),
    "remove": Command(
        nearkin.remove,
        "INDEX ID...",
        _index_and_ids,
        ["library 17 18", "library notes/a.txt --merge"],
    ),
    "info": Command(nearkin.info, "INDEX", _one_index, ["library", "library --check"]),
    "serve": Command(
        nearkin.serve,
        "[SOURCE...]",
        lambda words, given: _sources(words, given) if words else [],
        ["news.csv", "photos/ --port 9000", "library --write"],
    ),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise OptionError(f"{message[0].upper()}{message[1:]}. See {self.prog} --help.")


def overview() -> str:
    listed = "\n".join(f"  {name:11}{command.summary}" for name, command in COMMANDS.items())
    examples = "\n".join(f"  nearkin {name} {own.examples[0]}" for name, own in COMMANDS.items())
    return (
        f"usage: nearkin COMMAND ...\n\n{nearkin.__doc__}\n\ncommands:\n{listed}\n\n"
        f"examples:\n{examples}\n\nnearkin COMMAND --help shows a command's options."
    )


def parse(name: str, words: Sequence[str]) -> tuple[list[Any], Arguments]:
    """A command's positional arguments, and the options that were given."""
    command = COMMANDS[name]
    examples = "\n".join(f"  nearkin {name} {example}" for example in command.examples)
    sources = "\nA SOURCE is a file, a folder, an index, or - for standard input." * (
        "SOURCE" in command.operands
    )
    parser = _Parser(
        prog=f"nearkin {name}",
        usage=f"%(prog)s {command.operands} [options]",
        description=f"{command.summary}{sources}\n\nexamples:\n{examples}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    parser.add_argument("operands", nargs="*", default=[], help=argparse.SUPPRESS)
    if command.endings:
        _add_output(parser.add_argument_group("output"), command.endings)
    groups: dict[str | None, Any] = {None: parser}
    for option, declared in declared_options(command.verb).items():
        if declared.group not in groups:
            groups[declared.group] = parser.add_argument_group(str(declared.group).lower())
        _add(groups[declared.group], option, declared)

    # argparse would take the vector -1,2 for an option.
    spaced = [f" {word}" if re.fullmatch(r"-[\d.][\d.eE+-]*,.*", word) else word for word in words]
    options = spaced[: spaced.index("--")] if "--" in spaced else spaced
    given = vars(parser.parse_intermixed_args(options))
    operands = given.pop("operands") + spaced[len(options) + 1 :]
    if not operands and not command.operands.startswith("["):
        parser.error(f"{re.split('[ .]', command.operands)[0]} is missing")
    return command.interpret(operands, given), given


def _add_output(group: Any, endings: Sequence[str]) -> None:
    group.add_argument(
        "--format",
        choices=("table", "jsonl", "csv"),
        help="for standard output (default: a table on a terminal, else jsonl)",
    )
    group.add_argument("-o", "--output", metavar="FILE", help=f"write a file: {' '.join(endings)}")


def _add(group: Any, name: str, declared: Declared) -> None:
    option = declared.option
    described = option.help + f" (default: {declared.default})" * bool(declared.default)

    def convert(word: str) -> Any:
        try:
            return option.kind.parse(word)
        except ValueError:
            return word  # for the verb to refuse, in the same words as in Python

    if option.kind is FLAG:
        group.add_argument(flag(name), action="store_true", help=described)
    elif option.kind is SWITCH:
        group.add_argument(flag(name), action=argparse.BooleanOptionalAction, help=described)
    else:
        action = "append" if option.kind.repeats else "store"
        group.add_argument(
            flag(name), action=action, type=convert, metavar=option.placeholder, help=described
        )

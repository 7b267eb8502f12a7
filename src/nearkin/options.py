"""Every shared option, declared once. A verb's signature carries them to each interface."""

import contextlib
import functools
import inspect
import numbers
import os
import typing
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, ParamSpec, TypedDict, TypeVar

from nearkin import backends
from nearkin.backends.memory import size_in_bytes
from nearkin.errors import OptionError
from nearkin.runtime import scope, threads

P = ParamSpec("P")
R = TypeVar("R")

#: A path, texts, rows, a data frame or a matrix. `nearkin.sources.loading` says which.
Source = Any
FilePath = os.PathLike[str]


@dataclass(frozen=True)
class TypedPath(os.PathLike[str]):
    """A path as it was typed. `Path` would drop the `./` that `grep -r` keeps."""

    text: str

    def __fspath__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Kind:
    """The values that an option takes."""

    described: str  #: completes "must be ..."
    accepts: Callable[[Any], bool]
    parse: Callable[[str], Any] = str  #: from a word of a command line
    repeats: bool = False
    sent: Any = None  #: their type in JSON, unless no HTTP request may give one


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | numbers.Real) and not isinstance(value, bool)


def _is_count(value: Any) -> bool:
    return isinstance(value, (int, numbers.Integral)) and value is not True and int(value) >= 1


def _is_share(value: Any) -> bool:
    return _is_number(value) and 0 <= value <= 1


def _are_names(value: Any) -> bool:
    return isinstance(value, Collection) and all(isinstance(name, str) for name in value)


def one_of(*choices: str) -> Kind:
    return Kind(f"one of {', '.join(choices)}", choices.__contains__, sent=Literal[choices])


_Cell = str | int | float | bool | None
_Strings = str | list[str]

FLAG = Kind("True or False", lambda value: isinstance(value, bool), sent=bool)
SWITCH = Kind("True, False or None", FLAG.accepts, sent=bool)  #: overrides a preset either way
NAME = Kind("a string", lambda value: isinstance(value, str), sent=str)
NAMES = Kind("a string or a list of strings", _are_names, repeats=True, sent=_Strings)
IDS = Kind(
    "an id or a list of ids", lambda value: True, repeats=True, sent=str | int | list[str | int]
)
CONDITIONS = Kind(
    "a condition such as section=sport, a list of them, or a dict",
    _are_names,
    repeats=True,
    sent=_Strings | dict[str, _Cell | list[_Cell]],
)
COUNT = Kind("a whole number of at least 1", _is_count, int, sent=int)
SCORE = Kind("a number from 0 to 1", _is_share, float, sent=float)
NUMBER = Kind("a number", lambda value: _is_number(value) and value == value, float, sent=float)
TEXTS = Kind(
    "a file or text, or a list of them", lambda value: True, TypedPath, repeats=True, sent=_Strings
)
SOURCE = Kind(
    "a source",
    lambda value: True,
    TypedPath,
    sent=list[str | None] | list[dict[str, _Cell | list[_Cell]]] | list[list[_Cell]],
)
PATH = Kind(
    "a path",
    lambda value: isinstance(value, str | os.PathLike) and bool(os.fspath(value)),
    TypedPath,
)
_SIZE = Kind("a size of at least 1M, such as 4G", lambda value: bool(size_in_bytes(value)))
_SCHEDULER = Kind(
    "local, an address such as tcp://10.0.0.1:8786, or a Dask Client",
    lambda value: (
        value == "local" or ":" in value if isinstance(value, str) else hasattr(value, "submit")
    ),
)
_FREQUENCY = Kind(
    "a number of documents, such as 3, or a share of them, such as 0.5",
    lambda value: _is_count(value) or (isinstance(value, float) and _is_share(value)),
    lambda word: int(word) if word.isdigit() else float(word),
    sent=int | float,
)
_STOP_WORDS = Kind(
    "'none', a pathlib.Path or a list of words",
    lambda value: (
        value == "none"
        if isinstance(value, str)
        else isinstance(value, os.PathLike) or _are_names(value)
    ),
    lambda word: word if word == "none" else TypedPath(word),
    sent=Literal["none"] | list[str],
)


@dataclass(frozen=True)
class Option:
    """Describes a keyword argument of a verb."""

    kind: Kind
    placeholder: str
    help: str


By = Literal["topic", "wording", "spelling", "counts", "meaning", "looks"]
Tf = Literal["raw", "log", "share"]


class TermOptions(TypedDict, total=False):
    """What makes texts alike"""

    by: Annotated[
        By | None,
        Option(
            one_of(*typing.get_args(By)),
            "WAY",
            "topic (the same subject), wording (the same words in the same order), spelling "
            "(the same letters, for names), counts (the textbook word counts), meaning (by a "
            "neural network) or looks (for images)",
        ),
    ]
    tf: Annotated[
        Tf | None,
        Option(
            one_of(*typing.get_args(Tf)),
            "FORM",
            "a term's weight in a text: raw (its count), log (1 + ln count) or share",
        ),
    ]
    idf: Annotated[bool | None, Option(SWITCH, "", "weigh rare terms up")]
    stem: Annotated[bool | None, Option(SWITCH, "", "reduce words to their stems")]
    stop_words: Annotated[
        FilePath | Collection[str] | None,
        Option(_STOP_WORDS, "FILE|none", "words to leave out, in place of the language's own"),
    ]
    language: Annotated[
        str | None,
        Option(NAME, "NAME", "for stop words and stems: a name or code such as de (default: auto)"),
    ]
    min_df: Annotated[
        float | None,
        Option(_FREQUENCY, "N", "leave out terms that fewer documents hold (3, or a share: 0.01)"),
    ]
    max_df: Annotated[
        float | None,
        Option(_FREQUENCY, "N", "leave out terms that more documents hold (500, or a share: 0.5)"),
    ]
    model: Annotated[
        str | FilePath | None,
        Option(
            Kind(PATH.described, PATH.accepts),
            "NAME|DIR",
            "for meaning and looks: a Hugging Face name, or a folder",
        ),
    ]
    dimensions: Annotated[
        int | None,
        Option(
            COUNT,
            "N",
            "compare in N latent dimensions (LSA), such as 200, where related words meet",
        ),
    ]


class InputOptions(TypedDict, total=False):
    """Reading the source"""

    column: Annotated[
        str | Sequence[str] | None,
        Option(
            NAMES,
            "NAME[:WEIGHT]",
            "a table's column to compare; repeat it for several (default: title and text)",
        ),
    ]
    id: Annotated[
        str | None,
        Option(NAME, "NAME|none", "the column that names the rows (default: id, if there is one)"),
    ]
    vectors: Annotated[
        str | Sequence[str] | None,
        Option(NAMES, "COL,COL", "numeric columns to take as ready vectors"),
    ]
    lines: Annotated[bool, Option(FLAG, "", "read each line of a text file as a document")]
    sheet: Annotated[str | None, Option(NAME, "NAME", "the sheet to read from a workbook")]
    encoding: Annotated[
        str | None, Option(NAME, "NAME", "of text files, such as cp1251 (default: detected)")
    ]
    text: Annotated[
        bool, Option(FLAG, "", "take the given strings as texts, even if they name files")
    ]


class RunOptions(TypedDict, total=False):
    """Running"""

    threads: Annotated[int | None, Option(COUNT, "N", "threads to use (default: one a core)")]


class ScaleOptions(TypedDict, total=False):
    """Large jobs"""

    memory: Annotated[
        str | int | None,
        Option(
            _SIZE,
            "SIZE",
            "work in parts on the disk past this, such as 4G (default: most of what is free)",
        ),
    ]
    scheduler: Annotated[
        Any,
        Option(_SCHEDULER, "local|ADDRESS", "count and compare on Dask: new workers, or tcp://..."),
    ]


class Options(TermOptions, InputOptions, RunOptions, ScaleOptions, total=False):
    """The options that every verb takes."""


#: The options that change how a verb runs, and never its result.
RUNNING = frozenset(RunOptions.__annotations__ | ScaleOptions.__annotations__)

Block = Annotated[
    str | Sequence[str] | None,
    Option(NAMES, "COL", "compare only rows that agree in this column; can be repeated"),
]
Ignore = Annotated[
    Any, Option(TEXTS, "FILE", "text that everyone was given, and that is no shared passage")
]
Merge = Annotated[
    bool, Option(FLAG, "", "also join the segments, and erase all trace of removed documents")
]
Explain = Annotated[bool, Option(FLAG, "", "add the shared terms behind each score")]


class Declared(NamedTuple):
    option: Option
    default: Any
    group: str | None  #: the title of its group of shared options


@functools.cache
def declared_options(function: Callable[..., Any]) -> dict[str, Declared]:
    """A verb's options by name: its own, and then the shared ones."""
    declared = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            [taken] = typing.get_args(parameter.annotation)
            for group in (TermOptions, InputOptions, RunOptions, ScaleOptions):
                for shared, annotation in group.__annotations__.items():
                    if shared in taken.__annotations__:
                        declared[shared] = Declared(annotation.__metadata__[0], None, group.__doc__)
        elif parameter.kind is parameter.KEYWORD_ONLY:
            option = parameter.annotation.__metadata__[0]
            declared[name] = Declared(option, parameter.default, None)
    return declared


def listed(ids: Any) -> list[Any]:
    """An option of the kind `IDS`, as a list."""
    if hasattr(ids, "tolist"):
        ids = ids.tolist()
    several = isinstance(ids, Iterable) and not isinstance(ids, str | bytes)
    return [] if ids is None else list(ids) if several else [ids]


def flag(name: str) -> str:
    """How the command spells an option. Messages use this spelling for Python too."""
    return f"-{name}" if len(name) == 1 else f"--{name.replace('_', '-')}"


def check(name: str, option: Option, value: Any) -> None:
    if not option.kind.accepts(value):
        raise OptionError(f"{flag(name)} must be {option.kind.described}, not {value!r}.")


def verb(function: Callable[P, R]) -> Callable[P, R]:
    """Check a verb's options before it runs, and run it on the threads that they ask for."""
    declared = declared_options(function)
    parameters = inspect.signature(function).parameters.values()
    positional = {own.name for own in parameters if own.kind is own.POSITIONAL_OR_KEYWORD}

    @functools.wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> R:
        for name, given in list(kwargs.items()):
            value: Any = given
            if getattr(value, "ndim", None) == 0:  # a NumPy scalar
                value = kwargs[name] = value.item()
            if name in declared and value is None:
                del kwargs[name]
            elif name in declared:
                check(name, declared[name].option, value)
            elif name not in positional:
                raise OptionError(
                    f"{function.__name__} has no option {name!r}. It has: {', '.join(declared)}."
                )
        if RUNNING.isdisjoint(kwargs):
            return scope.run(function, *args, **kwargs)
        with running(kwargs):
            return scope.run(function, *args, **kwargs)

    return checked


@contextlib.contextmanager
def running(options: Mapping[str, Any]) -> Iterator[None]:
    """Within the block, use the threads, memory and scheduler that the options ask for."""
    scale = options.get("memory"), options.get("scheduler")
    with threads.limit(options.get("threads")), contextlib.ExitStack() as stack:
        if scale != (None, None):
            stack.enter_context(backends.using(*scale))
        yield

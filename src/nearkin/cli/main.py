"""Runs a command. The exit status is 0 if done, 1 if done without some input, 2 if not done."""

from __future__ import annotations

import difflib
import gc
import io
import os
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

import nearkin
from nearkin.cli import commands, printing
from nearkin.cli.terminal import Terminal
from nearkin.errors import NearkinError, OptionError
from nearkin.options import listed
from nearkin.results import reports, saving
from nearkin.results.display import harmless
from nearkin.results.evaluation import Evaluation
from nearkin.results.result import Result
from nearkin.runtime import feedback
from nearkin.sources.files import endings

_INTERRUPTED, _BROKEN_PIPE = 130, 141
#: Python's own 700 has its collector go over the imports and a table's rows again and again.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000
#: What people may call a job.
_OTHER_NAMES = {
    "passages": "pairs --passages",
    "duplicates": "dedup",
    "stories": "cluster",
    "index": "add",
}


def main() -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    status = run(sys.argv[1:])
    if status in (_INTERRUPTED, _BROKEN_PIPE):
        sys.stderr.flush()
        os._exit(status)  # a normal exit would wait for threads that are still compiling
    gc.freeze()  # the exit need not take Numba apart
    sys.exit(status)


def run(words: Sequence[str]) -> int:
    terminal = Terminal()
    try:
        with feedback.listening(terminal):
            _dispatch(words)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        return _BROKEN_PIPE
    except NearkinError as error:
        message = str(error)
    except MemoryError:
        message = "Out of memory. Raise --threshold, lower -k, or split the source."
    except OSError as error:
        message = f"{error.strerror or error}."
    except Exception as error:
        if os.environ.get("NEARKIN_DEBUG"):
            raise
        message = f"This is a fault in nearkin: {error!r}. NEARKIN_DEBUG=1 shows where."
    else:
        return int(terminal.incomplete)
    print(f"nearkin: {harmless(message)}", file=sys.stderr)
    return 2


def _dispatch(words: Sequence[str]) -> None:
    name = words[0] if words else "--help"
    if name == "help" and words[1:]:
        name, words = words[1], [words[1], "--help"]
    if name in ("-h", "--help", "help", "--version"):
        print(f"nearkin {nearkin.__version__}" if name == "--version" else commands.overview())
        return
    if name not in commands.COMMANDS:
        known = {own: own for own in commands.COMMANDS} | _OTHER_NAMES
        close = difflib.get_close_matches(name, known, 1)
        hint = (
            f"Did you mean {known[close[0]]}?" if close else f"Use {', '.join(commands.COMMANDS)}."
        )
        raise OptionError(f"Unknown command {name!r}. {hint}")
    operands, options = commands.parse(name, words[1:])
    form, output = options.pop("format", None), options.pop("output", None)
    if words.count("-") > 1 and not options.get("text"):
        raise OptionError("Standard input can be read only once. Save one side to a file.")
    if output is not None:
        _check_output(name, output, form, operands, options)
        if endings(output)[0] in reports.ENDINGS and name in ("pairs", "classify"):
            options["explain"] = True  # their reports show the evidence
    result = commands.COMMANDS[name].verb(*operands, **options)
    if result is None:
        return
    if isinstance(result, Evaluation) and (output or not printing.for_people(form)):
        print(result.table(), file=sys.stderr)
    if output:
        result.save(output)
    else:
        printing.show(result, form, explain=options.get("explain", False))
    if isinstance(result, Result) and result.report:
        shown = not output and printing.for_people(form)
        print(
            "\n" * shown + result.report(printing.width()), file=sys.stdout if shown else sys.stderr
        )


def _check_output(
    name: str, output: str, form: str | None, operands: list[Any], options: dict[str, Any]
) -> None:
    """Before the work, so that a slip of the name costs nothing."""
    if form:
        raise OptionError("-o takes its format from the file's ending. Leave out --format.")
    given = [
        *(own for group in operands for own in listed(group)),
        *(own for value in options.values() for own in listed(value)),
    ]
    paths = [own for own in given if isinstance(own, os.PathLike)]
    if "keep" in options and os.path.realpath(options["keep"]) == os.path.realpath(output):
        raise OptionError("-o and --keep name the same file. Give each its own.")
    saving.check_target(output, paths, commands.COMMANDS[name].endings)

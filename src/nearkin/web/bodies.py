"""What a request may say. Each verb's own signature gives its route the options."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, create_model

from nearkin.errors import OptionError
from nearkin.neural.models import DEFAULTS as NETWORKS
from nearkin.options import COUNT, RUNNING, SCORE, Declared, Options, declared_options
from nearkin.sources.columns import Reading
from nearkin.sources.files import File
from nearkin.sources.loading import recognised, text_of
from nearkin.web.collection import Collection

#: The most that `k` may be, and the most items of an option that can be repeated.
MOST = 1000

#: Options that concern the server's own files and processors.
_WITHHELD = {"lines", "sheet", "encoding", "text", "prune", "rebuild", *RUNNING}
_BOUNDS: dict[Any, Any] = {COUNT: {"ge": 1, "le": MOST}, SCORE: {"ge": 0, "le": 1}}


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in self if value is not None}


class Upload(Body):
    """A file. Its name only tells its format, and is never looked for on the server."""

    name: Annotated[str, Field(max_length=1024)]
    content: Annotated[Base64Bytes, Field(strict=False, description="in Base64")]

    def text(self) -> str:
        file = File(self.name, len(self.content), self.content)
        return text_of(recognised(file, Reading()), Reading())


class Rows(BaseModel):
    results: list[dict[str, Any]]
    notices: list[str] = Field([], description="what in the input bears on the result, if anything")


class Refusal(BaseModel):
    error: str


def body_of(verb: Callable[..., Any], name: str = "", /, **operands: Any) -> type[Body]:
    """The verb's options, but for any that names a path or a model, after its `operands`."""
    options = {
        own: _field(declared)
        for own, declared in declared_options(verb).items()
        if declared.option.kind.sent and own not in _WITHHELD
    }
    return create_model((name or verb.__name__).title(), __base__=Body, **options | operands)


def _field(declared: Declared) -> Any:
    kind, described = declared.option.kind, declared.option.help
    described += f" (default: {declared.default})" * bool(declared.default)
    return kind.sent | None, Field(None, description=described, **_BOUNDS.get(kind, {}))


def arguments(verb: Callable[..., Any], body: Body, served: Collection) -> dict[str, Any]:
    """A body as keyword arguments. Strings stay texts, even those that name the server's files."""
    given = {
        name: own.text() if isinstance(own, Upload) else own for name, own in body.given().items()
    }
    for name, declared in declared_options(verb).items():
        if declared.option.kind.repeats and isinstance(own := given.get(name), list) and own[MOST:]:
            raise OptionError(f"{name} has over {MOST:,} items, which is the limit.")
    if given.get("by") in NETWORKS:
        given |= _network(given["by"], served.recorded)
    return given | {"text": True} if "text" in declared_options(verb) else given


def _network(by: str, recorded: Options) -> dict[str, Any]:
    if recorded.get("by") != by or "model" not in recorded:
        raise OptionError(f"A request cannot load a model. Start nearkin serve with --by {by}.")
    return {"model": recorded["model"]}

"""nearkin finds which documents are alike, by the cosine between their vectors."""

from typing import TYPE_CHECKING, Any

from nearkin.errors import InputError, NearkinError, OptionError, OutputError
from nearkin.index import Index
from nearkin.results.evaluation import Evaluation
from nearkin.results.result import Result, Summary
from nearkin.tasks.add import add
from nearkin.tasks.classify import classify
from nearkin.tasks.cluster import Stories, cluster
from nearkin.tasks.compare import Comparison, compare
from nearkin.tasks.dedup import dedup
from nearkin.tasks.info import info
from nearkin.tasks.match import Matches, match
from nearkin.tasks.pairs import pairs
from nearkin.tasks.recommend import recommend
from nearkin.tasks.remove import remove
from nearkin.tasks.search import search
from nearkin.tasks.vectors import vectors
from nearkin.web.serving import serve

if TYPE_CHECKING:
    from nearkin.estimators import Classifier, Vectorizer

__version__ = "0.1.0"
__all__ = [
    "Classifier",
    "Comparison",
    "Evaluation",
    "Index",
    "InputError",
    "Matches",
    "NearkinError",
    "OptionError",
    "OutputError",
    "Result",
    "Stories",
    "Summary",
    "Vectorizer",
    "add",
    "classify",
    "cluster",
    "compare",
    "dedup",
    "info",
    "match",
    "pairs",
    "recommend",
    "remove",
    "search",
    "serve",
    "vectors",
]


def __getattr__(name: str) -> Any:
    if name in ("Classifier", "Vectorizer"):  # importing scikit-learn takes longer than most jobs
        from nearkin import estimators

        return getattr(estimators, name)
    raise AttributeError(f"module 'nearkin' has no attribute {name!r}")

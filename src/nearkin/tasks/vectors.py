"""What each document's vector holds."""

from typing import Annotated, Any, Unpack

import numpy as np

from nearkin.options import COUNT, Option, Options, Source, verb
from nearkin.results import saving
from nearkin.results.matrices import MATRIX_ENDINGS, save_matrix
from nearkin.results.result import Reference, Result
from nearkin.sources.columns import Reading
from nearkin.sources.documents import Documents
from nearkin.store.loading import load
from nearkin.tasks.evidence import heaviest_weights
from nearkin.weights.matrices import DenseVectors
from nearkin.weights.space import Space, embed, note_blanks

_SAVED_CHARACTERS = 64


class DocumentVectors(Result):
    """Each document's heaviest terms, and the whole matrix."""

    endings = (*Result.endings, *MATRIX_ENDINGS)

    def __init__(self, documents: Documents, space: Space, k: int) -> None:
        rows = np.arange(len(documents))
        terms = heaviest_weights(space, rows, k)
        super().__init__({"id": Reference(documents, rows), "terms": terms}, documents)
        self._documents, self._space = documents, space

    def to_matrix(self) -> tuple[Any, list[str]]:
        """The unit vectors, and each column's term.

        Texts give a SciPy CSR matrix with its terms in sorted order. Ready vectors keep their form.
        """
        source, names = self._space.source, self._space.names
        assert names
        matrix: Any = source.values if isinstance(source, DenseVectors) else source.to_scipy()
        if not self._documents.fields or isinstance(source, DenseVectors):
            return matrix, names(np.arange(source.width))
        used = np.flatnonzero(matrix.getnnz(axis=0))
        terms = np.array(names(used), object)
        order = np.argsort(terms)
        return matrix[:, used[order]], terms[order].tolist()

    def _write(self, path: saving.Target, ending: str) -> None:
        """`.npz` saves the matrix, with the arrays `ids` and `terms`."""
        if ending in MATRIX_ENDINGS:
            matrix, terms = self.to_matrix()
            # NumPy gives every string the room of the longest.
            terms = [term[:_SAVED_CHARACTERS] for term in terms]
            save_matrix(path, ending, matrix, ids=self._documents.ids, terms=terms)
        else:
            super()._write(path, ending)


@verb
def vectors(
    source: Source,
    *,
    k: Annotated[int, Option(COUNT, "K", "terms to show for each document")] = 10,
    **options: Unpack[Options],
) -> DocumentVectors:
    """Show each document's heaviest terms.

    Rows have `id` and `terms`, a list of `term` and its `weight` in the unit vector.

    >>> vectors(["red fox, red hen", "red ant"], by="counts")[0].terms[0]
    Weight(term='red', weight=0.816497)
    """
    documents = load(source, Reading.of(options))
    space = embed(documents, options, "topic", named=True)
    note_blanks(space.source.blank, documents)
    return DocumentVectors(documents, space, k)

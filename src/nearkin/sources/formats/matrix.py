"""Ready vectors, as NumPy's `.npy` and `.npz` and SciPy's sparse `.npz`. Pickles are refused."""

from __future__ import annotations

import io

import numpy as np

from nearkin.errors import InputError
from nearkin.sources import numbers
from nearkin.sources.columns import Reading
from nearkin.sources.files import File
from nearkin.sources.tables import MatrixTable, Table


def read(file: File, reading: Reading) -> list[Table]:
    content = file.read()
    if not content.startswith((b"\x93NUMPY", b"PK")):
        raise InputError(f"{file.name} is not a NumPy file. Save the matrix with numpy.save.")
    loaded, ids = np.load(io.BytesIO(content), allow_pickle=False), None
    if not isinstance(loaded, np.ndarray):
        file.zip_parts(content)
        ids = loaded["ids"].tolist() if "ids" in loaded else None
        names = [name for name in loaded if name != "ids"]
        if "format" in names:
            from scipy.sparse import load_npz

            loaded = load_npz(io.BytesIO(content))
            if hasattr(loaded, "check_format"):
                loaded.check_format()
        elif len(names) == 1:
            loaded = loaded[names[0]]
        else:
            raise InputError(f"{file.name} holds the arrays {', '.join(names)}. Save just one.")
    return [MatrixTable(file.name, numbers.checked(loaded, file.name), ids)]

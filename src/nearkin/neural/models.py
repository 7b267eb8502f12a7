"""Finds a pretrained network, by its Hugging Face name or its folder, and loads it.

Only safetensors weights are read, and no code that comes with a model is run.
"""

from __future__ import annotations

import contextlib
import fnmatch
import functools
import hashlib
import importlib.util
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from nearkin.errors import OptionError
from nearkin.runtime import feedback, threads

DEFAULTS = {"meaning": "sentence-transformers/all-MiniLM-L6-v2", "looks": "facebook/dinov2-small"}

_PACKAGES = ("torch", "transformers", "PIL", "pi_heif")
_FILES = ["*.json", "*.txt", "*.model", "model*.safetensors"]
_OTHER_RUNTIMES = ["onnx/*", "openvino/*"]


class Model(NamedTuple):
    name: str  #: as an index records it
    revision: str  #: the hub's commit, or a digest of a folder's files
    folder: Path

    def settings(self, file: str) -> Any:
        """One of its JSON files, or {}."""
        path = self.folder / file
        return json.loads(path.read_text("utf-8")) if path.is_file() else {}


def find(name: str, revision: str | None = None) -> Model:
    """The network is asked only if the model is not on this machine."""
    if not all(map(importlib.util.find_spec, _PACKAGES)):
        raise OptionError(
            "Images and --by meaning need the extra neural. Install it with: "
            "pip install 'nearkin[neural]'"
        )
    if os.path.isdir(name):
        folder = Path(name).resolve()
        files = [
            own
            for own in sorted(folder.rglob("*"))
            if _is_needed(own.relative_to(folder).as_posix())
        ]
        model = Model(
            str(folder), _digest(tuple((own, own.stat().st_ctime_ns) for own in files)), folder
        )
    elif os.path.isabs(name) or name.startswith("."):
        raise OptionError(f"The model's folder {name} does not exist.")
    else:
        folder = _on_this_machine(name, revision) or _download(name, revision)
        model = Model(name, folder.name, folder)
    if revision not in (None, model.revision):
        raise OptionError(
            f"The model in {name} has changed since the index was made, and their vectors cannot "
            "be mixed. Put the old one back, or add the sources to a new index."
        )
    if not any(folder.glob("model*.safetensors")):
        raise _no_weights(name)
    return model


@functools.lru_cache(maxsize=2)
def network(model: Model) -> Any:
    import torch

    with loading(model):
        from transformers import AutoModel

        options = {"use_safetensors": True, "trust_remote_code": False, "dtype": torch.float32}
        own = AutoModel.from_pretrained(model.folder, local_files_only=True, **options)
    return own.to(torch.accelerator.current_accelerator(check_available=True) or "cpu").eval()


@contextlib.contextmanager
def loading(model: Model) -> Iterator[None]:
    """Without transformers' own reports, and with its errors as one of nearkin's."""
    from transformers.utils import logging

    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except (MemoryError, OptionError):
        raise
    except Exception as error:
        raise OptionError(f"The model {model.name} cannot be loaded: {_cause(error)}.") from error
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()


@contextlib.contextmanager
def running() -> Iterator[None]:
    """On nearkin's number of threads."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(threads.count())
    try:
        with torch.inference_mode():
            yield
    finally:
        torch.set_num_threads(before)


def _is_needed(path: str) -> bool:
    wanted, other = (
        any(fnmatch.fnmatch(path, own) for own in group) for group in (_FILES, _OTHER_RUNTIMES)
    )
    return wanted and not other and not path.startswith(".")


@functools.lru_cache(maxsize=8)
def _digest(files: tuple[tuple[Path, int], ...]) -> str:
    whole = hashlib.sha256()
    for path, _ in files:
        with open(path, "rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()[:40]


def _on_this_machine(name: str, revision: str | None) -> Path | None:
    """The weights are fetched last, so a download that was cut short does not count."""
    from huggingface_hub import try_to_load_from_cache

    with contextlib.suppress(ValueError):  # no valid name, which the download explains
        for last in ("model.safetensors", "model.safetensors.index.json"):
            if isinstance(path := try_to_load_from_cache(name, last, revision=revision), str):
                return Path(path).parent
    return None


def _download(name: str, revision: str | None) -> Path:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, list_repo_files
    from huggingface_hub.utils import (
        are_progress_bars_disabled,
        disable_progress_bars,
        enable_progress_bars,
    )

    bars = not are_progress_bars_disabled()
    disable_progress_bars()
    try:
        files = list(filter(_is_needed, list_repo_files(name, revision=revision)))
        weights = [own for own in files if own.endswith(".safetensors")]
        if not weights:
            raise _no_weights(name)
        addresses = {own: hf_hub_url(name, own, revision=revision) for own in weights}
        sizes = {own: get_hf_file_metadata(url).size or 0 for own, url in addresses.items()}
        total = sum(sizes.values())
        feedback.notice(
            f"Downloading the model {name} ({total / 1e6:,.0f} MB) from Hugging Face, once."
        )
        with feedback.progress("Downloading", total) as advance:
            for file in sorted(files, key=lambda own: own.startswith("model.safetensors")):
                path = hf_hub_download(name, file, revision=revision)
                advance(sizes.get(file, 0))
        return Path(path).parent
    except OptionError:
        raise
    except Exception as error:
        raise OptionError(
            f"The model {name} is not on this machine, and cannot be downloaded: {_cause(error)}. "
            "Check its name and the connection, or give --model a folder."
        ) from error
    finally:
        if bars:
            enable_progress_bars()


def _no_weights(name: str) -> OptionError:
    return OptionError(
        f"{name} has no model.safetensors. Other weights can run code, and are not read."
    )


def _cause(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200].rstrip(".") or type(error).__name__

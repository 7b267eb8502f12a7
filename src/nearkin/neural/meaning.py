"""Texts to vectors, by a sentence-embedding model and with its own pooling."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from nearkin.errors import OptionError
from nearkin.neural import models
from nearkin.neural.models import Model
from nearkin.runtime import feedback, threads
from nearkin.runtime.arrays import Floats32

#: Tokens in one pass through the network, and characters that are tokenized at a time.
_BATCH_TOKENS, _ROUND_CHARACTERS = 2048, 1 << 17
_USUAL_LENGTH = 512
_MOST_UNKNOWN = 0.4
_POOLINGS = {
    "mean": "mean_tokens",
    "cls": "cls_token",
    "max": "max_tokens",
    "lasttoken": "lasttoken",
}


def encode(model: Model, texts: Sequence[str]) -> Iterator[tuple[int, bytes]]:
    """Each text's place and its vector, in any order.

    A text that is too long for the model is cut into pieces, and gets their mean by length.
    """
    tokenizer, length, pooling = _parts(model)
    order, unknown = sorted(range(len(texts)), key=lambda place: len(texts[place])), 0
    for run in threads.cut(np.array([len(texts[place]) + 1 for place in order]), _ROUND_CHARACTERS):
        own = [texts[place].encode(errors="replace").decode() for place in order[run]]
        cut = tokenizer(own, truncation=True, max_length=length, return_overflowing_tokens=True)
        pieces, owners = cut["input_ids"], np.array(cut["overflow_to_sample_mapping"])
        sizes = np.array(list(map(len, pieces)))
        by_size, sums = np.argsort(sizes, kind="stable"), None
        for batch in threads.cut(sizes[by_size], _BATCH_TOKENS):
            chosen = by_size[batch]
            vectors = _pooled(
                model, [pieces[i] for i in chosen], tokenizer.pad_token_id or 0, pooling
            )
            sums = np.zeros((len(own), vectors.shape[1])) if sums is None else sums
            weights = sizes[chosen] - tokenizer.num_special_tokens_to_add()
            np.add.at(sums, owners[chosen], vectors * weights[:, None])
        assert sums is not None
        # To the network, all that it has no tokens for looks the same.
        strange = [own.count(tokenizer.unk_token_id) for own in pieces]
        tokens = sizes - tokenizer.num_special_tokens_to_add()
        foreign = np.bincount(owners, strange) > _MOST_UNKNOWN * np.bincount(owners, tokens)
        sums[foreign], unknown = 0, unknown + int(foreign.sum())
        yield from zip(order[run], (row.tobytes() for row in sums.astype("<f4")), strict=True)
    if unknown:
        feedback.notice(
            f"{model.name} does not know the script of {feedback.counted(unknown, 'text')}, taken "
            "as blank. Name a multilingual one with --model."
        )


def _pooled(model: Model, pieces: list[list[int]], padding: int, pooling: str) -> Floats32:
    """At unit length."""
    import torch

    network, longest = models.network(model), max(map(len, pieces))
    tokens = torch.tensor([own + [padding] * (longest - len(own)) for own in pieces])
    sizes = torch.tensor(list(map(len, pieces)), device=network.device)
    mask = torch.arange(longest, device=network.device) < sizes[:, None]
    with models.running():
        states = network(
            input_ids=tokens.to(network.device), attention_mask=mask.long()
        ).last_hidden_state
        if pooling == "mean":
            pooled = (states * mask[..., None]).sum(dim=1)
        elif pooling == "max":
            pooled = states.masked_fill(~mask[..., None], -torch.inf).amax(dim=1)
        else:
            pooled = states[torch.arange(len(pieces)), sizes - 1 if pooling == "lasttoken" else 0]
        return torch.nn.functional.normalize(pooled).cpu().numpy()


@functools.lru_cache(maxsize=2)
def _parts(model: Model) -> tuple[Any, int, str]:
    """The tokenizer, the most tokens in a piece, and the pooling."""
    if (
        model.settings("preprocessor_config.json")
        or models.network(model).main_input_name != "input_ids"
    ):
        raise OptionError(f"{model.name} is no model of texts.")
    with models.loading(model):
        from transformers import AutoTokenizer

        tokenizer = AutoTokenizer.from_pretrained(
            model.folder, local_files_only=True, trust_remote_code=False
        )
        steps = {
            own["type"].rpartition(".")[2]: own["path"] for own in model.settings("modules.json")
        }
        settings = model.settings(f"{steps['Pooling']}/config.json") if "Pooling" in steps else {}
    modes = [
        key.removeprefix("pooling_mode_")
        for key, on in settings.items()
        if on is True and key.startswith("pooling_mode_")
    ]
    named = {saved: name for name, saved in _POOLINGS.items()}
    pooling = (
        settings.get("pooling_mode") or "+".join(named.get(own, own) for own in modes) or "mean"
    )
    if unknown := [
        *steps.keys() - {"Transformer", "Pooling", "Normalize"},
        *{str(pooling)} - _POOLINGS.keys(),
    ]:
        raise OptionError(
            f"The model {model.name} has a step that nearkin cannot run: {unknown[0]}."
        )
    own = model.settings("sentence_bert_config.json").get("max_seq_length")
    return tokenizer, own or min(tokenizer.model_max_length, _USUAL_LENGTH), pooling

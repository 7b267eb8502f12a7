"""Images, meaning and the dense join: quality, and speed beside transformers and faiss."""

import io
import tarfile
import tempfile
from pathlib import Path

import harness
import numpy as np
from PIL import Image, ImageOps
from scipy.stats import spearmanr

import nearkin

MODEL = "facebook/dinov2-small"
EDITS = {
    "cropped": lambda image: ImageOps.crop(image, min(image.size) // 8),
    "mirrored": ImageOps.mirror,
    "shrunk": lambda image: image.reduce(2),
    "grey": ImageOps.grayscale,
    "turned": lambda image: image.rotate(7, Image.Resampling.BICUBIC),
}


def photos(data, folder):
    with tarfile.open(data / "corel1k.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    return sorted(Path(folder).rglob("*.jpg"))


def saved(image, quality):
    image.save(content := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(content)


def images(data):
    """corel1k, with 500 edited copies at JPEG quality 40, and 250 resized or recompressed ones"""
    with tempfile.TemporaryDirectory() as folder:
        paths, index = photos(data, folder), nearkin.Index()
        index.add(paths)
        near = nearkin.pairs(index, k=10)
        precision = np.mean([Path(row.left).parent == Path(row.right).parent for row in near])

        originals, edits = paths[::2], list(EDITS.values())
        edited = [saved(edits[i % 5](Image.open(own)), 40) for i, own in enumerate(originals)]
        found = [row.id for row in index.search(queries=edited, k=1)]
        first = np.mean([own == str(path) for own, path in zip(found, originals, strict=True)])

        originals, copies = paths[1::4], []
        for i, image in enumerate(map(Image.open, originals)):
            scale, quality = [(1, 40), (0.5, 75), (0.7, 50), (2, 85), (0.5, 40)][i % 5]
            copies.append(saved(ImageOps.scale(image, scale), quality))
        flagged = [
            row.kept == str(originals[row.id]) for row in nearkin.dedup(copies, against=index)
        ]
        wrong = [row[:2] for row in nearkin.dedup(index)]
    harness.header(
        "Precision at 10", "Edited copy's original first", "Copies flagged", "Others flagged"
    )
    harness.row(
        f"{precision:.3f}",
        f"{first:.1%}",
        f"{sum(flagged) / len(copies):.1%}",
        len(wrong) + flagged.count(False),
    )


def encoding(data):
    """Images a second, from files to vectors. The plain loop has batches of 16"""
    import torch
    from transformers import AutoImageProcessor, AutoModel

    torch.set_num_threads(harness.THREADS)
    processor, model = AutoImageProcessor.from_pretrained(MODEL), AutoModel.from_pretrained(MODEL)

    def plain_loop(paths):
        with torch.inference_mode():
            batches = (
                [Image.open(own).convert("RGB") for own in paths[i : i + 16]]
                for i in range(0, len(paths), 16)
            )
            return torch.cat(
                [model(**processor(own, return_tensors="pt")).pooler_output for own in batches]
            )

    harness.header("Photos", "nearkin", "Plain transformers loop", "Ratio")
    with tempfile.TemporaryDirectory() as folder:
        small, large = photos(data, folder)[::21], []
        for number, path in enumerate(small[:16]):
            large.append(Path(folder, f"{number}.jpeg"))
            Image.open(path).resize((4000, 3000)).save(large[-1], quality=92)
        for name, paths in (("256 pixels", small), ("12 megapixels", large)):
            (ours, theirs), (found, expected) = harness.race(
                lambda paths=paths: nearkin.vectors(paths, threads=harness.THREADS).to_matrix()[0],
                lambda paths=paths: plain_loop(paths),
                rounds=2,
            )
            assert (
                np.mean((found @ expected.numpy().T).argmax(axis=1) == np.arange(len(paths))) > 0.8
            )
            harness.row(
                name,
                *(f"{len(paths) / own:.1f}" for own in (ours, theirs)),
                f"{theirs / ours:.1f}x",
            )


def meaning(data):
    """STS-B's test pairs by meaning"""
    from sentence_transformers import SentenceTransformer

    rows = [row for row in harness.records(data, "stsb") if row["split"] == "test"]
    places, texts = (
        {str(row["id"]): at for at, row in enumerate(rows)},
        [own["text"] for own in rows],
    )
    judged = [pair for pair in harness.judgements(data, "stsb.pairs") if pair["id1"] in places]
    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    (ours, theirs), (found, expected) = harness.race(
        lambda: nearkin.vectors(texts, by="meaning", threads=harness.THREADS).to_matrix()[0],
        lambda: model.encode(texts),
        rounds=1,
    )
    left, right = (found[[places[pair[side]] for pair in judged]] for side in ("id1", "id2"))
    agreement = spearmanr((left * right).sum(axis=1), [float(own["score"]) for own in judged])[0]
    harness.header("Spearman", "Largest difference from sentence-transformers", "Time", "Its time")
    harness.row(
        f"{agreement:.3f}",
        f"{np.abs(found - expected).max():.1e}",
        f"{ours:.1f} s",
        f"{theirs:.1f} s",
    )


def dense(_):
    """The 10 nearest among 100,000 generated vectors of 384 numbers, in 1,000 clumps"""
    import faiss

    faiss.omp_set_num_threads(harness.THREADS)
    random = np.random.default_rng(0)
    vectors = random.standard_normal((110_000, 384), np.float32)
    vectors += random.standard_normal((1000, 384), np.float32)[random.integers(1000, size=110_000)]
    faiss.normalize_L2(vectors)
    source, others = vectors[:100_000], vectors[100_000:]

    def theirs(queries, k):
        index = faiss.IndexFlatIP(384)
        index.add(source)
        return index.search(queries, k)[0][:, k - 10 :]

    options = {"k": 10, "threads": harness.THREADS}
    nearkin.pairs(source[:5000], **options), theirs(others[:100], 10)  # to warm up
    jobs = {"every row": (lambda: nearkin.pairs(source, **options), lambda: theirs(source, 11))}
    for count in (10_000, 1000):
        jobs[f"{count:,} queries"] = (
            lambda count=count: nearkin.search(source, queries=others[:count], **options),
            lambda count=count: theirs(others[:count], 10),
        )
    harness.header("Job", "nearkin", "faiss `IndexFlatIP`", "Ratio")
    for name, contestants in jobs.items():
        (ours, peer), (found, expected) = harness.race(*contestants, rounds=1, warm=False)
        assert np.abs(found.to_pandas().score.to_numpy() - expected.ravel()).max() < 3e-6
        harness.row(name, f"{ours:.2f} s", f"{peer:.2f} s", f"{peer / ours:.1f}x")


if __name__ == "__main__":
    harness.run(__doc__, {part.__name__: part for part in (images, encoding, meaning, dense)})

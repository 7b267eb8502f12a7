"""Each verb as people do it without nearkin: as functions, as a command, and behind HTTP.

A job takes rows and gives columns. Each imports only what it needs, as a script of its own would.

    python peers.py JOB FILE FOLDER      python peers.py serve FILE FOLDER PORT
"""

import functools
import itertools
import sys
import tempfile

import msgspec

THREADS = 2
QUERY = "library for reading and writing image files"


def texts(rows):
    return [row["text"] for row in rows]


def first_lines(rows):
    return [row["text"].partition("\n")[0] for row in rows]


def tfidf(**options):
    import numpy as np
    from sklearn.feature_extraction.text import TfidfVectorizer

    options = options or {"stop_words": "english"}
    return TfidfVectorizer(dtype=np.float32, sublinear_tf=True, **options)


def best(left, right, most, **options):
    from sp_matmul_rs import sp_matmul_topn

    found = sp_matmul_topn(left, right.T.tocsr(), most, sort=True, n_threads=THREADS, **options)
    return found.tocoo()


def links(found, wanted):
    return {"left": found.row[wanted], "right": found.col[wanted], "score": found.data[wanted]}


def compare(rows):
    a, b = tfidf().fit_transform(["\n".join(first_lines(rows[side::2])) for side in (0, 1)])
    return {"score": [float(a.multiply(b).sum())]}


def vectors(rows):
    matrix = (vectorizer := tfidf()).fit_transform(texts(rows))
    names, terms = vectorizer.get_feature_names_out(), []
    for start, stop in itertools.pairwise(matrix.indptr):
        top = start + matrix.data[start:stop].argsort()[:-11:-1]
        terms.append(list(zip(names[matrix.indices[top]], matrix.data[top].tolist(), strict=True)))
    return {"terms": terms}


def nearest(rows):
    matrix = tfidf().fit_transform(texts(rows))
    found = best(matrix, matrix, 11)
    return links(found, found.row != found.col)


def above(rows):
    matrix = tfidf().fit_transform(texts(rows))
    found = best(matrix, matrix, min(1000, len(rows)), threshold=0.8)
    return links(found, found.row < found.col)


def minhash_flags(texts):
    """rensa's batch interface on word pairs. A cosine of 0.95 is a Jaccard index of about 0.9."""
    import rensa

    shingles = [
        list(map(" ".join, itertools.pairwise(words))) or words
        for words in (text.lower().split() for text in texts)
    ]
    sketches = rensa.RMinHash.digest_matrix_from_token_sets(shingles, 128, 42)
    return rensa.RMinHashLSH(0.9, 128, 8).insert_matrix_and_query_duplicate_flags(sketches)


def dedup(rows):
    return {"id": [row for row, flag in enumerate(minhash_flags(texts(rows))) if flag]}


def match(rows):
    """What string_grouper does, with a faster product."""
    names = tfidf(analyzer="char_wb", ngram_range=(3, 3)).fit_transform(first_lines(rows))
    return links(best(names[1::2], names[::2], 1, threshold=0.6), slice(None))


def classify(rows):
    from sklearn.svm import LinearSVC

    examples = (vectorizer := tfidf()).fit_transform(texts(rows[::2]))
    model = LinearSVC().fit(examples, [row["label"] for row in rows[::2]])
    return {"label": model.predict(vectorizer.transform(texts(rows[1::2])))}


def cluster(rows):
    """Leiden on each row's 30 nearest, at one resolution that it is told."""
    import igraph
    import numpy as np

    matrix = tfidf().fit_transform(texts(rows))
    found = best(matrix, matrix, 31)
    graph = igraph.Graph(len(rows), np.column_stack([found.row, found.col]))
    stories = graph.community_leiden("CPM", found.data.tolist(), resolution=0.05)
    return {"story": stories.membership}


def recommend(rows):
    import numpy as np
    import similaripy
    from scipy.sparse import csr_matrix

    (_, users), (_, items) = (
        np.unique([row[name] for row in rows], return_inverse=True) for name in ("user", "item")
    )
    matrix = csr_matrix((np.ones(len(rows), np.float32), (users, items)))
    options = {"verbose": False, "num_threads": THREADS}
    model = similaripy.cosine(matrix.T, k=31, **options)
    found = similaripy.dot_product(matrix, model.T, k=10, filter_cols=matrix, **options).tocoo()
    return links(found, np.lexsort((-found.data, found.row)))


def add(rows, folder=None):
    """Without positions, which nearkin does not keep either."""
    import tantivy

    schema = tantivy.SchemaBuilder()
    schema.add_text_field("id", stored=True, tokenizer_name="raw")
    schema.add_text_field("label", stored=True, tokenizer_name="raw")
    schema.add_text_field("text", stored=True, tokenizer_name="en_stem", index_option="freq")
    with tempfile.TemporaryDirectory() as scratch:
        writer = tantivy.Index(schema.build(), path=folder or scratch).writer(256 << 20, THREADS)
        for row in rows:
            writer.add_document(tantivy.Document(**row))
        writer.commit()
        writer.wait_merging_threads()
    return {"added": [len(rows)]}


@functools.cache
def opened(folder):
    import tantivy

    return tantivy.Index.open(folder)


def search(folder):
    searcher = (index := opened(folder)).searcher()
    hits = searcher.search(index.parse_query(QUERY, ["text"]), 10, count=False).hits
    return {"id": [searcher.doc(hit)["id"][0] for _, hit in hits], "score": [s for s, _ in hits]}


def info(folder):
    return {"documents": [opened(folder).searcher().num_docs]}


def remove(folder):
    """Of the first document that is left."""
    import tantivy

    (index := opened(folder)).reload()
    [(_, first)] = index.searcher().search(tantivy.Query.all_query(), 1, count=False).hits
    writer = index.writer(16 << 20, 1)
    writer.delete_documents_by_term("id", index.searcher().doc(first)["id"][0])
    writer.commit()
    writer.wait_merging_threads()
    return {"removed": [1]}


OF_AN_INDEX = ("search", "info", "remove")


def run(job, rows, folder):
    return globals()[job](folder if job in OF_AN_INDEX else rows)


def records(columns):
    cells = (own.tolist() if hasattr(own, "tolist") else own for own in columns.values())
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]


def read(path):
    with open(path, "rb") as file:
        return msgspec.json.Decoder().decode_lines(file.read())


def serve(path, folder, port):
    """On nearkin's own stack. A job works on the rows that it is sent, or else on the file's."""
    import uvicorn
    from fastapi import FastAPI, Request, Response
    from starlette.concurrency import run_in_threadpool

    app, served = FastAPI(), read(path)

    @app.post("/api/{job}")
    async def answer(job: str, request: Request):
        rows = (await request.json()).get("rows", served)
        columns = await run_in_threadpool(run, job, rows, folder)
        return Response(msgspec.json.encode({"results": records(columns)}))

    uvicorn.run(app, port=int(port), log_level="error")


if __name__ == "__main__":
    job, path, folder, *port = sys.argv[1:]
    if job == "serve":
        serve(path, folder, *port)
    else:
        columns = run(job, None if job in OF_AN_INDEX else read(path), folder)
        sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(records(columns)))

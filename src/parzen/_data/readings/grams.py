"""Texts as hashed character n-grams, which keep no word."""

import hashlib
import re
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer

WORD = re.compile(r"\w{1,40}|[^\w\s]")  # a longer run is cut, so that none needs much memory
BUCKETS = 2**20  # so that few n-grams share one
BATCH = 2**21  # characters at a time, which bounds the memory
# Each word is padded with spaces, so its ends are n-grams too.
OF_WORDS = HashingVectorizer(
    analyzer="char_wb",
    ngram_range=(3, 4),
    lowercase=False,
    n_features=BUCKETS,
    alternate_sign=False,
    norm=None,
    dtype=np.float32,
)


def digests(texts: list[str]) -> np.ndarray:
    """64 bits for each, which are the same on every machine."""
    hashes = (hashlib.blake2b(t.encode(errors="replace"), digest_size=8).digest() for t in texts)
    return np.frombuffer(b"".join(hashes), "<u8")


def grams(texts: list[str]) -> sparse.csr_array:
    """By (text, bucket), 1 where the text has such an n-gram."""
    parts = [_of_batch(batch) for batch in _batches(texts)]
    return parts[0] if len(parts) == 1 else sparse.vstack(parts, "csr")


def _batches(texts: list[str]) -> Iterator[list[str]]:
    ends = np.cumsum([len(text) for text in texts]) // BATCH
    cuts = [0, *(np.flatnonzero(np.diff(ends)) + 1).tolist(), len(texts)]
    return (texts[start:stop] for start, stop in pairwise(cuts))


def _of_batch(texts: list[str]) -> sparse.csr_array:
    """Cutting a word into n-grams is the slow part, so it is done once for each distinct word."""
    places: dict[str, int] = {"": 0}
    words, starts = [], [0]
    for text in texts:
        words += [places.setdefault(word, len(places)) for word in WORD.findall(text)]
        starts.append(len(words))
    counts = np.ones(len(words), np.float32), np.array(words, np.int32), np.array(starts, np.int32)
    by_word = OF_WORDS.transform(word.encode(errors="replace").decode() for word in places)
    found = sparse.csr_array(counts, (len(texts), len(places))) @ sparse.csr_array(by_word)
    found.data[:] = 1
    found.sort_indices()  # so that a text's sums do not depend on its batch
    return found

import gzip
import random
import tracemalloc
import zlib

import brotli
import pytest

from tests.dialects.support import cut
from thinktap.dialects.dialect import UnreadableError
from thinktap.dialects.encodings import BLOCK_BYTES, Inflater, zstd

TEXT = b"".join(b"data: %d\n\n" % (n * n) for n in range(20_000))
COMPRESSORS = {
    "gzip": lambda data: gzip.compress(data, 1),
    "deflate": lambda data: zlib.compress(data, 1),
    "br": lambda data: brotli.compress(data, quality=3),
    "zstd": zstd.compress,
}


def inflated(encoding, parts, limit=1 << 30):
    inflater = Inflater(encoding, limit)
    return b"".join(block for part in parts for block in inflater.feed(part))


@pytest.mark.parametrize("encoding", COMPRESSORS)
@pytest.mark.parametrize("longest", [3, 1000, 10**6])
def test_a_body_inflates_at_any_split(encoding, longest):
    text = TEXT[: 3000 * longest]
    assert inflated(encoding, cut(COMPRESSORS[encoding](text), random.Random(1), longest)) == text


@pytest.mark.parametrize("encoding", ["gzip", "zstd"])
@pytest.mark.parametrize("longest", [1, 10**6])
def test_members_follow_one_another(encoding, longest):
    body = b"".join(map(COMPRESSORS[encoding], [b"one ", b"", b"two"]))
    assert inflated(encoding, cut(body, random.Random(1), longest)) == b"one two"


def test_deflate_without_its_wrapper_is_read():
    assert inflated("deflate", [zlib.compress(TEXT, wbits=-15)]) == TEXT


def test_stacked_codings_are_undone_last_first():
    body = COMPRESSORS["br"](COMPRESSORS["gzip"](TEXT))
    assert inflated("GZip, identity ,br", [body]) == TEXT


@pytest.mark.parametrize("encoding", ["gzip", "br", "zstd"])
def test_each_flushed_event_comes_out_at_once(encoding):
    zipper, brotler = zlib.compressobj(wbits=31), brotli.Compressor(quality=3)
    standard = zstd.ZstdCompressor()
    flushed = {
        "gzip": lambda data: zipper.compress(data) + zipper.flush(zlib.Z_SYNC_FLUSH),
        "br": lambda data: brotler.process(data) + brotler.flush(),
        "zstd": lambda data: standard.compress(data, standard.FLUSH_BLOCK),
    }[encoding]
    inflater = Inflater(encoding, 1 << 30)
    for event in (b"one", TEXT, b"x" * BLOCK_BYTES, b"three"):
        assert b"".join(inflater.feed(flushed(event))) == event


@pytest.mark.parametrize("encoding", COMPRESSORS)
def test_a_bomb_comes_in_small_blocks_and_stops_at_the_limit(encoding):
    bomb, sizes = COMPRESSORS[encoding](bytes(30_000_000)), []
    tracemalloc.start()
    try:
        with pytest.raises(UnreadableError, match="inflated_too_large"):
            sizes.extend(map(len, Inflater(encoding, 5_000_000).feed(bomb)))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert max(sizes) <= BLOCK_BYTES
    assert 4_800_000 < sum(sizes) <= 5_000_000
    assert peak < 1_000_000


def test_a_bomb_between_two_codings_stops_though_it_gives_no_text():
    body = gzip.compress(gzip.compress(b"") * 10_000)
    with pytest.raises(UnreadableError, match="inflated_too_large"):
        inflated("gzip, gzip", [body], limit=100_000)


@pytest.mark.parametrize("encoding", ["compress", "gzip, dcb", "gzip," * 5])
def test_an_unknown_encoding_is_refused_at_once(encoding):
    with pytest.raises(UnreadableError, match="unknown_encoding"):
        Inflater(encoding, 100)


@pytest.mark.parametrize("encoding", COMPRESSORS)
def test_bytes_that_are_not_what_the_header_says_are_a_bad_encoding(encoding):
    with pytest.raises(UnreadableError, match="bad_encoding"):
        inflated(encoding, [b"\xff" * 100])

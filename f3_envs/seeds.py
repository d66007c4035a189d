"""Seeds derived from names, so that no stream depends on the order in which others were used."""

import hashlib


def derive_seed(*parts: int | str) -> int:
    """A 63-bit seed that depends on nothing but `parts`."""
    digest = hashlib.blake2b("\x1f".join(map(str, parts)).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little") >> 1

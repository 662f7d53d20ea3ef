"""A table of posteriors is refused by name, and not read as something else."""

import struct
import subprocess

import jebena
import pytest


def integer(value):
    return b"\4" + struct.pack("<i", value)


FRAME = integer(1) + integer(7) + b"\4" + struct.pack("<f", 1)
BINARY = b"u \0B" + integer(3) + 3 * FRAME
BINARY_ONE_FRAME = b"u \0B" + integer(1) + FRAME
TEXT = b"u [ 7 1 ] [ 7 0.5 8 0.5 ] [ 9 1 ] \n"


@pytest.mark.parametrize("archive", [BINARY, BINARY_ONE_FRAME, TEXT])
def test_posteriors_are_refused(tool, tmp_path, archive):
    (tmp_path / "ark").write_bytes(archive)
    (tmp_path / "scp").write_text(f"u {tmp_path}/ark:2\n")
    for table in (f"ark:{tmp_path}/ark", f"scp:{tmp_path}/scp"):
        with pytest.raises(ValueError, match="posteriors"):
            next(jebena.read_table(table))
        with pytest.raises(subprocess.CalledProcessError) as raised:
            tool("copy-int-vector", table, "ark,t:-")
        assert b"posteriors" in raised.value.stderr
        assert raised.value.stdout == b""

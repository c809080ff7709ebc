"""What a file is, by its first bytes."""

import re

from steelyard.core.errors import InputError
from steelyard.core.tables.options import Format

START_BYTES = 512
GZIP, ZIP = b"\x1f\x8b", b"PK\x03\x04"
SEND = (
    "Send CSV, TSV, xlsx, xls, ods, Parquet, Feather, JSON, JSON Lines, SPSS, Stata, SAS, ARFF or svmlight, "
    "plain, gzipped or zipped."
)
_BINARY = rb"(?=.*\x00)"
"""Goes before a signature that a text could start with too."""
_READ: dict[bytes, Format] = {
    rb"PAR1\x15": "parquet",
    ZIP + rb".{26}mimetype.*opendocument\.spreadsheet": "ods",
    ZIP: "xlsx",
    rb"\xd0\xcf\x11\xe0": "xls",
    rb"ARROW1\x00|\xff\xff\xff\xff": "feather",
    _BINARY + rb"\$FL[23]": "sav",
    rb".{40}ASCII SPSS PORT FILE": "por",
    rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01": "dta",
    rb"\x00{12}\xc2\xea\x81\x60": "sas7bdat",
    rb"HEADER RECORD\*{7}LIB": "xpt",
}
_NOT_READ = {
    rb"%PDF-": "a PDF document",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "an image",
    rb"BZh\d1AY": "compressed with bzip2",
    rb"\xfd7zXZ": "compressed with xz",
    rb"\x28\xb5\x2f\xfd": "compressed with zstd",
    rb"7z\xbc\xaf": "a 7z archive",
    rb"Rar!\x1a": "a RAR archive",
    _BINARY + rb".{257}ustar": "a tar archive",
    rb"SQLite format 3\x00": "an SQLite database",
    _BINARY + rb".{8}DUCK": "a DuckDB database",
    rb"\x00\x01\x00\x00Standard (Jet|ACE) DB": "an Access database",
    rb"(RD[XB][23]\n)?[XB]\n\x00": "R's own (.rds or .RData)",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"\x93NUMPY": "a NumPy array",
    rb"\x89HDF": "in HDF5",
    rb"MATLAB \d\.\d MAT-file": "MATLAB's own",
    rb"Obj\x01": "in Avro",
    _BINARY + rb"ORC": "in ORC",
    _BINARY + rb"FEA1": "in Feather's first version",
    rb"\x00{12}\xc2\xea\x81\x63": "a SAS catalogue, which holds no rows",
    rb"\*\*COMPRESSED\*\*": "from SAS's PROC CPORT",
    rb"\x1c\x00{7}ENCRYPTED": "an encrypted SPSS file",
    GZIP: "packed twice",
}


def format_of(start: bytes) -> Format | None:
    """None for what may be text."""
    return next((form for pattern, form in _READ.items() if re.match(pattern, start, re.DOTALL)), None)


def refuse_foreign(start: bytes) -> None:
    for pattern, what in _NOT_READ.items():
        if re.match(pattern, start, re.DOTALL):
            raise unsupported(what)


def unsupported(what: str) -> InputError:
    return InputError(f"The file is {what}. {SEND}", code="unsupported_format")

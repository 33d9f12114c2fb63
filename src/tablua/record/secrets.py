"""Finds secrets in text and masks them, in time linear in the text."""

from __future__ import annotations

import re
from zlib import crc32

_TOKEN = r"[A-Za-z0-9_\-]"
_START = r"(?<![A-Za-z0-9])"
# A value given to a secret's name. It must hold a digit, so that `password = form.password` is left as code.
_VALUE = r"""\\?["']?[ \t]{0,4}[:=][ \t]{0,4}\\?["']?((?=[\w+/.~@!#%^*-]{0,200}\d)[\w+/.~@!#%^*=-]{8,}+)(?![(\[])"""

# Each pattern's one group is the secret. It is compiled and run only where its cue, in lower case, is in the text.
_PATTERNS = {
    "private key": r"(?s)-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----(?!\[masked)(.+?)(?=-----END |\Z)",
    # The end of a key whose start was cut off, by `tail` say.
    "private key-": r"(?m)^((?:[\w+/=]{4,80}+\r?\n){1,60}+)(?=-----END [A-Z0-9 ]{0,30}PRIVATE KEY)",
    "://": r"://[^\s/:@]{0,256}+:(?!\[masked)([^\s/\"']{1,512})@",
    "bearer ": r"(?i)\bbearer {1,4}((?=[a-z]{0,19}[0-9._~+/=-][\w.~+/=-]|[a-z]{20})[\w.~+/=-]{8,})",
    "basic ": r"(?i)authorization\\?[\"']?[:=] {0,4}\\?[\"']?basic {1,4}([\w+/=]{8,})",
    "sk-": rf"(?:{_START}|(?<=\\n))(sk-{_TOKEN}{{16,}})",
    "sk_": rf"{_START}(g?sk_(?:live_|test_)?[A-Za-z0-9]{{16,}})",
    "xai-": rf"{_START}(xai-[A-Za-z0-9]{{20,}})",
    "hf_": rf"{_START}(hf_[A-Za-z0-9]{{30,}})",
    "aiza": rf"(AIza{_TOKEN}{{30,}})",
    "akia": r"(AKIA[A-Z0-9]{16})",
    "asia": r"\b(ASIA[A-Z0-9]{16})\b",
    "xox": rf"(xox[abeprs]-{_TOKEN}{{10,}})",
    **dict.fromkeys(("ghp_", "gho_", "ghs_", "ghu_", "ghr_"), r"(gh[posur]_[A-Za-z0-9]{20,})"),
    "github_pat_": r"(github_pat_\w{20,})",
    "glpat-": rf"(glpat-{_TOKEN}{{16,}})",
    ".eyj": rf"(?<!{_TOKEN})(eyJ{_TOKEN}{{8,}}+\.eyJ{_TOKEN}{{8,}}+\.{_TOKEN}*)",
    " --": r"(?i) --[\w-]{0,20}(?:api[_-]?key|token|secret|password) (?!\[masked)([^\s\"'$<-][^\s\"']{7,})",
    "key": rf"(?i)(?:api|access|secret|private)[_-]?key{_VALUE}",
    "token": rf"(?i)token{_VALUE}",
    "secret": rf"(?i)secret{_VALUE}",
    "passw": rf"(?i)passw(?:or)?d{_VALUE}",
}


def mask(text: str) -> str:
    """`text` with provider keys, bearer tokens, private keys and passwords masked. Masking twice changes nothing."""
    if len(text) < 8:
        return text
    lower = text.lower()
    for cue in _PATTERNS:
        if cue in lower:
            text = re.sub(_PATTERNS[cue], _masked, text)
    return text


def _masked(found: re.Match[str]) -> str:
    # One byte of checksum keeps a call with another key from passing for a repeat, and is too little to guess from.
    tag = crc32(found[1].encode(errors="replace")) & 0xFF
    whole, start = found[0], found.start()
    return f"{whole[: found.start(1) - start]}[masked-{tag:02x}]{whole[found.end(1) - start :]}"

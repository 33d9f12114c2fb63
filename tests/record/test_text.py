import hashlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tablua
from tablua.record.failure import steady
from tablua.record.secrets import mask
from tablua.record.text import LIMIT, stored

BODY = "Zq7x" * 10  # invented, and put together here so that no scanner takes this file for a leak
SECRETS = [
    f"OPENAI_API_KEY=sk-proj-{BODY}",
    f"x-api-key: sk-ant-api03-{BODY}",
    f'{{"content": "first\\nsk-{BODY}"}}',
    f"using sk_live_{BODY} now",
    f"curl -H 'Authorization: Bearer {BODY}'",
    f"authorization: bearer {BODY}==",
    f'{{"Authorization": "Basic {BODY}"}}',
    f"postgres://app:{BODY}@db.example.com/app",
    f"redis://:p@ss{BODY}@db.example.com",
    f"-----BEGIN RSA PRIVATE KEY-----\n{BODY}\n{BODY}\n-----END RSA PRIVATE KEY-----",
    f"-----BEGIN OPENSSH PRIVATE KEY-----\n{BODY}",
    f"{BODY}\n{BODY}\n-----END PRIVATE KEY-----",
    f"ghp_{BODY}",
    f"github_pat_{BODY}",
    f"hf_{BODY}",
    f"AIza{BODY}",
    f"xoxb-{BODY}",
    f"eyJ{BODY}.eyJ{BODY}.{BODY}",
    f"export TYPESAFE_API_KEY={BODY}",
    f"AWS_SECRET_ACCESS_KEY = {BODY}",
    f'{{"password": "{BODY}"}}',
    f'{{"cmd": "login token=\\"{BODY}\\""}}',
    f"https://example.com/v1?api_key={BODY}&q=1",
    f"tool --api-key {BODY}",
    *(
        f"{before}{secret}{BODY}"
        for before in ("keys\\n", "keys\\t", "\x1b[32m", "\x1b[K")
        for secret in ("hf_", "gsk_", "sk-ant-", "Bearer ", f"eyJ{BODY}.eyJ{BODY}.")
    ),
    f"DB_PASSWORD=Tr0ub4$dor&{BODY}",
    f'password: "Xk&m$({BODY}"',
    f"postgres://app:wJal/{BODY}@db/x",
    f'["mysql","--password","{BODY}"]',
    f"Authorization: token {BODY}",
]


@pytest.mark.parametrize("text", SECRETS)
def test_secrets_are_masked_once(text):
    assert "Zq7x" not in mask(text)
    assert mask(mask(text)) == mask(text)


@pytest.mark.parametrize("text", ["DB_PASSWORD={}", "mysql --password={}", '{{"password": "{}"}}'])
def test_a_password_needs_no_digit_where_it_cannot_be_code(text):
    assert "horse" not in mask(text.format("correcthorse"))


@pytest.mark.parametrize(
    "text",
    [
        "API_KEY=$OPENAI_API_KEY_2 run --token ${GITHUB_TOKEN}",
        "task-0123456789abcdef0123 and risk-assessment-for-the-quarter",
        "the bearer of bad news; Bearer authentication",
        "password = form.cleaned_data['password1']",
        "token = tokens[position1]",
        "max_tokens=4096, api_key=os.environ['KEY']",
        "https://example.com:8080/a@b and git@example.com:a/b.git",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert mask(text) == text


def test_no_secret_reaches_the_file(db):
    secret = f"sk-{BODY}"
    with tablua.Harness(db, mode="off") as harness, harness.start("a", facts={"api_key": BODY}) as run:
        run.note(ask=secret, cause=secret, facts={"seen": secret})
        run.begin("call", secret, call_id="never ends")
        for padding in range(1900, 1960, 7):  # across the place where a long text is cut
            run.record("call", {"key": secret}, f"{'x' * padding} {secret} {'y' * 5000}")
        run.record("test", failing={secret: secret}, effects=[("Used", secret)], files={secret: 1})
        run.end(reason=secret)
        harness.record.action("b", 1, cmd=secret, target=secret, output=secret)
        harness.record.outcome("b", 1, "x", "broken", failing=[secret], note=secret)
    assert b"Zq7x" not in db.read_bytes()


def test_a_huge_text_is_masked_at_both_ends():
    assert "Zq7x" not in stored(" ".join(SECRETS[:10] + ["filler"] * 100_000 + SECRETS[:10]))


def test_calls_with_different_keys_are_different_calls():
    assert mask(f"sk-{BODY}1") != mask(f"sk-{BODY}2")


def test_a_long_text_keeps_its_ends_its_length_and_its_digest():
    text = f"first{'.' * 1_000_000}last"
    kept = stored(text)
    assert len(kept) <= LIMIT
    assert kept.startswith("first")
    assert kept.endswith("last")
    assert f"{len(text)} characters in all, sha256 {hashlib.sha256(text.encode()).hexdigest()}" in kept


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from([*SECRETS, "\ud800", "\0", " ", "\n", "é" * 1500]), max_size=8).map(" ".join))
def test_storing_twice_changes_nothing(text):
    assert stored(stored(text)) == stored(text)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("== 1 failed in 0.12s ==", "== 1 failed in 12.30s =="),
        ("===== 1 failed in 9.9s =====", "==== 1 failed in 10.1s ===="),
        ("Ran 3 tests in 0.001s", "Ran 3 tests in 0.204s"),
        ("took 12 ms", "took 1m3.5s"),
        ("1 failed in 59.0s", "1 failed in 61.0s (0:01:01)"),
        ("<A object at 0x7f3a2b1c9d90>", "<A object at 0x7f99aa00bb10>"),
        ("/tmp/pytest-of-ann/pytest-3/test_a0/x.txt", "/tmp/pytest-of-ann/pytest-41/test_a0/x.txt"),
        ("/tmp/tmpab12cd_x/app.py", "/tmp/tmpzz99yy00/app.py"),
        ("/var/folders/a/b/T/one", "/var/folders/a/b/T/two"),
        ('File "app.py", line 12, in f', 'File "app.py", line 140, in f'),
        ("app.py:12: AssertionError", "app.py:13: AssertionError"),
        ("  duration_ms: 9.405102\n# duration_ms 188.56", "  duration_ms: 11.2\n# duration_ms 90.1"),
        ("Time: 0.123", "Time: 0.5"),
        ("   9 | a\n> 10 | b", "  11 | a\n> 12 | b"),
        ("src/lib.rs:10:5", "src/lib.rs:12:9"),
        ("2027-01-02 10:00:01,123 ERROR x", "2027-01-03 09:10:59,004 ERROR x"),
    ],
)
def test_noise_is_no_part_of_a_failure(one, other):
    assert steady(one) == steady(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("assert 1 == 2", "assert 3 == 2"),
        ("E assert '10:00:00' == '12:30:00'", "E assert '11:59:00' == '12:30:00'"),
        ("E assert '5s' == '1m'", "E assert '6s' == '1m'"),
        ("got 0x1f", "got 0x2f"),
        ("3 students", "4 students"),
        ("{'a':1}", "{'a':2}"),
    ],
)
def test_values_are(one, other):
    assert steady(one) != steady(other)

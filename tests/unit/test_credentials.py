"""Redacting what may be a secret in a command line."""

import base64
import random
import shlex
import string

import pytest

from urtrace.terminal.credentials import redacted


@pytest.fixture
def shown(tmp_path):
    (tmp_path / "In put.TXT").touch()
    return lambda words: [
        word.decode() for word in redacted([word.encode() for word in words], bytes(tmp_path))
    ]


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        ("app --password 'two words' -n 3", "app --password *** -n ***"),
        ("app --masterKey open --authkey=sesame -p x", "app --masterKey *** --authkey=*** -p ***"),
        ("mysql -psesame -authToken t", "mysql -p*** -a*** ***"),
        ("env PGPASSWORD=abc token=d app", "env PGPASSWORD=*** token=*** app"),
        ("sh -c 'app --secret abc' x", "sh -c *** x"),
        ("app db://me:p@ss@host/data hunter2 123456", "app *** *** ***"),
        ("app JBSWYDPE==== --x9Kq3_zT", "app *** ***"),
        ("'app --token abc'", "***"),
    ],
)
def test_what_may_be_a_secret_is_redacted(shown, given, wanted):
    assert shown(shlex.split(given)) == shlex.split(wanted)
    assert shown(shlex.split(wanted)) == shlex.split(wanted)


@pytest.mark.parametrize(
    "given",
    [
        "",
        "./gone/App-2.1 shared_read_early bug 1024 ''",
        "app --fp16 --no-auth -v -- run",
        "app 'In put.TXT' -i 'In put.TXT' '--input=In put.TXT' /",
    ],
)
def test_what_is_harmless_stays(shown, given):
    assert shown(shlex.split(given)) == shlex.split(given)


def test_no_random_token_shows_in_any_place(shown):
    chance, letters = random.Random(1), string.ascii_letters + string.digits + "-_"
    for _ in range(2000):
        body = "".join(chance.choices(letters, k=20))
        data = chance.randbytes(chance.randrange(12, 33))
        for token in (body, f"glpat-{body}", data.hex(), base64.b64encode(data).decode()):
            words = ["app", token, "-p", token, f"--id={token}", f"-p{token}", f"A={token}"]
            assert token[-12:-4] not in " ".join(shown(words))

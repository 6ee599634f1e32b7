import shlex

import pytest

from urtrace.terminal.credentials import redacted


def words_of(line):
    return [word.encode() for word in shlex.split(line)]


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("app --password 'two words' -n 3", "app --password *** -n 3"),
        ("app --hf-token=abc --api_key k", "app --hf-token=*** --api_key ***"),
        ("app -authToken t", "app -authToken ***"),
        ("env PGPASSWORD=abc DB_PASS=d app", "env PGPASSWORD=*** DB_PASS=*** app"),
        ("sh -c 'app --secret abc' x", "sh -c 'app --secret ***' x"),
        ("app -H 'Authorization: Bearer abc'", "app -H Authorization:***"),
        ("""app '{"token": "abc"}'""", """app '{"token":***'"""),
        ("app db://me:p@ss@host/data", "app db://***@host/data"),
        ("app http://host/data?n=1&access_token=abc", "app http://host/data?n=1&access_token=***"),
        (f"app hf_{'aB3' * 11} ''", "app hf_*** ''"),
    ],
)
def test_a_credential_is_redacted(given, shown):
    assert redacted(words_of(given)) == words_of(shown)


@pytest.mark.parametrize(
    "given",
    [
        "",
        "app --max-tokens 128 --tokenizer gpt2 --token-file t.txt --keys 9 --bypass on",
        "app --no-auth --size 3 token 4",
        "pytest tests/test_auth.py::test_token tests/auth::test_one",
        "app http://host/me@home hf_model_of_some_size_or_other task-list",
    ],
)
def test_all_else_stays(given):
    assert redacted(words_of(given)) == words_of(given)

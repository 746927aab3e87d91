import pytest

from duelrank.oracles.redaction import redact_secrets


@pytest.mark.parametrize(
    "text",
    [
        "judge --api-token hunter2",
        "https://ann:hunter2@example.org/v1",
        "https://example.org/v1?key=hunter2&model=m",
        '{"api_key": "hunter2"}',
        r'judge -d "{\"password\":\"hunter2\"}"',
        'judge -H "Authorization: Basic hunter2"',
        'judge -H "Authorization: Bearer hunter2"',
        "judge -H 'X-Auth-Token: hunter2'",
        "judge -H 'Cookie: session=hunter2'",
        "curl -u ann:hunter2",
    ],
)
def test_redact_secrets_removes_the_secret(text):
    assert "hunter2" not in redact_secrets(text)


@pytest.mark.parametrize(
    "text",
    [
        "The key: which is clearer?",
        "python:key.py:auth",
        "command:python -u judge.py",
        '{"max_tokens": 5, "monkey": 1}',
    ],
)
def test_redact_secrets_keeps_ordinary_text(text):
    assert redact_secrets(text) == text

"""What stands beside a value can say what it is, though not in code."""

import pytest

from collector_svc.pii.masker import Masker
from collector_svc.pii.settings import DetectionSettings

masker = Masker(DetectionSettings())


@pytest.mark.parametrize(
    "text",
    [
        "SELECT id, email,\n  created_at, status,\n  total\nFROM orders",
        "def connect(user, password,\n  host, port,\n  timeout):",
        "INSERT INTO users (first_name, password) VALUES ($1, $2), (%s, :secret)",
        "The access code expires in 300 seconds",
        "The OTP service returned 503 errors",
    ],
)
def test_code_and_prose_are_no_table_and_no_one_time_code(text):
    assert masker.mask(text).text == text


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("id,password\n1,sunflower\n2,tulip", "tulip"),
        ("| id | password |\n|---|---|\n| 1 | sunflower |", "sunflower"),
        ("INSERT INTO users (id, password) VALUES (1, 'rose'), (2, 'tulip')", "tulip"),
        ("https://hooks.slack.com/services/TABCDEFGH/BABCDEFGH/abcdefghijklmnopqrstuvwx", "abcdefghijk"),
        ("https://discord.com/api/webhooks/123456789012345678/abcDEF-ghiJKL_mnoPQR", "abcDEF"),
    ],
)
def test_a_secret_is_found_by_where_it_stands(text, secret):
    assert secret not in masker.mask(text).text

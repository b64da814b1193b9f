"""A log body keeps the wording of a template that is known to be the program's, and otherwise little."""

import pytest
from typer.testing import CliRunner

from collector_svc.cli.main import application
from collector_svc.settings.errors import UserError
from tests.support.offline import Processed, processed
from tests.support.spans import log, plain, request, span

SOURCES = {
    "app.py": """
logger.info("Refund for %s was approved by %s", customer, agent)  # logger.info("Not a message")
log.warning(f"Basket of {user['name']} has {len(items):d} parcels")
logger.debug(
    "Archived ledger {} "
    "after review".format(ledger),
    extra={"note": "not a message either"},
)
raise ValueError("No courier serves " + address.city + " today")
SYSTEM_PROMPT = "You are a patient assistant"
client.chat("Summarise this for {name}")
""",
    "web.ts": """
logger.info({ user }, `Refund for ${user.name} was approved by ${pick(agent, 'x')}`);
console.warn('Basket of %s has %d parcels', name, items.length);
log.debug("Archived ledger " + ledger.id + " after review");
throw new RangeError(`No courier serves ${city} today`);
""",
    "main.go": """
func main() {
    log.Printf("Refund for %s was approved by %v", customer, agent)
    slog.WarnContext(ctx, fmt.Sprintf("Basket of %s has %d parcels", name, n))
    log.Debug().Str("k", v).Msgf("Archived ledger %s after review", ledger)
    return fmt.Errorf("No courier serves %s today", city)
}
""",
    "Shop.java": """
class Shop { void run() {
    log.info("Refund for {} was approved by {}", customer, agent);
    LOGGER.warn(String.format("Basket of %s has %d parcels", name, items.size()));
    log.debug("Archived ledger " + ledger.getId() + " after review");
    throw new IllegalStateException("No courier serves " + city + " today");
} }
""",
    "Shop.cs": """
class Shop { void Run() {
    _logger.LogInformation("Refund for {Customer} was approved by {Agent}", customer, agent);
    _logger.LogWarning(error, "Basket of {Name} has {Count} parcels", name, items.Count);
    Console.WriteLine($"Archived ledger {ledger.Id} after review");
    throw new InvalidOperationException($"No courier serves {city} today");
} }
""",
}
PHRASES = [
    "Archived ledger {} after review",
    "Basket of {} has {} parcels",
    "No courier serves {} today",
    "Refund for {} was approved by {}",
]


def left(body, attributes=None, severity=9, **redaction):
    sent = request(log(body, attributes, severity_number=severity))
    return plain(Processed([sent], {"processors": {"redaction": redaction}}).logs[0].body)


@pytest.mark.parametrize("name", SOURCES)
def test_phrases_gathers_messages_and_no_comment_prompt_or_test(tmp_path, name):
    (tmp_path / name).write_text(SOURCES[name])
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests" / "orders.py").write_text('logger.info("Jane Doe has herpes")')
    result = CliRunner().invoke(application(), ["phrases", str(tmp_path)])
    assert result.stdout.splitlines() == PHRASES


def test_phrases_says_when_there_is_no_source(tmp_path):
    assert "no source files" in str(CliRunner().invoke(application(), ["phrases", str(tmp_path)]).exception)


@pytest.mark.parametrize("saved", [str.encode, lambda text: text.replace("\n", " \r\n").encode("utf-8-sig")])
def test_a_body_keeps_the_wording_of_its_phrase_and_none_of_its_values(tmp_path, saved):
    (path := tmp_path / "phrases.txt").write_bytes(saved("\n".join([*PHRASES, "", "{}", "%s: %s"])))
    body = "Archived ledger delete my messages after review"
    assert left(body, phrases=str(path)) == "Archived ledger <REDACTED> after review"
    assert "messages" not in left("Shared phone: delete my messages", phrases=str(path))


def test_a_file_of_phrases_that_is_not_text_is_refused(tmp_path):
    (path := tmp_path / "phrases.txt").write_bytes(b"Caf\xe9 {} opened")
    with pytest.raises(UserError, match="UTF-8"):
        left("text", phrases=str(path))


@pytest.mark.parametrize("key", ["{OriginalFormat}", "message_template.text", "logfire.msg_template"])
def test_a_body_keeps_the_wording_of_its_own_template(key):
    template = {key: "Voucher for {Name} was quietly redeemed"}
    assert left("Voucher for mark price was quietly redeemed", template) == (
        "Voucher for <REDACTED> was quietly redeemed"
    )


def test_a_template_with_no_hole_may_be_a_formatted_text_and_vouches_for_nothing():
    body = "Patient tested positive and wants to delete the record"
    assert "positive" not in left(body, {"{OriginalFormat}": body})


def test_a_body_of_unknown_wording_keeps_its_opening_words_below_warn():
    body = "Cache entry was removed from the shared index on request"
    assert left(body) == "Cache entry was removed <REDACTED>"
    assert left(body, severity=13) == left(body, fields={"log:body": "outline"}) == body


@pytest.mark.parametrize(
    ("template", "body"),
    [
        ("Tool result for someone: {'diagnosis': 'herpes'}", None),
        ("Fetching https://x.example/search?q=herpes%20clinic%20near%20me", None),
        ("Order { Id = 5, Diagnosis = herpes } created", None),
        ("Rated the herpes clinic 100%better", None),
        ("Ada Nowak has herpes, retry {N}", "Ada Nowak has herpes, retry 2"),
    ],
)
def test_a_template_that_was_filled_in_already_vouches_for_nothing(template, body):
    assert "herpes" not in left(body or template, {"{OriginalFormat}": template})


def test_an_error_with_a_phrase_is_still_compared_with_hidden_content(tmp_path):
    (path := tmp_path / "phrases.txt").write_text("The search failed: {}")
    root = span({"input.value": "why was my account blocked after failed payment"})
    failed = span(parent=root, error="The search failed: account blocked after failed payment")
    assert b"blocked" not in processed(root, failed, redaction={"phrases": str(path)}).bytes


def test_a_short_phrase_claims_no_error(tmp_path):
    (path := tmp_path / "phrases.txt").write_text("User {}\n{} failed")
    for body in ("User not found", "Connection to database failed"):
        assert left(body, severity=17, phrases=str(path)) == body


def test_a_variable_is_gathered_only_if_it_is_raised_or_logged(tmp_path):
    (tmp_path / "a.py").write_text(
        'msg = "You are kind"\nchat(msg)\nerr = "No such ledger"\nraise KeyError(err)'
    )
    (tmp_path / "b.js").write_text("const spaces = /['" + r"\u2000" * 64 + "]/g;")
    assert CliRunner().invoke(application(), ["phrases", str(tmp_path)]).stdout == "No such ledger\n"

import pytest


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Please refund Jane Doe today.", "Please refund <PERSON> today."),
        ("user Thaddeus Wrzesniewski not found", "user <PERSON> not found"),
        ("Will Smith called", "<PERSON> called"),
        ("ask Siobhan O'Brien or José García-López", "ask <PERSON> or <PERSON>"),
        ("by J.K. Rowling and Vincent van Gogh", "by <PERSON> and <PERSON>"),
        ("for Mats van Noort", "for <PERSON>"),
        ("hi i am john smith", "hi i am <PERSON>"),
        ("my name is xolani mbeki and", "my name is <PERSON> and"),
        ("Contact: OLUWASEUN ADEYEMI", "Contact: <PERSON>"),
        ("Dr. Hope and Mr. Jenkins", "Dr. <PERSON> and Mr. <PERSON>"),
        ("Regards,\nBenjamin", "Regards,\n<PERSON>"),
        ("/users/jane.miller/profile?q=Ada+Lovelace", "/users/<PERSON>/profile?q=<PERSON>"),
        ("Заказ оформила Ольга Смирнова вчера.", "Заказ оформила <PERSON> вчера."),
        ("привет, я пётр сидоров", "привет, я <PERSON>"),
        ("ask 田中さん or محمد علي", "ask <UNSCANNED_TEXT> or <UNSCANNED_TEXT>"),
    ],
)
def test_names_are_masked_whole(masker, text, masked):
    assert masker.mask(text).text == masked


@pytest.mark.parametrize(
    "text",
    [
        "chat gpt-4o-mini",
        "execute_tool lookup_customer",
        "POST /v1/messages",
        "ChatOpenAI",
        "Agent workflow",
        "RunnableSequence",
        "claude-sonnet-4-5",
        "Claude Sonnet 4.5",
        "invoke_agent Triage Agent",
        "Ollama Embeddings",
        "Connection refused: Max retries exceeded with url: /v1/chat",
        "Thu, 31 Dec 2026 09:46:45 GMT",
        '  File "/app/site-packages/httpx/_client.py", line 914, in send',
        "optimizer = Adam(model.parameters())",
        "Use Redis with Python; the angle α is π — café 🙂",
        "Заказ не найден, попробуйте позже.",
    ],
)
def test_operational_text_stays(masker, text):
    assert masker.mask(text).text == text


def test_identifiers_are_not_searched_for_names(masker):
    assert masker.mask_patterns("Jane Miller kim@example.com").text == "Jane Miller <EMAIL_ADDRESS>"


def test_other_scripts_can_be_kept(masker_with):
    assert (
        masker_with(names={"other_scripts": "keep"}).mask("こんにちは Jane Miller").text
        == "こんにちは <PERSON>"
    )


def test_a_sure_name_is_reported_with_its_distinctive_parts(masker):
    assert [value for value, _ in masker.mask("I spoke to Jennifer Young today.").personal] == [
        "Jennifer Young",
        "Jennifer",
    ]


def test_names_are_found_throughout_long_russian_text(masker):
    masked = masker.mask("Вчера договор подписала Ольга Смирнова, и все разошлись. " * 100)
    assert masked.entities == ("PERSON",) * 100

import json
import random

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
        ("a good life for my partner Sarah and myself", "a good life for my partner <PERSON> and myself"),
        ("ich heiße jürgen koch und brauche hilfe", "ich heiße <PERSON> und brauche hilfe"),
        ("Herr Koch hat die Bestellung storniert", "Herr <PERSON> hat die Bestellung storniert"),
        ("la présidente Park Geun-hye a répondu", "la présidente <PERSON> a répondu"),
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
        "URGENT: SERVER DOWN, PLEASE CALL BACK ASAP",
        "    elif len(nums) > max_len: return sqrt(x)",
        '{"tool": "websearch", "unit": "celsius", "order": "asc", "kategorie": "Rechnung"}',
        "Die Nebenkostenabrechnung für die Wohnung enthält einen Rechenfehler.",
        "dobrý den, chtěl bych zrušit svou objednávku",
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


# None of these sentences is in the training data.
CHAT = {
    "English": "could you move the call with {} to next week",
    "German": "kannst du den termin mit {} auf nächste woche verschieben",
    "French": "peux-tu déplacer la réunion avec {} à la semaine prochaine",
    "Spanish": "puedes cambiar la reunión con {} a la semana que viene",
    "Italian": "puoi spostare la riunione con {} alla prossima settimana",
    "Portuguese": "você pode mudar a reunião com {} para a próxima semana",
    "Dutch": "kun je het gesprek met {} naar volgende week verplaatsen",
    "Danish": "kan du flytte mødet med {} til næste uge",
    "Polish": "czy jutro {} może przełożyć spotkanie na przyszły tydzień",
}
GIVEN = ["Priyanka", "Tomasz", "Deshawn", "Chiara", "Mehmet", "Sanne", "João", "Ingrid", "Kwame", "Élodie"]
FAMILY = ["Raghunathan", "Brandstetter", "Okonkwo", "Iturriaga", "van der Meulen", "Lindqvist", "Nguyen"]


@pytest.mark.parametrize("casing", [str, str.lower, str.upper])
@pytest.mark.parametrize("language", CHAT)
def test_a_name_in_chat_goes_and_the_sentence_stays(masker, language, casing):
    chance = random.Random(0)
    names = [f"{chance.choice(GIVEN)} {chance.choice(FAMILY)}" for _ in range(40)]
    masked = [masker.mask(casing(CHAT[language].format(name))).text for name in names]
    assert masked.count(casing(CHAT[language]).format("<PERSON>")) >= 36


def test_each_message_is_read_in_its_own_language_and_casing(masker):
    messages = [
        "You are a helpful assistant. Answer briefly, and never share the details of another customer.",
        "Hallo, hier ist {}. Meine Waschmaschine zeigt seit Dienstag eine Fehlermeldung.",
        "hi its {} here, any news",
    ]
    text = json.dumps([{"content": message.format("Lena Brandstetter")} for message in messages])
    masked = masker.mask(text.replace("its Lena Brandstetter", "its okonkwo")).text
    assert json.loads(masked) == [{"content": message.format("<PERSON>")} for message in messages]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Please send the contract to Le Thi Hoa today.", "Thi Hoa"),
        ("Thi Mai called about her order", "Mai"),
        ("Meeting with Van Der Meer tomorrow", "Meer"),
    ],
)
def test_a_name_does_not_change_the_language_of_its_sentence(masker, text, name):
    assert name not in masker.mask(text).text

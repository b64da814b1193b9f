import json
import random
import string

import phonenumbers
import pytest
from presidio_analyzer import predefined_recognizers

PASSWORDS = [
    "Mein Passwort ist {}",
    "das Kundenkennwort für das Portal lautet {}",
    "mon mot de passe est {}",
    "Mot de passe : {}",
    "mi contraseña es {}",
    "mi contrasena del banco es {}",
    "la mia password è {}",
    "minha senha é {}",
    "mijn wachtwoord is {}",
    "moje hasło to {}",
    "mitt lösenord är {}",
    "min adgangskode er {}",
    "passordet er {}",
    "salasanani on {}",
    "мой пароль {}",
    "我的密码是{}，谢谢",
]
BIRTHS = [
    "Geboren am {}.",
    "Ich bin am {} in Köln geboren.",
    "je suis née le {}",
    "ma date de naissance est le {}",
    "nací el {}",
    "sono nato il {}",
    "nasci em {}",
    "ik ben op {} geboren",
    "urodziłam się {}",
    "jag är född {}",
    "jeg er født den {}",
    "olen syntynyt {}",
    "my son was born on {}",
    "我的生日是{}。",
]
DATES = ["12.03.1984", "1984-03-12", "3/12/84", "12. März 1984", "1er août 1984", "12 de marzo de 1984"]
IDS = [
    "Meine Ausweisnummer ist {}",
    "Steuer-ID: {}",
    "mon numéro de passeport est {}",
    "Mi DNI es {}",
    "mi dni es {}",
    "il numero del passaporto è {}",
    "meu cpf é {}",
    "mijn BSN is {}",
    "mój PESEL to {}",
    "mitt personnummer är {}",
    "mit CPR-nummer er {}",
    "fødselsnummeret mitt er {}",
    "henkilötunnukseni on {}",
    "我的护照号码是{}请查询",
]
KEYS = {
    "CREDENTIAL": "Passwort adminKennwort mot_de_passe contraseña contrasena senha wachtwoord hasło lösenord 密码",
    "DATE_OF_BIRTH": "Geburtsdatum dateDeNaissance fecha_nacimiento data_di_nascita geboortedatum fødselsdato",
    "NATIONAL_ID": "ausweis_nummer numéro_passeport dni codiceFiscale cpf bsn PESEL personnummer henkilötunnus",
    "PERSON": "Nachname prénom apellidos cognome sobrenome achternaam nazwisko efternavn",
}
PADDING = "and so it goes; " * 40


def digits(chance, count):
    return "".join(chance.choices(string.digits, k=count))


def assert_masked(masker, template, value, entity):
    for padding in ("", PADDING):
        text = f"{padding}{template}; {padding}"
        assert masker.mask_patterns(text.format(value)).text == text.format(f"<{entity}>")


@pytest.mark.parametrize("template", PASSWORDS)
def test_password_after_its_cue(masker, template):
    chance = random.Random(template)
    for word in ("Sommer", "chat_noir", "xq"):
        assert_masked(masker, template, word + digits(chance, 4) + chance.choice(["", "!"]), "CREDENTIAL")


@pytest.mark.parametrize("template", BIRTHS)
def test_date_beside_a_word_for_birth(masker, template):
    for date in DATES:
        assert_masked(masker, template, date, "DATE_OF_BIRTH")


@pytest.mark.parametrize("template", IDS)
def test_id_after_its_documents_name(masker, template):
    chance = random.Random(template)
    for value in (digits(chance, 9), f"X{digits(chance, 7)}", f"{digits(chance, 8)}k"):
        assert_masked(masker, template, value, "NATIONAL_ID")


@pytest.mark.parametrize(
    ("entity", "key"), [(name, key) for name, keys in KEYS.items() for key in keys.split()]
)
def test_key_in_another_language(masker, entity, key):
    assert masker.key_entity(key, "1234") == entity
    for ensure_ascii in (True, False):
        for rest in ("", PADDING):
            text = json.dumps({"note": rest, key: "a 17"}, ensure_ascii=ensure_ascii)
            assert json.loads(masker.mask_patterns(text).text) == {"note": rest, key: f"<{entity}>"}


@pytest.mark.parametrize("template", ["请用{}谢谢", "backup_{}_final.pdf"])
@pytest.mark.parametrize(
    ("value", "entity"),
    [
        ("+8613812345678", "PHONE_NUMBER"),
        ("415-555-2671", "PHONE_NUMBER"),
        ("4012888888881881", "CREDIT_CARD"),
        ("4012 8888 8888 1881", "CREDIT_CARD"),
        ("DE89370400440532013000", "IBAN_CODE"),
        ("078-05-1120", "US_SSN"),
        ("178 05 1120", "US_SSN"),
        ("12345678Z", "NATIONAL_ID"),
        ("11010519491231002X", "NATIONAL_ID"),
    ],
)
def test_number_beside_chinese_or_an_underscore(masker, template, value, entity):
    assert_masked(masker, template, value, entity)


@pytest.mark.parametrize(
    ("template", "value", "entity"),
    [
        ("我的手机号是{}。", "13812345678", "PHONE_NUMBER"),
        ("请联系{}", "13812345678", "PHONE_NUMBER"),
        ("phone_{}_old", "4155552671", "PHONE_NUMBER"),
        ("{}_phone", "4155552671", "PHONE_NUMBER"),
        ("scan_passport_{}_front", "X1234567", "NATIONAL_ID"),
        ("user_ssn_{}", "078051120", "US_SSN"),
        ("Kontonummer: {}", "532013000", "BANK_ACCOUNT"),
        ("mit telefonnummer er {}", "20123456", "PHONE_NUMBER"),
        ("unter {}", "0151/23456789", "PHONE_NUMBER"),
        ("{}", "1 84 03 75 123 456 90", "NATIONAL_ID"),
        ("{}", "120384-1234", "NATIONAL_ID"),
        ("{}", "rssmra85t10a562s", "NATIONAL_ID"),
    ],
)
def test_number_that_its_cue_or_layout_gives_away(masker, template, value, entity):
    assert_masked(masker, template, value, entity)


@pytest.mark.parametrize(
    "region", ["BE", "BR", "CH", "CN", "DE", "ES", "FR", "GB", "IT", "NL", "PL", "PT", "SE"]
)
def test_mobile_number_as_its_country_writes_it(masker, region):
    number = phonenumbers.example_number_for_type(region, phonenumbers.PhoneNumberType.MOBILE)
    written = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.NATIONAL)
    assert_masked(masker, "try {}", written, "PHONE_NUMBER")


@pytest.mark.parametrize(
    ("recognizer", "stem", "checks"),
    [
        ("EsNifRecognizer", "{}", string.ascii_uppercase),
        ("EsNieRecognizer", "Y{:.7}", string.ascii_uppercase),
        ("FiPersonalIdentityCodeRecognizer", "1310{0:.2}A3{0:.2}", string.digits + string.ascii_uppercase),
        ("SePersonnummerRecognizer", "19{0:.2}0915-{0:.3}", string.digits),
    ],
)
def test_check_digits_agree_with_presidio(masker, recognizer, stem, checks):
    presidio, chance = getattr(predefined_recognizers, recognizer)(), random.Random(0)
    for _ in range(10):
        codes = [stem.format(number) + check for number in [digits(chance, 8)] for check in checks]
        valid = [code for code in codes if presidio.validate_result(code)]
        assert len(valid) == 1
        assert [code for code in codes if "NATIONAL_ID" in masker.mask_patterns(code).entities] == valid


@pytest.mark.parametrize(
    "text",
    [
        "Ich habe mein Passwort vergessen!",
        "Das Passwort ist falsch.",
        "le mot de passe est trop court",
        "Die Lieferung kommt am 12.03.2026.",
        "Der Reisepass läuft 2031 ab.",
        "订单号是13812345678",
        "run_1767225600123_retry_2",
        "shape 128 256 512",
        '{"nombre": "buscar", "clave": "color", "dias": 30}',
    ],
)
def test_cue_with_no_value_masks_nothing(masker, text):
    assert masker.mask_patterns(text).text == text


@pytest.mark.parametrize(
    "value", ["Fußball99", "Blåbær2024", "Łukasz2024", "Пароль2024", "Sommer2024€", "kiwi2024k"]
)
@pytest.mark.parametrize(
    "template",
    [
        "my password is {}",
        "mon mot de passe est « {} »",
        "ich habe mein passwort auf {} geändert",
        "la contraseña de mi cuenta de correo es {}",
        '{{"senha_atual": "{}"}}',
        '{{"password_confirmation": "{}"}}',
    ],
)
def test_password_with_any_letters_in_longer_phrases(masker, template, value):
    assert masker.mask(template.format(value)).text == template.format("<CREDENTIAL>")


@pytest.mark.parametrize(
    "text",
    [
        '{"email": "string", "password": "str", "last_name": "Optional[str]"}',
        "def login(password: SecretStr): pass",
        "kubectl rollout restart deploy/api",
    ],
)
def test_code_stays(masker, text):
    assert masker.mask(text).text == text

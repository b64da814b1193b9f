"""What a key says about its value: `lastName` holds a name, whatever the name looks like."""

import re
from functools import lru_cache

from collector_svc.pii import findings as entity
from collector_svc.pii.wordlists import words

# A key counts by how it ends, with separators and case removed: `user.lastName` ends in `lastname`.
_ENDINGS = {
    entity.CREDENTIAL: """
        password passwd passphrase passcode pwd secret apikey accesskey secretkey privatekey signingkey
        encryptionkey sessionkey licensekey masterkey accountkey subscriptionkey authkey accesskeyid token
        authorization credential cookie jwt otp pincode passwordhash securityanswer accesstoken authtoken
        refreshtoken apitoken clientsecret пароль""",
    entity.PERSON: """
        firstname lastname fullname middlename givenname familyname surname forename maidenname nickname
        fname lname legalname personname customername patientname employeename contactname
        guestname passengername recipientname sendername ownername holdername studentname candidatename
        cardholder accountholder nameoncard фамилия отчество фио""",
    entity.EMAIL_ADDRESS: "email emailaddress",
    entity.PHONE_NUMBER: "phone telephone mobile cellphone tel fax msisdn phonenumber телефон",
    entity.CREDIT_CARD: "creditcard debitcard cardnumber cardno ccnumber ccnum cvv cvc cardsecuritycode",
    entity.IBAN_CODE: "iban",
    entity.BANK_ACCOUNT: "bankaccount accountnumber routingnumber sortcode",
    entity.US_SSN: "ssn socialsecurity",
    entity.NATIONAL_ID: """
        passport nationalid taxid taxpayerid nationalinsurance nino driverlicense driverslicense
        driverslicence drivinglicence aadhaar паспорт снилс инн""",
    entity.STREET_ADDRESS: """
        street streetaddress streetname homeaddress billingaddress shippingaddress mailingaddress
        postaladdress deliveryaddress customeraddress useraddress addressline postcode postalcode zipcode""",
    entity.DATE_OF_BIRTH: "dob dateofbirth birthdate birthday",
}
_ENTITY_BY_ENDING = {ending: name for name, endings in _ENDINGS.items() for ending in endings.split()}
# As the end of a longer key these mean something else: `server.address`, `first_pass`.
_WHOLE_KEYS = {"address": entity.STREET_ADDRESS, "pin": entity.CREDENTIAL}
_FILLER = words("number num no value values")
_ASKS_ABOUT = words("is has have use uses require requires include show hide num count total send verify")
_OF_A_MODEL = words("""
    first last next per each eos bos pad unk sep cls mask stop start end max min input output prompt
    completion page pagination continuation cancellation progress new top special usage total cached
""")
_OF_CODE = words("agent tool function model class method module repo repository service")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+")
_NO_VALUE = words("null none nil true false undefined unknown n/a redacted")
_PLACEHOLDER = re.compile(r"<[A-Z_]+>|\[[A-Z_]+\]|\$?\{\{? ?[A-Za-z_.]+ ?\}\}?|\$[A-Z_]+|[\W_]*")
_NUMERIC = {
    entity.PHONE_NUMBER,
    entity.CREDIT_CARD,
    entity.IBAN_CODE,
    entity.BANK_ACCOUNT,
    entity.US_SSN,
    entity.NATIONAL_ID,
    entity.DATE_OF_BIRTH,
}
_DIGIT = re.compile(r"\d")

KEY_ENDINGS = (*_ENTITY_BY_ENDING, *_WHOLE_KEYS)


@lru_cache(maxsize=4096)
def entity_of(key: str) -> str | None:
    parts = [word.lower() for word in _WORD.findall(key)]
    last_segment = _WORD.findall(key.rpartition(".")[2])
    if len(last_segment) > 1 and last_segment[0].lower() in _ASKS_ABOUT:
        return None
    if (found := _by_ending(parts)) or not parts:
        return found
    return _by_ending(parts[:-1]) if parts[-1].removesuffix("s") in _FILLER else None


def _by_ending(parts: list[str]) -> str | None:
    if len(parts) == 1 and parts[0] in _WHOLE_KEYS:
        return _WHOLE_KEYS[parts[0]]
    for start in range(max(0, len(parts) - 4), len(parts)):
        ending = "".join(parts[start:])
        found = _ENTITY_BY_ENDING.get(ending)
        if not found and ending != "tokens":
            found = _ENTITY_BY_ENDING.get(ending.removesuffix("s"))
        if found:
            owner = parts[start - 1] if start else ""
            if ending == "token" and owner in _OF_A_MODEL:
                return None
            return None if found == entity.PERSON and owner in _OF_CODE else found
    # Environment variables run words together: PGPASSWORD.
    return entity.CREDENTIAL if parts and parts[-1].endswith(("password", "passwd", "apikey")) else None


def could_be(entity_type: str, value: str) -> bool:
    """False for what stands in for a value: nothing, `null`, `***`, `{password}`, a phone with no digit."""
    if len(value) < 64 and (value.lower() in _NO_VALUE or _PLACEHOLDER.fullmatch(value)):
        return False
    return entity_type not in _NUMERIC or bool(_DIGIT.search(value))

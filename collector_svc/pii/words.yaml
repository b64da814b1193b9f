# The words that the detectors go by.

# A key counts by how it ends, with separators, accents and case removed: `user.lastName` ends in `lastname`.
key_endings:
  CREDENTIAL: [password, passwd, passphrase, passcode, pwd, secret, apikey, accesskey, secretkey, privatekey,
    signingkey, encryptionkey, sessionkey, licensekey, masterkey, accountkey, subscriptionkey, authkey, accesskeyid,
    token, authorization, credential, cookie, jwt, otp, pincode, passwordhash, securityanswer, accesstoken,
    authtoken, refreshtoken, apitoken, clientsecret, пароль, passwort, kennwort, motdepasse, mdp, contraseña,
    contrasenia, clavedeacceso, senha, palavrapasse, wachtwoord, hasło, lösenord, passord, adgangskode, kodeord,
    salasana, lykilorð, 密码]
  PERSON: [firstname, lastname, fullname, middlename, givenname, familyname, surname, forename, maidenname,
    nickname, fname, lname, legalname, personname, customername, patientname, employeename, contactname, guestname,
    passengername, recipientname, sendername, ownername, holdername, studentname, candidatename, cardholder,
    accountholder, nameoncard, фамилия, отчество, фио, vorname, nachname, familienname, geburtsname, kundenname,
    prénom, nomdefamille, nomcomplet, apellido, nombrecompleto, cognome, nomecompleto, sobrenome, apelido, voornaam,
    achternaam, imię, nazwisko, fornavn, efternavn, etternavn, förnamn, efternamn, etunimi, sukunimi, 姓名]
  EMAIL_ADDRESS: [email, emailaddress]
  PHONE_NUMBER: [phone, telephone, mobile, cellphone, tel, fax, msisdn, phonenumber, телефон, telefon, telefonnummer,
    handynummer, rufnummer, teléfono, móvil, celular, cellulare, telefone, telemóvel, telefoon, telefoonnummer,
    telefonu, mobilnummer, puhelin, puhelinnumero, 电话, 手机, 手机号]
  CREDIT_CARD: [creditcard, debitcard, cardnumber, cardno, ccnumber, ccnum, cvv, cvc, cardsecuritycode, kreditkarte,
    kartennummer, kreditkartennummer, cartebancaire, numérodecarte, númerodetarjeta, numerocarta, númerodocartão,
    kaartnummer, numerkarty, kortnummer, 卡号]
  IBAN_CODE: [iban]
  BANK_ACCOUNT: [bankaccount, accountnumber, routingnumber, sortcode, kontonummer, numérodecompte, númerodecuenta,
    numeroconto, númerodaconta, rekeningnummer, numerkonta, tilinumero]
  US_SSN: [ssn, socialsecurity]
  NATIONAL_ID: [passport, nationalid, taxid, taxpayerid, nationalinsurance, nino, driverlicense, driverslicense,
    driverslicence, drivinglicence, aadhaar, паспорт, снилс, инн, ausweisnummer, personalausweis,
    personalausweisnummer, reisepass, reisepassnummer, passnummer, steuerid, steuernummer, steueridentifikationsnummer,
    sozialversicherungsnummer, führerschein, fuehrerschein, passeport, sécuritésociale, numérofiscal, carteidentité,
    dni, nie, nif, pasaporte, seguridadsocial, codicefiscale, passaporto, cartaidentità, cpf, passaporte, bsn,
    burgerservicenummer, paspoort, paspoortnummer, rijksregisternummer, pesel, paszport, paszportu, numerdowodu,
    personnummer, cpr, cprnummer, pasnummer, fødselsnummer, henkilötunnus, hetu, kennitala, 身份证, 身份证号]
  STREET_ADDRESS: [street, streetaddress, streetname, homeaddress, billingaddress, shippingaddress, mailingaddress,
    postaladdress, deliveryaddress, customeraddress, useraddress, addressline, postcode, postalcode, zipcode]
  DATE_OF_BIRTH: [dob, dateofbirth, birthdate, birthday, geburtsdatum, geburtstag, datedenaissance, datenaissance,
    fechadenacimiento, fechanacimiento, datadinascita, datanascita, datadenascimento, datanascimento, geboortedatum,
    dataurodzenia, födelsedatum, fødselsdato, syntymäaika, 出生日期, 生日]

# These count even with other letters run into them: PGPASSWORD, Kundenpasswort.
glued_credentials: [password, passwd, apikey, passwort, kennwort, wachtwoord, losenord, passord, adgangskode, salasana]

# These may follow such an ending: `phone_no`, `password_new`.
key_fillers: ["no", nr, num, number, numero, nummer, value, values, new, old, current, confirm, confirmation,
  neu, alt, actuel, nouveau, actual, nueva, nuova, atual, nova, nieuw, cliente]

# A key that starts with one of these is about the value, and does not hold it: `has_password`.
key_questions: [count, has, have, hide, include, is, num, require, requires, send, show, total, use, uses, verify]

# `stop_token` is no credential.
before_a_models_token: [bos, cached, cancellation, cls, completion, continuation, each, end, eos, first, input,
  last, mask, max, min, new, next, output, pad, page, pagination, per, progress, prompt, sep, special, start, stop,
  top, total, unk, usage]

# `function.full_name` names no person.
before_a_name_in_code: [agent, class, function, method, model, module, repo, repository, service, tool]

# What stands in for a value.
no_value: ["false", n/a, nil, "none", "null", redacted, "true", undefined, unknown]

# Under a key that names one of these, a value with no digit is something else.
entities_with_digits: [PHONE_NUMBER, CREDIT_CARD, IBAN_CODE, BANK_ACCOUNT, US_SSN, NATIONAL_ID, DATE_OF_BIRTH]

# In code, these follow `password:` without being one.
type_names: [any, bool, bytes, int, optional, required, secretstr, str, string, text, varchar]

# The words that say what a value is, as regular expressions, longest first. Write a space as \s. Where people
# also type a word without its accent, both letters are given.
cues:
  password: >-
    password passphrase passcode api\skey secret\skey access\stoken \bpin(?:[\s-]?[ck]ode?)?\b passwort kennwort
    geheimzahl mot\sde\spasse \bmdp code\ssecret contrase(?:ñ|ni?)a \bclave(?:\sde\sacceso)? parola\sd.ordine \bsenha
    palavra[\s-]passe wachtwoord \bhas(?:ł|l)o l(?:ö|o)senord(?:et)? passord(?:et)? adgangskoden? kodeord(?:et)?
    salasana(?:ni)? lykilorð(?:ið)? пароль 密码 密碼
  birth: >-
    date\sof\sbirth dob birth\s?da(?:te|y) born geboren geb\. geburts(?:datum|tag) naissance née? nee nacimiento
    nac(?:í|i|ió|ido|ida) cumplea(?:ñ|n)os nascita nat[oa]\s(?:il|a) compleanno nascimento nasc(?:i|eu|ido|ida)
    anivers(?:á|a)rio geboortedatum verjaardag urodzenia urodzon[ay] urodzi(?:ł|l)(?:[ae]m|a)? f(?:ö|o)dd
    f(?:ö|o)delseda(?:tum|g) f(?:ø|o)dt f(?:ø|o)dselsda(?:to|g) syntynyt syntym(?:ä|a)aika(?:ni)? synnyin рождения
    родил(?:ся|ась) 出生日期 出生 生日
  born_after: geboren syntynyt 出生
  document: >-
    passport driver'?s?\slicen[cs]e driving\slicen[cs]e national\s(?:id|insurance|identity) identity\scard id\scard
    tax\s(?:id|file) taxpayer social\sinsurance nhs medicare aadhaar (?-i:ITIN|TIN|SIN|NINO|NIE|NIR|NIP|RG) nric curp
    (?:personal)?ausweis reisepass passnummer steuer-?id(?:entifikations)? steuernummer f(?:ü|ue?)hrerschein
    (?:sozial|renten|kranken)versicherungs versichertennummer ahv passeport s(?:é|e)curit(?:é|e)\ssociale
    s(?:é|e)cu\b (?:carte|pi(?:è|e)ce)\sd.identit(?:é|e) num(?:é|e)ro\sfiscal permis\sde\sconduire dni nif mi\snie
    pasaporte seguridad\ssocial c(?:é|e)dula mi\sdocumento documento\sde\sidentidade? codice\sfiscale passaporto
    carta\sd.identit(?:à|a) patente tessera\ssanitaria cpf passaporte contribuinte cart(?:ã|a)o\sde\scidad(?:ã|a)o
    bsn burgerservice paspoort rijbewijs rijksregister identiteitskaart pesel paszportu?
    dow(?:ó|o)du?(?:\sosobist(?:y|ego))? personnummer(?:et)? personnr cpr pasnummer f(?:ø|o)dselsnummer(?:et)?
    henkil(?:ö|o)tunnu(?:s|kseni) hetu kennitala паспорт[аеу]? снилс инн 身份证 身份證 护照
  account: >-
    (?:account|acct|routing)\s(?:number|no\.?|#) bank\saccount sort\scode kontonummer konto-?nr\.?
    num(?:é|e)ro\sde\scompte n(?:ú|u)mero\sde\scuenta numero\sdi\sconto n(?:ú|u)mero\sda\sconta rekeningnummer
    numer\skonta tilinumero(?:ni)? 银行账号
  card: >-
    card \bcc\b visa amex maestro credit debit \bpan\b карт tarjeta kart[aey] cart[ae] cartão kaart \bkort 卡
  phone: >-
    (?:tele|cell|smart)?phones? tel tlf mobile? mob cell fax whatsapp sms hotline landline t[eé]l[eé]phone tél portable
    tel[eé]fon[eou]? (?:telefoo?n|handy|mobil|ruf)(?:nummer|nr) handy telefoon mobiel celular cellulare m[oó]vil
    telem[oó]vel komórk[ai] puhelin\w* тел телефон\w* моб\w* 电话 電話 手机 手機
  calling: >-
    call(?:s|ed|ing|back)? dial\w* ring text(?:ed|s)? contact\w* reach(?:ed|able)? messages?\sto answer\w*\sat
    (?:my|his|her|their|your|new)\s(?:\w+\s)?number \w*звон\w* (?:an)?ruf\w* erreich\w* appel\w* joindre ll[aá]m\w*
    chiam\w* lig(?:ue|ar) bel zadzwoń (?:meine|mijn|mitt?|mon|mi|mio|meu|mój)\sn[uú]m+[eé]ro?
  # Between a cue and its value.
  number: >-
    number nummer(?:et)? num(?:é|e)ro número numer no nr n[º°] id card s min mitt? mit серия номер 号码 号
  is: >-
    is was to now a auf en naar ist lautet war jetzt est c.est était es era è e'? é jest är er var on это 是 为
  for: for of für fürs zum vom pour du de del della para per da do voor van dla til till för
  # The first words of a key of several.
  opening_a_key: >-
    first last full given family middle api secret card zip (?:mot|date|nom|fecha|data)\sd[ei] data codice

# A user with one of these ids does not get the word masked in the rest of the run.
nobody_in_particular: [admin, administrator, agent, anon, anonymous, application, assistant, backend, client,
  customer, default, demo, developer, empty, example, "false", function, guest, human, internal, local, localhost,
  main, model, "none", "null", operator, owner, production, public, redacted, root, server, service, session, staff,
  staging, support, system, test, tester, tool, "true", undefined, unknown, unset, user, worker]

# Before a name, and inside one.
titles: [Dhr, Dott, Dr, Dra, Frau, Herr, Herrn, Madame, Meneer, Mevr, Mevrouw, Miss, Mlle, Mme, Monsieur, Mr, Mrs, Ms,
  Mx, Prof, Senhor, Senhora, Señor, Señora, Signor, Signora, Sra, Pana, Pani, Panu, MRS, dhr, dr, frau, herr, herrn,
  mevr, mme, mr, mrs, pana, pani, panu, sra]
particles: [al, bin, bint, da, das, de, del, della, den, der, di, do, dos, du, el, ibn, la, le, ten, ter, van, von,
  zu]

# Phrases that a name follows, as regular expressions, under the word that sets off the search for them.
introductions:
  name: ["(?:my|his|her|whose|first|last|full|maiden) name(?: is| was|['’]s)", "(?:mein|sein|ihr) name ist"]
  heiße: [ich heiße]
  heisse: [ich heisse]
  appelle: ["je m['’ ]appelle"]
  nom: [mon nom est]
  llamo: [me llamo]
  nombre: [mi nombre es]
  chiamo: [mi chiamo]
  chamo: [me chamo, chamo-me]
  nome: ["(?:meu|mio) nome [éèe]"]
  heet: [ik heet]
  naam: [mijn naam is]
  nazywam: ["nazywam si[ęe]"]
  imię: [mam na imię]
  hedder: [jeg hedder]
  heter: ["j[ae]g heter"]
  navn: ["mitt? navn er"]
  namn: [mitt namn är]
  nimeni: [nimeni on]

# Each is a name in some language, but beside an English name it is far more likely to be itself.
function_words: [an, and, are, as, ask, at, be, but, by, can, dear, did, do, for, from, had, has, he, hello, her,
  hey, hi, his, how, if, in, is, it, me, my, "no", not, of, oh, "on", or, our, see, she, so, tell, than, that, the,
  then, this, to, us, was, we, who, why, with, you]
calendar: [apr, aug, dec, feb, fri, jan, jul, jun, mar, mon, nov, oct, sat, sep, sept, sun, thu, thur, thurs, tue,
  tues, wed]

# What follows a subject, and seldom a command: "Mark is", but "Mark as read" and "Max retries".
after_a_subject: [and, asks, bought, can, could, did, does, from, gave, got, had, has, here, is, left, likes, lives,
  made, needs, paid, said, says, sent, should, thinks, told, took, wants, was, went, who, will, works, would, wrote]

# The tagger learnt from tweets and Wikipedia, where these are rare or are people. In traces they are
# software, and count as a name only after a title or beside another name.
software: [adagrad, agno, aider, airbyte, alexa, algolia, alpaca, ansible, anthropic, anyscale, argo, arize, astro,
  autogen, avro, axios, azure, bard, bedrock, bert, boto, braintrust, cerebras, chroma, claude, cloudflare,
  codestral, codex, cohere, composio, copilot, cortana, crewai, dagster, dall, databricks, datadog, davinci,
  deepgram, deepseek, deno, devstral, django, docker, docling, dolly, dspy, dynatrace, elasticsearch, exa, faiss,
  falcon, fargate, fastapi, figma, firecrawl, gemini, gemma, genkit, golang, gradio, gradle, grafana, grok, groq,
  gunicorn, hadoop, haiku, haskell, haystack, helicone, heroku, httpx, hubspot, imagen, istio, jaeger, jamba, java,
  jenkins, jinja, jira, jupyter, kafka, keras, kibana, kimi, kotlin, kubectl, kubelet, kubernetes, kustomize,
  langchain, langflow, langfuse,
  langgraph, langsmith, laravel, letta, linux, litellm, llama, logfire, loki, luhn, magistral, mastra, matplotlib,
  maven, milvus, ministral, mistral, mixtral, mongo, mozilla, nemotron, neo, netlify, nginx, nomic, nova, numpy,
  okta, ollama, openai, opik, opus, otel, pandas, perl, pgvector, phi, phoenix, pinecone, pixtral, podman, portkey,
  postgres, presidio, prisma, prometheus, pydantic, pytest, pytorch, qdrant, qwen, ragas, redis, replit, scala,
  scipy, serper, shopify, siri, smolagents, sonnet, sora, splunk, streamlit, supabase, tavily, tensorflow,
  terraform, titan, tomcat, traceloop, trello, twilio, ubuntu, uvicorn, vercel, vertex, vespa, vicuna, vite, voyage,
  watsonx, weaviate, webpack, whisper, zapier, zendesk, zephyr, zipkin, zod]

# The words that mark a street address, as regular expressions in order of preference. Write a space as \s.
streets:
  # After the name, and unmistakable even in lower case.
  sure_type: >-
    street avenue road boulevard blvd ave lane terrace crescent parkway pkwy highway hwy st rd
  # After the name, and a street only when capitalised.
  type: >-
    alley arcade bend broadway brook bypass causeway chase chowk cir circle circuit close corner court courtyard
    cove creek crest crossing ct dale dr drive esplanade estate expressway field freeway garden gateway glen green
    grove harbor harbour haven heights hill hollow isle junction knoll lake landing ln loop manor marg meadow mews
    mount nagar orchard oval parade park passage pike pines pl place plain plaza prairie promenade quay ranch ridge
    rise row shore spring spur sq square str summit trace trail turnpike vale valley view village vista walk way
    wharf wood wynd
  leading_type: >-
    rue avenue boulevard bd chemin allée impasse quai place via viale corso piazza piazzale vicolo strada largo
    borgo contrada calle callejón carrer carrera camino paseo pasaje plaza ronda rambla glorieta avenida avda av rua
    travessa praça alameda estrada rodovia ul ulica aleja plac jalan
  glued_type: >-
    stra(?:ss|ß)e str\. weg platz gasse allee damm ufer straat laan gracht plein kade steeg singel dreef gatan vägen
    gränd vej gade stræde veien vegen gata gate vei katu tie kuja polku braut vegur stræti
  trailing_type: >-
    Stra(?:ss|ß)e Str\. Weg Platz Allee Gasse Ring utca út útja u\. tér krt\. rkp\. Sokak Caddesi
  russian_type: >-
    ул улиц[аеуы] пр пр-т просп проспекте? пер переул(?:ок|ке) бул бульваре? ш шоссе наб набережн(?:ая|ой)
  unit_word: >-
    apt apartment suite ste flat unit floor fl room building bldg box level piso puerta piano
  introduction: >-
    address(?:\sis|\sto|\swith)? (?:live[sd]?|living|located|resides?|residing)\s(?:at|on)
    (?:ship|shipped|deliver|delivered|mail|send\sit)\s(?:it\s)?to

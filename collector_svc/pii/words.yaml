# The words that the detectors go by.

# A key counts by how it ends, with separators and case removed: `user.lastName` ends in `lastname`.
key_endings:
  CREDENTIAL: [password, passwd, passphrase, passcode, pwd, secret, apikey, accesskey, secretkey, privatekey,
    signingkey, encryptionkey, sessionkey, licensekey, masterkey, accountkey, subscriptionkey, authkey, accesskeyid,
    token, authorization, credential, cookie, jwt, otp, pincode, passwordhash, securityanswer, accesstoken,
    authtoken, refreshtoken, apitoken, clientsecret, пароль]
  PERSON: [firstname, lastname, fullname, middlename, givenname, familyname, surname, forename, maidenname,
    nickname, fname, lname, legalname, personname, customername, patientname, employeename, contactname, guestname,
    passengername, recipientname, sendername, ownername, holdername, studentname, candidatename, cardholder,
    accountholder, nameoncard, фамилия, отчество, фио]
  EMAIL_ADDRESS: [email, emailaddress]
  PHONE_NUMBER: [phone, telephone, mobile, cellphone, tel, fax, msisdn, phonenumber, телефон]
  CREDIT_CARD: [creditcard, debitcard, cardnumber, cardno, ccnumber, ccnum, cvv, cvc, cardsecuritycode]
  IBAN_CODE: [iban]
  BANK_ACCOUNT: [bankaccount, accountnumber, routingnumber, sortcode]
  US_SSN: [ssn, socialsecurity]
  NATIONAL_ID: [passport, nationalid, taxid, taxpayerid, nationalinsurance, nino, driverlicense, driverslicense,
    driverslicence, drivinglicence, aadhaar, паспорт, снилс, инн]
  STREET_ADDRESS: [street, streetaddress, streetname, homeaddress, billingaddress, shippingaddress, mailingaddress,
    postaladdress, deliveryaddress, customeraddress, useraddress, addressline, postcode, postalcode, zipcode]
  DATE_OF_BIRTH: [dob, dateofbirth, birthdate, birthday]

# These may follow such an ending: `phone_no`.
key_fillers: ["no", num, number, value, values]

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

# A user with one of these ids does not get the word masked in the rest of the run.
nobody_in_particular: [admin, administrator, agent, anon, anonymous, application, assistant, backend, client,
  customer, default, demo, developer, empty, example, "false", function, guest, human, internal, local, localhost,
  main, model, "none", "null", operator, owner, production, public, redacted, root, server, service, session, staff,
  staging, support, system, test, tester, tool, "true", undefined, unknown, unset, user, worker]

# Before a name, and inside one.
titles: [Dr, Frau, Herr, Miss, Mlle, Mme, Mr, Mrs, Ms, Mx, Prof, Señor, Señora, Sra, mr, mrs]
particles: [al, bin, bint, da, das, de, del, della, den, der, di, do, dos, du, el, ibn, la, le, ten, ter, van, von,
  zu]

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
  jenkins, jinja, jira, jupyter, kafka, keras, kibana, kimi, kotlin, kubernetes, langchain, langflow, langfuse,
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

"""The right value for each kind of text, through the pipeline and its default policy."""

# ruff: noqa: E501
import random

import pytest

from tests.support.offline import processed
from tests.support.spans import span


def left(key, text):
    """With `…` for `<REDACTED>`."""
    sent = span({key: text})
    return processed(sent).of(sent)[key].replace("<REDACTED>", "…")


def pairs(table):
    """Each line is a text that stays, or a text and what it becomes."""
    rows = (line.replace("\\n", "\n").split("  =>  ") for line in table.strip().splitlines())
    return [(row[0], row[-1]) for row in rows]


OUTLINES = r"""
AttributeError: 'NoneType' object has no attribute 'choices'
TypeError: Cannot read properties of undefined (reading 'content')
TypeError: run() missing 1 required positional argument: 'query'
JSONDecodeError: Expecting value: line 1 column 1 (char 0)
The model `gpt-5-turbo` does not exist or you do not have access to it.
Invalid 'messages[1].content': string too long. Expected a string with maximum length 1048576.
An error occurred (ThrottlingException) when calling the InvokeModel operation (reached max retries: 4)
connect ECONNREFUSED 127.0.0.1:5432
Max retries exceeded (Caused by NewConnectionError('Failed to connect: [Errno 111] Connection refused'))
Recursion limit of 25 reached after 30.0s
Server error '503 Service Unavailable' for url 'https://api.openai.com/v1/chat/completions'
invalid literal for int(): 'positive'  =>  invalid literal for int(): …
Failing row contains (1, positive, null).  =>  Failing row contains (…, null).
Key (status)=(positive) already exists.  =>  Key (status)=… already exists.
User 48213977 not found  =>  User … not found
Invalid code 4821 for user Mark Page  =>  Invalid code … for user …
Mark is not allowed  =>  … is not allowed
password: admin, age=41 result=positive  =>  password: <CREDENTIAL>, age=… result=…
cannot parse "the first line\nand the second: positive  =>  cannot parse …
Could not classify: I lost it. The test was positive.  =>  Could not classify: ….
Could not route the landlord evicts tenants, the test was positive  =>  Could not route …
no such file: /home/zorblax/files/biopsy.pdf  =>  no such file: /home/…/…/…
GET https://zorblax-clinic.example/files?q=x failed  =>  GET https://…/files?q=… failed
400 - {'error': {'message': "Bad 'n'", 'code': 'bad_request', 'input': 'x'}}  =>  400 - {"error":{"message":"Bad 'n'","code":"bad_request"}}
bad row {'message': 'the test was positive'}  =>  bad row …
(1213, 'Deadlock found when trying to get lock; try restarting transaction')
(pymysql.err.OperationalError) (2006, 'MySQL server has gone away')
('Connection aborted.', RemoteDisconnected('Remote end closed connection without response'))
CUDA out of memory. Tried to allocate 2.00 GiB
ORA-00001: unique constraint violated
com.fasterxml.jackson.databind.JsonMappingException: no content
127.0.0.1:5000 - "GET /api/users/12 HTTP/1.1" 200  =>  127.0.0.1:5000 - "GET /api/users/… HTTP/1.1" 200
Credit limit 15000 exceeded  =>  Credit limit … exceeded
Balance mismatch: expected 84500, got 320  =>  Balance mismatch: expected …, got …
患者の検査結果は陽性です  =>  …
"""
NAMES = r"""
Retrieve documents
zorblax_lookup
invoke_agent zorblax
execute_tool Crm-lookup_customer
acme.Greeter/Greet
chat mixtral-8x7b-32768
chat acme-llm-2026-03-01
Chat Completion with {request_data[model]!r}
streaming response from {request_data[model]!r} took {duration:.2f}s
Predict(StringSignature).forward
SELECT shop.zorbs
step 3
kafka.produce
jenkins_build
my_zorb_search_tool
/helloworld.Greeter/SayHello
middleware - expressInit
query GetZorbs
request handler - /api/zorbs/:id
render route (app) /dashboard/[id]
i_want_a_divorce  =>  …
SHOW diabetes treatment options  =>  SHOW …
lookup_marta_zorblax  =>  lookup_<PERSON>_<PERSON>
mkowalczyk  =>  <PERSON>
process_user_42  =>  process_user_…
report_1984-03-12  =>  report_…
thread_Ab3kZ9qLmN0pXy7R  =>  thread_…
user:zorblax:profile  =>  user:…:profile
Find clinics for abortion._execute_core  =>  Find …
Load the profile for zorblax  =>  Load …
how do we cancel the order  =>  …
DELETE /users/7  =>  DELETE /users/…
SELECT id FROM visits WHERE dx = 'biopsy'  =>  SELECT id FROM visits WHERE dx = ?
患者の検査結果  =>  …
"""
STATEMENTS = r"""
SELECT u.id, COUNT("o"."id") AS "n" FROM "users" u LEFT JOIN `zorbs` o ON o.user_id = u.id WHERE u.id = $1
INSERT INTO "users" ("email", "createdAt") VALUES (%(email)s, :at) ON CONFLICT ("email") DO NOTHING
COMMIT
SELECT im.url FROM images im
SET session dGhpcyBpcyBzZWNyZXQ=  =>  SET ?
ALTER USER app IDENTIFIED BY "hunter"  =>  ALTER USER app IDENTIFIED
INSERT INTO t (a, b) SELECT "biopsy", "divorce"  =>  INSERT INTO t (a, b) SELECT ?, ?
SELECT a FROM t WHERE b IN (zorblax, biopsy) AND c IN (SELECT d FROM u)  =>  SELECT a FROM t WHERE b IN (?, ?) AND c IN (SELECT d FROM u)
UPDATE t SET a = TRUE, b = E'x', c = -1.5e3, d = 0xFF  =>  UPDATE t SET a = ?, b = E?, c = ?, d = ?
SELECT a FROM t WHERE b IN ("x", "y") AND c BETWEEN "p" AND "q"  =>  SELECT a FROM t WHERE b IN (?, ?) AND c BETWEEN ? AND ?
INSERT INTO t (a, b) VALUES (zorblax, LOWER("x"))  =>  INSERT INTO t (a, b) VALUES (?, LOWER(?))
INSERT INTO t VALUES ('she's got herpes, it's back')  =>  INSERT INTO t VALUES (?
INSERT INTO t VALUES ('the dogs' herpes ' is back')  =>  INSERT INTO t VALUES (?
INSERT INTO t VALUES ('cut short herpes  =>  INSERT INTO t VALUES (?
SELECT $a$ cut short herpes  =>  SELECT $a?
SELECT a /* herpes  =>  SELECT a
SELECT a FROM t #herpes  =>  SELECT a FROM t
/* herpes */ SELECT a FROM t  =>  SELECT a FROM t
update me about herpes  =>  update ?
HGET user:7 herpes  =>  HGET ?
herpes is back  =>  ?
{"find": "t", "filter": {"zorblax": [1]  =>  ?
"""
STACKS = r"""
java.lang.IllegalStateException: pool closed\n	at com.acme.Svc.run(Svc.java:10) ~[app.jar:1.0]\n	at java.base/java.lang.Thread.run(Thread.java:840)\nCaused by: java.io.IOException: Broken pipe\n	... 3 more
System.TimeoutException: timed out\n   at Acme.Svc.<RunAsync>d__3.MoveNext()\n   at Acme.Svc.Run(String q, Int32[] n) in C:\src\Svc.cs:line 4
  File "C:\Users\Ada Nowak\x.py", line 1, in f\n    born = 1984\nKeyError: 'plan'  =>    File "C:\Users\<PERSON>\x.py", line 1, in f\nKeyError: 'plan'
Error: failed\n    at async POST (webpack-internal:///(rsc)/./app/api/chat/route.ts:20:5)\n    at com.acme.Foo$$CGLIB$$0.run(<generated>)\n    at lambda_method12(Closure, Object)
    at load (https://shop.example/reset/c4k2lw8f3a9d?user=zorb:10:5)  =>      at load (https://shop.example/reset/…?user=…:10:5)
Error: failed\nat clinic (biopsy results came positive at 10:30)  =>  Error: failed\n… (…)
Error: failed\n    at the clinic (herpes)  =>  Error: failed\n    … (…)
"""
URLS = r"""
https://generativelanguage.googleapis.com/v1beta/models/gemini-2.5-flash:generateContent
https://zorblax.example:8443/api/v2/orders/page/2
/reset-password/Mg/c4k2lw-8f3a9d1e7b6c5a4f/  =>  /reset-password/…/…/
/people/Mark/files/biopsy.pdf?zorblax=1&limit=2  =>  /people/…/files/…?…&limit=…
notes://zorblax/drafts  =>  notes://…/drafts
mailto:zorblax  =>  …:…
"""
TABLES = {
    "exception.message": OUTLINES,
    "gen_ai.workflow.name": NAMES,
    "db.query.text": STATEMENTS,
    "exception.stacktrace": STACKS,
    "url.full": URLS,
}
ROWS = [(key, *pair) for key, table in TABLES.items() for pair in pairs(table)]


@pytest.mark.parametrize(("key", "given", "expected"), ROWS)
def test_what_is_left(key, given, expected):
    assert left(key, given) == expected


@pytest.mark.parametrize("key", TABLES)
def test_no_mixture_of_these_texts_breaks_redaction(key):
    rng = random.Random(key)
    texts = [given for _, given, _ in ROWS] + [
        "(" * 3000,
        "'" * 3001,
        "{'error':" * 500,
        "a" * 20_000,
        " ",
        "\n\n",
    ]

    def piece():
        text = rng.choice(texts)
        return text[rng.choice([0, rng.randrange(len(text))]) : rng.randrange(2 * len(text))]

    spans = [span({key: "".join(piece() for _ in range(rng.randint(1, 4)))}) for _ in range(400)]
    result = processed(*spans)
    assert (
        len(result.spans) == 400
        and result.metric("collector_redactions_total", entity="DETECTOR_FAILURE") == 0
    )

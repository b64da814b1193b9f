# Words with a fixed role. The vocabulary itself is pii/technical_words.txt.

# What follows one of these was said by or of a person. Software says "you" and "we".
pronouns: [i, "i'm", "i've", "i'd", "i'll", im, ive, me, my, mine, myself, he, "he's", "he'd", "he'll", him, his,
  himself, she, "she's", "she'd", "she'll", her, hers, herself]

# These alone tell an engineer nothing, so they go with whatever is cut after them.
function_words: [a, about, after, all, also, am, an, and, any, are, as, at, be, because, been, before, but, by, can,
  could, did, do, does, for, from, had, has, have, how, if, in, is, it, its, just, may, "no", not, now, of, "on", one,
  or, our, please, should, since, so, some, still, than, that, the, their, them, then, there, these, they, this, to,
  too, us, very, was, we, were, what, when, where, which, who, why, will, with, would, you, your]
question_words: [am, are, can, could, did, does, how, is, please, should, what, when, where, which, who, why, would]

# In the name of a model of one of these families, numbers are versions, sizes and dates.
model_families: [claude, codestral, command, dall, deepseek, embed, embedding, gemini, gemma, glm, gpt, grok, jamba,
  kimi, llama, ministral, mistral, mixtral, nova, o1, o3, o4, phi, qwen, rerank, titan, voyage, whisper]

# A number after one of these in an identifier is someone's id: `user-42`.
owners: [account, acct, booking, chat, client, conversation, cust, customer, employee, id, invoice, member, order,
  patient, person, session, thread, ticket, uid, user, usr]

# In an outline, a number stays after or before one of these.
before_a_status: [answered, code, got, http, received, responded, response, returned, status, statuscode, with]
before_a_quantity: [allowed, attempt, char, character, col, column, count, errno, error, exit, expected, index, length, limit,
  line, max, maximum, min, minimum, offset, port, position, requested, retries, retry, signal, size, sqlstate, step,
  timeout, tokens, turns, used, winerror]
units: [arguments, argument, attempts, byte, bytes, characters, chars, chunks, columns, completion, connections,
  dimensions, documents, error, errors, gb, gib, input, items, iterations, kb, kib, maximum, mb, mib, milliseconds,
  minutes, ms, output, positional, records, requests, required, results, retries, rows, s, sec, seconds, steps, tokens, tool,
  tries, turns, validation]

# A single word in quotes or after `=` stays beside one of these, because it then names a piece of code.
names_code: [argument, attribute, class, code, collection, column, constraint, desc, field, function, header, key, keyerror,
  level, method, model, module, named, object, operation, option, param, parameter, property, provider, reading,
  reason, relation, role, status, table, tool, type]

# In a path or a topic, a small number stays after one of these.
numbered: [attempt, page, partition, shard, step, version, versions]

# These stay in quotes wherever they stand, as a provider's complaint names them.
parameters: [dimensions, functions, input, instructions, logprobs, messages, model, n, prompt, reasoning, seed, stop,
  stream, system, temperature, thinking, tools]
# What follows one of these and a colon is no wording, even if it is a known word.
secrets: [password, passwd, passphrase, pin, secret]

# A clause that is cut keeps more than its first two words only if they include one of these.
failures: [aborted, cannot, corrupt, denied, deprecated, duplicate, exceeded, exceeds, exhausted, expected, failed,
  failure, forbidden, illegal, incompatible, invalid, malformed, mismatch, missing, must, reached, refused, rejected,
  required, requires, skipping, timed, timeout, unable, unauthorized, unavailable, undefined, unexpected, unknown,
  unrecognized, unsupported, supported, violates, found, exist, exists, allowed, could, retrying]

# The members of a provider's error body, or of a structured log record, that are outlined.
messages: [message, msg, desc, err, error, errors, error_description, detail, details, body, event, exception]
codes: [type, param, code, status, status_code, reason, loc, level, severity, logger]

# A span's name may be one of these, and then the name of a model, tool or agent.
operations: [chat, create_agent, embeddings, execute_tool, generate_content, invoke_agent, invoke_workflow,
  "prompts/get", retrieval, text_completion, "tools/call"]
http_methods: [CONNECT, DELETE, GET, HEAD, HTTP, OPTIONS, PATCH, POST, PUT, TRACE]

sql_verbs: [alter, begin, call, commit, copy, create, declare, delete, describe, drop, exec, execute, explain, grant,
  insert, lock, match, merge, pragma, release, replace, rollback, savepoint, select, set, show, truncate, unwind, update,
  upsert, use, with]

measures:
  # Only software is measured in these.
  of_software: [bytes, byte, kb, kib, mb, mib, ms, millis, milliseconds, micros, ns, latency, ttft, tokens, retries,
    timeout, backoff, concurrency]
  # A person can be measured in these too, so every word of such a key must be a technical one.
  of_anything: [count, counts, size, length, len, duration, elapsed, seconds, secs, sec, index, idx, depth, step, steps,
    turn, turns, version, rows, chunks, documents, results, items, calls, requests, error, errors, window, stream,
    streaming, enabled, attempt, attempts, offset, partition, port, pid, seq, sequence, iteration, iterations,
    dimensions, dims, hit, hits, miss, misses, cached, truncated, success, async]
  # These count only before a plural: `num_pages`, but not `total_due` or `policy_num`.
  before_a_plural: [num, n, max, min, total, count]
  # The last two words of a key.
  pairs: [top k, top p, top n, status code, exit code, error code, retry after, rows affected, cost usd, duration s,
    relevance score, similarity score, rerank score, document score, eval score, retrieval score, llm temperature,
    model temperature, rate limit, sample rate, hit rate, hit ratio, execution time, elapsed time, inference time,
    load time, processing time, query time, response time, run time, total time, wait time]
  # With one of these in its key, or its plural, a number is about a person, whatever its unit.
  of_a_person: [account, address, age, amount, asset, balance, birth, booking, card, cart, charge, checkout, child,
    children, claim, credit, customer, dependent, email, employee, fee, fund, height, id, income, invoice, lat, latitude,
    lng, loan, location, lon, longitude, member, mobile, order, patient, payment, people, person, phone, price, profile,
    purchase, refund, salary, sale, saving, ssn, tax, transfer, uid, user, wallet, weight, zip]

# In an error or a log line with one of these words, a limit or an expected number is likely to be a sum of money.
money: [account, amount, balance, bid, charge, credit, debit, deposit, fee, funds, invoice, loan, order, payment, price,
  refund, salary, total, transaction, transfer, withdrawal]

# Text under a key that ends in one of these repeats errors and names, and so is not content that they could echo.
not_content: [err, error, exception, log, msg, name, path, reason, route, status, str, template, title, type]

sql:
  # After these, and in the lists that follow them, text in double quotes is a name.
  before_names: [SELECT, DISTINCT, FROM, JOIN, INTO, UPDATE, TABLE, AS, BY, SET, RETURNING, CONFLICT, INDEX, COLUMN,
    USING, REFERENCES, KEY]
  # What follows one of these is a password, quoted or not.
  before_secrets: [IDENTIFIED]
  before_values: [VALUES, VALUE, WHERE, "ON", HAVING, CASE, CALL, EXEC, EXECUTE, LIMIT]
  # Round brackets hold names in these clauses, and after these functions.
  names_in_brackets: [INTO, TABLE, CONFLICT, USING, INDEX, KEY, REFERENCES, COUNT, SUM, MIN, MAX, AVG]
  comparisons: ["=", "<", ">", "<=", ">=", "<>", "!=", IN, IS, LIKE, ILIKE, NOT, BETWEEN]
# A key with one of these words holds what a span gave back.
outputs: [completion, output, outputs, response, result]

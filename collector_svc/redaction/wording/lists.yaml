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
  otp, patient, person, pin, session, thread, ticket, uid, user, usr]

# What follows one of these, in a sentence or in a path, is likely to be someone's name. Plurals count too.
people: [account, applicant, author, buyer, by, candidate, caller, child, client, contact, customer, doctor, driver, employee,
  for, friend, guest, inbox, manager, member, named, owner, patient, people, person, profile, recipient, resident, seller,
  sender, staff, student, subscriber, surname, teacher, tenant, user, username]
# In a path, these are no one's id.
nobody: [me, self, current, search, list, all, count, create, new, login, logout, register, batch, bulk, export, import, v1, v2]
# Given names that software uses as words of its own.
not_names: [bert, cassandra, claude, del, dot, gemma, geo, haskell, len, loki, lon, mac, max, neo, nova, ora, org, phoenix, rand,
  sha, singleton, star, val]

# All that follows one of these and a colon was said or typed by someone, even if it tells of a failure.
before_content: [answer, args, arguments, asked, asks, comment, completion, content, feedback, input, note, notes, outcome,
  output, parameters, passphrase, passwd, password, phrase, pin, prompt, query, question, reply, result, said, says, search,
  secret, subject, summary, text, title, transcribed, transcript, utterance, wrote]
# What follows one of these and a colon is a message, as what follows an error's type is.
levels: [by, critical, debug, detail, err, error, failed, failure, fatal, hint, info, notice, panic, trace, warn, warning]

# A number stays after or before one of these.
before_a_status: [answered, code, http, responded, response, returned, status, statuscode]
before_a_measure: [attempt, char, col, column, errno, exit, line, port, position, retries, retry, signal, sqlstate, step, timeout,
  winerror]
units: [arguments, argument, attempts, byte, bytes, chars, chunks, connections, dimensions, gb, gib, iterations, kb, kib, mb,
  mib, milliseconds, ms, positional, requests, retries, rows, sec, seconds, tokens, tries, validation]
# Money, ages and doses have limits too, so a number stays beside one of these only in a text with a word of `about_software`.
before_any_amount: [allowed, character, count, error, expected, got, index, length, limit, max, maximum, min, minimum, offset,
  requested, size, tokens, turns, used]
any_units: [characters, columns, completion, documents, error, errors, input, items, maximum, minutes, output, records, required,
  results, steps, tool, turns]
about_software: [argument, array, batch, buffer, bytes, characters, chunks, completion, connection, context, dimension, dimensions,
  embedding, index, iteration, iterations, json, memory, model, pool, queue, recursion, retries, retry, rpm, string,
  timed, timeout, token, tokens, tpm, tuple, turns, unpack]

# A known word in quotes stays beside one of these, because it then names a piece of code.
names_code: [argument, attribute, class, collection, column, constraint, field, function, header, import, key, keyerror, method, model,
  module, object, operation, param, parameter, property, provider, reading, relation, table, tool]
# After one of these it stays only if it is shaped like code, since people have kinds and states too.
names_a_kind: [code, desc, event, level, name, option, reason, role, status, type]
constants: [None, "null", nil, undefined, NaN, int, str, float, bool, dict, list, string, object, array]

# In a path or a topic, a small number stays after one of these.
numbered: [attempt, page, partition, shard, step, version, versions]

# These stay in quotes wherever they stand, as a provider's complaint names them.
parameters: [dimensions, functions, input, instructions, logprobs, messages, model, n, prompt, reasoning, seed, stop,
  stream, system, temperature, thinking, tools]

# These say that something failed. After a label's colon, only a clause with one is taken for a cause and not for data.
failures: [aborted, incomplete, allowed, broken, canceled, cancelled, cannot, "can't", closed, conflict, corrupt, could, "couldn't", deadline,
  deadlock, denied, deprecated, disconnected, duplicate, econnrefused, econnreset, enotfound, eof, etimedout, exceeded, exceeds,
  exhausted, exist, exists, expected, expecting, expired, fail, failed, failure, forbidden, found, illegal, incompatible,
  incorrect, insufficient, invalid, malformed, mismatch, missing, must, overloaded, reached, refused, rejected, required,
  requires, reserved, reset, retrying, skipping, such, supported, throttled, timed, timeout, too, unable, unauthorized, unavailable,
  undefined, unexpected, unknown, unreachable, unrecognized, unsupported, violated, violates]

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

# A file of one of these kinds is someone's, and so is its name.
documents: [csv, doc, docx, eml, gif, heic, jpeg, jpg, m4a, md, mov, mp3, mp4, odt, ogg, pdf, png, ppt, pptx, rtf, tiff, txt, wav, webm,
  webp, xls, xlsx, zip]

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

/**
 * What runs inside PostgreSQL, so that a group of admissions is one round trip.
 *
 * Every transaction takes its locks in one order, which rules out deadlock: the deployment's (shared, or exclusive
 * for a revocation), the named ones (runs, keys, windows) by hash, its meters' by name, its own chain, and last the root chain.
 * All are released with the transaction, and none belongs to a session, so a pooler may change connections at will.
 */
export const FUNCTIONS = `
CREATE FUNCTION remit_now() RETURNS bigint LANGUAGE sql VOLATILE AS
  $$ SELECT floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint $$;

-- NULL locks the whole deployment. Returns the time, which is read once the locks are held.
CREATE FUNCTION remit_lock(names text[], durable boolean) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  deployment constant oid := 'grants'::regclass::oid;
  name_hash bigint;
BEGIN
  IF current_setting('transaction_isolation') <> 'read committed' THEN
    RAISE 'Remit needs default_transaction_isolation = read committed';
  END IF;
  -- A node that freezes inside a transaction must not hold up the others.
  PERFORM set_config('idle_in_transaction_session_timeout', '2s', true), set_config('lock_timeout', '4s', true);
  IF NOT durable THEN
    PERFORM set_config('synchronous_commit', 'off', true);
  ELSIF current_setting('synchronous_commit') = 'off' THEN
    PERFORM set_config('synchronous_commit', 'on', true);
  END IF;
  IF names IS NULL THEN
    PERFORM pg_advisory_xact_lock(deployment::int, 0);
  ELSE
    PERFORM pg_advisory_xact_lock_shared(deployment::int, 0);
    FOR name_hash IN SELECT DISTINCT hashtextextended(name, deployment::bigint) FROM unnest(names) name ORDER BY 1 LOOP
      PERFORM pg_advisory_xact_lock(name_hash);
    END LOOP;
  END IF;
  RETURN remit_now();
END $$;

-- The same hash as extendChain. The head is kept here, so a commit whose answer was lost cannot fork a chain.
CREATE FUNCTION remit_append(chain_id text, now_ms bigint, lines text, new_terms text[], batch_number bigint DEFAULT 0)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  head chains;
BEGIN
  INSERT INTO chains AS c
  VALUES (chain_id, 1, encode(sha256(convert_to(chain_id || E'\\n' || now_ms || E'\\n' || lines, 'UTF8')), 'hex'), batch_number)
  ON CONFLICT (chain) DO UPDATE
  SET length = c.length + 1, batch = greatest(c.batch, batch_number),
    hash = encode(sha256(convert_to(c.hash || E'\\n' || now_ms || E'\\n' || lines, 'UTF8')), 'hex')
  RETURNING * INTO head;
  IF head.length = 1 AND chain_id <> 'root' THEN
    PERFORM remit_append('root', now_ms, '{"kind":"chain","chain":"' || chain_id || '"}', ARRAY['"kind:chain"']);
  END IF;
  INSERT INTO journal (chain, length, time_ms, hash, terms, records) VALUES (chain_id, head.length, now_ms, head.hash, new_terms, lines);
END $$;

-- Locks the meters, and makes those that do not exist yet. The names must be sorted.
CREATE FUNCTION remit_hold_meters(names text[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO meters SELECT name, 0 FROM unnest(names) WITH ORDINALITY AS m (name, place) ORDER BY place
  ON CONFLICT (meter) DO UPDATE SET used = meters.used WHERE FALSE;
END $$;

-- Each item is an admission, with its grants and meters as places in the arrays. Returns one letter for each:
-- a admitted, o outdated, l labelled, m over a meter's limit.
-- The other lines come again, under the same number, if a commit's answer was lost.
CREATE FUNCTION remit_admit(
  chain_id text, lock_names text[], grant_ids text[], meter_names text[], windows_ms bigint[], items jsonb,
  other_lines text, batch_number bigint, new_terms text[], durable boolean, OUT rulings text, OUT at_ms bigint, OUT now_ms bigint
) LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
DECLARE
  lost int[];
  before numeric[];
  added numeric[] := array_fill(0, ARRAY[cardinality(meter_names)]);
  lines text[] := '{}';
  item jsonb;
  part jsonb;
  slot int;
  ruling text;
BEGIN
  PERFORM remit_lock(lock_names || chain_id, durable);
  IF other_lines <> '' AND NOT EXISTS (SELECT FROM chains WHERE chain = chain_id AND batch >= batch_number) THEN
    lines := ARRAY[other_lines];
  END IF;
  IF cardinality(meter_names) > 0 THEN PERFORM remit_hold_meters(meter_names); END IF;
  at_ms := remit_now();
  rulings := '';

  -- How many servers each grant has lost, or -1 if it is not live.
  SELECT array_agg(coalesce((
    SELECT length(revoked_servers) - length(replace(revoked_servers, ' ', '')) FROM grants
    WHERE grants.id = g.id AND ended IS NULL AND expires_at > at_ms
  ), -1) ORDER BY g.place) INTO lost FROM unnest(grant_ids) WITH ORDINALITY AS g (id, place);

  IF 0 < ANY (windows_ms) THEN
    WITH gone AS (DELETE FROM meter_slices WHERE meter = ANY (meter_names) AND leaves_at <= at_ms RETURNING meter, amount)
    UPDATE meters SET used = meters.used - freed.amount
    FROM (SELECT meter, sum(amount) AS amount FROM gone GROUP BY meter) freed WHERE meters.meter = freed.meter;
  END IF;
  SELECT array_agg((SELECT meters.used FROM meters WHERE meter = m.name) ORDER BY m.place) INTO before
  FROM unnest(meter_names) WITH ORDINALITY AS m (name, place);

  FOR nth IN 0 .. jsonb_array_length(items) - 1 LOOP
    item := items -> nth;
    ruling := 'a';
    FOR i IN 0 .. jsonb_array_length(item -> 'grants') - 1 LOOP
      part := item -> 'grants' -> i;
      IF lost[(part -> 0)::int] <> (part -> 1)::int THEN ruling := 'o'; END IF;
    END LOOP;
    IF ruling = 'a' AND item ? 'plan' THEN
      PERFORM FROM plans WHERE id = item -> 'plan' ->> 'id' AND revision = (item -> 'plan' -> 'revision')::bigint - 1;
      IF NOT FOUND THEN ruling := 'o'; END IF;
    END IF;
    IF ruling = 'a' AND item ? 'once' THEN
      PERFORM FROM replies WHERE key = item -> 'once' ->> 'key' AND expires_at > at_ms;
      IF FOUND THEN ruling := 'o'; END IF;
    END IF;
    IF ruling = 'a' AND item ? 'accepts' THEN
      PERFORM FROM labels
      WHERE holder = ANY (ARRAY(SELECT jsonb_array_elements_text(item -> 'holders'))) AND NOT item -> 'accepts' ? label;
      IF FOUND THEN ruling := 'l'; END IF;
    END IF;
    FOR i IN 0 .. jsonb_array_length(item -> 'charges') - 1 LOOP
      part := item -> 'charges' -> i;
      slot := (part -> 0)::int;
      IF ruling = 'a' AND before[slot] + added[slot] + (part ->> 1)::numeric > (part ->> 2)::numeric THEN ruling := 'm'; END IF;
    END LOOP;

    rulings := rulings || ruling;
    CONTINUE WHEN ruling <> 'a';
    FOR i IN 0 .. jsonb_array_length(item -> 'charges') - 1 LOOP
      part := item -> 'charges' -> i;
      slot := (part -> 0)::int;
      added[slot] := added[slot] + (part ->> 1)::numeric;
    END LOOP;
    IF item ? 'adds' THEN
      INSERT INTO labels SELECT item -> 'holders' ->> -1, * FROM jsonb_to_recordset(item -> 'adds') AS (label text, tool text, decision text)
      ON CONFLICT DO NOTHING;
    END IF;
    IF item ? 'plan' THEN
      part := item -> 'plan';
      UPDATE plans SET revision = (part -> 'revision')::bigint, state = part ->> 'state', body = part ->> 'body' WHERE id = part ->> 'id';
    END IF;
    IF item ? 'once' THEN
      part := item -> 'once';
      INSERT INTO replies VALUES (part ->> 'key', part ->> 'fingerprint', at_ms + (part -> 'lifeMs')::bigint, part ->> 'reply')
      ON CONFLICT (key) DO UPDATE SET fingerprint = excluded.fingerprint, expires_at = excluded.expires_at, reply = excluded.reply;
    END IF;
    lines := array_append(lines, item ->> 'record');
  END LOOP;

  FOR i IN 1 .. cardinality(meter_names) LOOP
    CONTINUE WHEN added[i] = 0;
    UPDATE meters SET used = meters.used + added[i] WHERE meter = meter_names[i];
    CONTINUE WHEN windows_ms[i] = 0;
    -- The same slice as leavesWindowAt.
    INSERT INTO meter_slices
    VALUES (meter_names[i], (at_ms / (windows_ms[i] / 600) + 1) * (windows_ms[i] / 600) + windows_ms[i], added[i])
    ON CONFLICT (meter, leaves_at) DO UPDATE SET amount = meter_slices.amount + excluded.amount;
  END LOOP;
  IF cardinality(lines) > 0 THEN PERFORM remit_append(chain_id, at_ms, array_to_string(lines, E'\\n'), new_terms, batch_number); END IF;
  now_ms := remit_now();
END $$;
`;

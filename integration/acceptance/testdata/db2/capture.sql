-- A stand-in for Db2's log and the Capture program. Sequences have sim.width() bytes.
CREATE SEQUENCE sim.lsn INCREMENT 4 START 8000;
CREATE TABLE sim.log (lsn bigint, xid bigint, at timestamp, owner text, name text, old jsonb, new jsonb);

CREATE FUNCTION sim.seq(lsn bigint) RETURNS bytea LANGUAGE sql AS $$ SELECT decode(lpad(to_hex(lsn), 2 * sim.width(), '0'), 'hex') $$;

-- It runs as its transaction commits, and the lock makes the log's order that of the commits.
-- LONG columns are logged only if the trigger has an argument.
CREATE FUNCTION sim.write_log() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE unlogged text[] := ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = TG_RELID AND atttypid = 'sim.long_varchar'::regtype AND TG_NARGS = 0);
BEGIN
  PERFORM pg_advisory_xact_lock(1);
  INSERT INTO sim.log VALUES (nextval('sim.lsn'), txid_current(), clock_timestamp() AT TIME ZONE sim.zone(), TG_TABLE_SCHEMA, TG_TABLE_NAME,
    to_jsonb(OLD) - unlogged, to_jsonb(NEW) - unlogged);
  RETURN NULL;
END $$;

-- This is ALTER TABLE target DATA CAPTURE setting.
CREATE PROCEDURE sim.data_capture(target regclass, setting text) LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO sim.alterations VALUES (target);
  EXECUTE format('DROP TRIGGER IF EXISTS log ON %s', target);
  IF setting <> 'NONE' THEN
    EXECUTE format('CREATE CONSTRAINT TRIGGER log AFTER INSERT OR UPDATE OR DELETE ON %s INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION sim.write_log(%s)',
      target, CASE setting WHEN 'CHANGES INCLUDE LONGVAR COLUMNS' THEN 'long' END);
  END IF;
END $$;

CREATE PROCEDURE sim.store(cd text, commit_lsn bigint, lsn bigint, operation text, image jsonb) LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format('INSERT INTO %1$s SELECT * FROM jsonb_populate_record(NULL::%1$s, $1)', cd)
    USING image || jsonb_build_object('ibmsnap_commitseq', sim.seq(commit_lsn), 'ibmsnap_intentseq', sim.seq(lsn), 'ibmsnap_operation', operation);
END $$;

CREATE PROCEDURE sim.capture() LANGUAGE plpgsql AS $$
DECLARE e record;
BEGIN
  PERFORM pg_advisory_xact_lock(1);
  FOR e IN SELECT l.*, format('%I.%I', r.PHYS_CHANGE_OWNER, r.PHYS_CHANGE_TABLE) AS cd, r.CHG_UPD_TO_DEL_INS = 'Y' AS splits, r.BEFORE_IMG_PREFIX AS prefix
    FROM (SELECT *, max(lsn) OVER w + 2 AS commit_lsn, max(at) OVER w AS committed FROM sim.log WINDOW w AS (PARTITION BY xid)) l
    JOIN "ASN"."IBMSNAP_REGISTER" r ON r.SOURCE_OWNER = l.owner AND r.SOURCE_TABLE = l.name AND r.STATE = 'A' ORDER BY l.lsn
  LOOP
    INSERT INTO "ASN"."IBMSNAP_UOW" VALUES (sim.seq(e.commit_lsn), e.committed) ON CONFLICT DO NOTHING;
    IF e.old IS NOT NULL AND e.new IS NOT NULL AND NOT e.splits THEN
      CALL sim.store(e.cd, e.commit_lsn, e.lsn, 'U', sim.prefixed(e.prefix, e.old) || e.new);
      CONTINUE;
    END IF;
    IF e.old IS NOT NULL THEN CALL sim.store(e.cd, e.commit_lsn, e.lsn, 'D', e.old); END IF;
    IF e.new IS NOT NULL THEN CALL sim.store(e.cd, e.commit_lsn, e.lsn + 1, 'I', e.new); END IF;
  END LOOP;
  UPDATE "ASN"."IBMSNAP_REGISTER" r SET CD_NEW_SYNCHPOINT = sim.seq(l.commit_lsn)
    FROM (SELECT owner, name, max(commit_lsn) AS commit_lsn FROM (SELECT *, max(lsn) OVER (PARTITION BY xid) + 2 AS commit_lsn FROM sim.log) l GROUP BY 1, 2) l
    WHERE r.SOURCE_OWNER = l.owner AND r.SOURCE_TABLE = l.name AND r.STATE = 'A';
  DELETE FROM sim.log;

  WITH stops AS (UPDATE "ASN"."IBMSNAP_SIGNAL" SET SIGNAL_STATE = 'C' WHERE (SIGNAL_SUBTYPE, SIGNAL_STATE) = ('CAPSTOP', 'P') RETURNING SIGNAL_INPUT_IN)
    UPDATE "ASN"."IBMSNAP_REGISTER" SET STATE = 'I' WHERE SOURCE_OWNER || '.' || SOURCE_TABLE IN (SELECT * FROM stops);
  UPDATE "ASN"."IBMSNAP_REGISTER" r SET STATE = 'A', CD_OLD_SYNCHPOINT = sim.seq(nextval('sim.lsn'))
    FROM "ASN"."IBMSNAP_PRUNCNTL" p JOIN "ASN"."IBMSNAP_SIGNAL" s ON s.SIGNAL_INPUT_IN = p.MAP_ID
    WHERE (p.SOURCE_OWNER, p.SOURCE_TABLE) = (r.SOURCE_OWNER, r.SOURCE_TABLE) AND r.STATE = 'I'
      AND (s.SIGNAL_TYPE, s.SIGNAL_SUBTYPE, s.SIGNAL_STATE) = ('CMD', 'CAPSTART', 'P');
  UPDATE "ASN"."IBMSNAP_SIGNAL" SET SIGNAL_STATE = 'C' WHERE SIGNAL_STATE = 'P' AND EXISTS (
    SELECT FROM "ASN"."IBMSNAP_PRUNCNTL" JOIN "ASN"."IBMSNAP_REGISTER" USING (SOURCE_OWNER, SOURCE_TABLE) WHERE MAP_ID = SIGNAL_INPUT_IN AND STATE = 'A');
  UPDATE "ASN"."IBMSNAP_REGISTER" SET SYNCHPOINT = sim.seq(nextval('sim.lsn')), SYNCHTIME = clock_timestamp() AT TIME ZONE sim.zone() WHERE GLOBAL_RECORD = 'Y';
END $$;

CREATE FUNCTION sim.prefixed(prefix text, image jsonb) RETURNS jsonb LANGUAGE sql AS $$
  SELECT COALESCE(jsonb_object_agg(prefix || key, value), '{}') FROM jsonb_each(image) WHERE prefix IS NOT NULL $$;

-- Normal pruning follows each table's slowest subscriber.
CREATE PROCEDURE sim.prune() LANGUAGE plpgsql AS $$
DECLARE e record;
BEGIN
  FOR e IN SELECT DISTINCT ON (1, 2) PHYS_CHANGE_OWNER, PHYS_CHANGE_TABLE, s.SYNCHPOINT
    FROM "ASN"."IBMSNAP_PRUNCNTL" JOIN "ASN"."IBMSNAP_PRUNE_SET" s USING (TARGET_SERVER, APPLY_QUAL, SET_NAME) ORDER BY 1, 2, 3
  LOOP
    EXECUTE format('DELETE FROM %I.%I WHERE IBMSNAP_COMMITSEQ <= $1', e.PHYS_CHANGE_OWNER, e.PHYS_CHANGE_TABLE) USING e.SYNCHPOINT;
  END LOOP;
  DELETE FROM "ASN"."IBMSNAP_UOW" WHERE IBMSNAP_COMMITSEQ <= (SELECT SYNCHPOINT FROM "ASN"."IBMSNAP_PRUNE_SET" ORDER BY 1 LIMIT 1);
END $$;

CREATE PROCEDURE sim.cold_start() LANGUAGE plpgsql AS $$
DECLARE e record;
BEGIN
  PERFORM pg_advisory_xact_lock(1);
  FOR e IN SELECT * FROM "ASN"."IBMSNAP_REGISTER" WHERE GLOBAL_RECORD = 'N' LOOP
    EXECUTE format('DELETE FROM %I.%I', e.PHYS_CHANGE_OWNER, e.PHYS_CHANGE_TABLE);
  END LOOP;
  DELETE FROM sim.log;
  DELETE FROM "ASN"."IBMSNAP_UOW";
  DELETE FROM "ASN"."IBMSNAP_RESTART";
  INSERT INTO "ASN"."IBMSNAP_RESTART" VALUES (sim.seq(nextval('sim.lsn')));
  UPDATE "ASN"."IBMSNAP_REGISTER" SET STATE = 'I', CD_OLD_SYNCHPOINT = NULL, CD_NEW_SYNCHPOINT = NULL WHERE GLOBAL_RECORD = 'N';
  INSERT INTO "ASN"."IBMSNAP_REGISTER" (SOURCE_OWNER, SOURCE_TABLE, SOURCE_VIEW_QUAL, GLOBAL_RECORD, SOURCE_STRUCTURE, SOURCE_CONDENSED, SOURCE_COMPLETE,
    DISABLE_REFRESH, ARCH_LEVEL, OPTION_FLAGS) VALUES ('', '', 0, 'Y', 0, 'N', 'N', 0, '0801', 'NNNN') ON CONFLICT DO NOTHING;
  CALL sim.capture();
END $$;

CALL sim.cold_start();

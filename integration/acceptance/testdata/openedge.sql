-- OpenEdge's tables on PostgreSQL, and triggers that fill them as its CDC does.
-- A LOGICAL of the system's is a smallint, because OpenEdge SQL compares it with 1.
CREATE SCHEMA "PUB";
CREATE SCHEMA sysprogress;
CREATE VIEW sysprogress.syscalctable AS SELECT 100 AS fld;
CREATE FUNCTION db_name() RETURNS varchar LANGUAGE sql RETURN current_database();

-- Progress's driver gives a DATETIME-TZ as text.
CREATE DOMAIN zoned AS varchar(40);
CREATE FUNCTION stamp(at timestamptz DEFAULT clock_timestamp()) RETURNS zoned LANGUAGE sql
  RETURN to_char((at AT TIME ZONE 'UTC') - interval '5 hours', 'YYYY-MM-DD HH24:MI:SS:MS') || ' - 05:00';

CREATE SEQUENCE recids START 1000;
CREATE TABLE "PUB"."_Db" AS SELECT md5(random()::text)::varchar(32) AS "_Db-guid", 1 AS "_Db-local";
CREATE TABLE "PUB"."_Database-Feature" ("_DBFeature_Name" varchar(64), "_DBFeature_Enabled" varchar(2), "_DBFeature_Active" varchar(2));
INSERT INTO "PUB"."_Database-Feature" VALUES ('Change Data Capture', '1', '1'), ('Dynamic Data Masking', '0', '0');
CREATE TABLE "PUB"."_Sec-Auth-Tag" ("_Role-name" varchar(64), "_Auth-tag" varchar(100));
CREATE TABLE "PUB"."_Sec-Granted-Role" ("_Grantee" varchar(64), "_Role-name" varchar(64));
CREATE TABLE "PUB"."_File" (rowid bigint DEFAULT nextval('recids'), "_File-Number" serial, "_Owner" varchar(32) DEFAULT 'PUB',
  "_File-Name" varchar(64), "_Tbl-Type" varchar(2) DEFAULT 'T', "_Prime-Index" bigint,
  "_File-attributes" varchar(128) DEFAULT repeat('0;', 63) || '0', "_Last-change" int DEFAULT 0);
CREATE TABLE "PUB"."_Field" (rowid bigint DEFAULT nextval('recids'), "_File-recid" bigint, "_Field-Name" varchar(64), "_Data-Type" varchar(18),
  "_Order" int, "_Field-Physpos" int, "_Width" int, "_Decimals" int, "_Extent" int DEFAULT 0, "_Mandatory" smallint);
CREATE TABLE "PUB"."_Index" (rowid bigint DEFAULT nextval('recids'), "_File-recid" bigint, "_Index-Name" varchar(64),
  "_Unique" smallint DEFAULT 1, "_Active" smallint DEFAULT 1);
CREATE TABLE "PUB"."_Index-Field" ("_Index-recid" bigint, "_Field-recid" bigint, "_Index-Seq" int, "_Ascending" smallint DEFAULT 1);

CREATE TABLE "PUB"."_Cdc-Table-Policy" ("_Policy-Id" varchar(22), "_Policy-Name" varchar(64), "_Policy-State" int, "_Policy-Instance" int,
  "_Source-File-Recid" bigint, "_Level" int, "_Change-Tablename" varchar(64), "_Change-Table-Owner" varchar(32), "_First-User-Field" int,
  "_Last-Modified" zoned);
CREATE TABLE "PUB"."_Cdc-Field-Policy" ("_Policy-Id" varchar(22), "_Field-Position" int, "_Field-Recid" bigint, "_Identifying-Field" int);
CREATE TABLE "PUB"."_Cdc-Change-Tracking" ("_Source-Table-Number" int, "_Change-Sequence" bigint, "_Policy-Id" varchar(22), "_Tran-Id" int,
  "_Time-Stamp" zoned, "_Operation" int, "_Change-FieldMap" bytea, "_Recid" bigint, "_User-Misc" varchar(16),
  PRIMARY KEY ("_Source-Table-Number", "_Change-Sequence"));
INSERT INTO "PUB"."_File" ("_File-Number", "_File-Name", "_Tbl-Type") VALUES (-363, '_Cdc-Change-Tracking', 'S');

-- Slots without a transaction are listed too.
CREATE VIEW "PUB"."_Trans" AS
  SELECT backend_xid::text::int AS "_Trans-Num", CASE WHEN backend_xid IS NOT NULL THEN 'ACTIVE' END AS "_Trans-State"
  FROM pg_stat_activity WHERE datname = current_database();

-- Area 20 has the tracking table, and area 21 all change tables.
CREATE VIEW "PUB"."_StorageObject" AS
  SELECT "_File-Number" AS "_Object-number", 1 AS "_Object-type",
    CASE WHEN "_File-Number" < 0 THEN 20 WHEN "_File-Name" LIKE 'CDC%' THEN 21 ELSE 7 END AS "_Area-number"
  FROM "PUB"."_File";
CREATE VIEW "PUB"."_Area" AS SELECT n AS "_Area-number", 8192 AS "_Area-blocksize" FROM unnest('{7,20,21}'::int[]) n;
CREATE VIEW "PUB"."_AreaStatus" AS
  SELECT "_Area-number" AS "_AreaStatus-Areanum", 0 AS "_AreaStatus-Freenum",
    (sum(pg_relation_size(to_regclass(format('"PUB".%I', "_File-Name")))) / 8192)::bigint AS "_AreaStatus-Hiwater"
  FROM "PUB"."_StorageObject" JOIN "PUB"."_File" ON "_File-Number" = "_Object-number" GROUP BY 1;

CREATE FUNCTION file_of(name text) RETURNS "PUB"."_File" LANGUAGE sql AS $$ SELECT * FROM "PUB"."_File" WHERE "_File-Name" = name $$;

-- describe brings _File and _Field up to date with a table. _Last-change is in
-- seconds, and tests are quicker than that.
CREATE FUNCTION describe(name text) RETURNS void LANGUAGE sql AS $$
  INSERT INTO "PUB"."_File" ("_File-Name") SELECT name WHERE (file_of(name)).rowid IS NULL;
  UPDATE "PUB"."_File" SET "_Last-change" = "_Last-change" + 1 WHERE "_File-Name" = name;
  DELETE FROM "PUB"."_Field" WHERE "_File-recid" = (file_of(name)).rowid AND "_Field-Name" NOT IN
    (SELECT attname FROM pg_attribute WHERE attrelid = format('"PUB".%I', name)::regclass);
  INSERT INTO "PUB"."_Field" ("_File-recid", "_Field-Name", "_Data-Type", "_Order", "_Field-Physpos", "_Width", "_Decimals", "_Mandatory")
  SELECT (file_of(name)).rowid, attname,
    '{"int4": "integer", "int8": "int64", "numeric": "decimal", "varchar": "character", "text": "clob", "bool": "logical", "bytea": "raw",
      "date": "date", "timestamp": "datetime", "zoned": "datetime-tz"}'::json ->> typname,
    10 * attnum, attnum + 1,
    CASE typname WHEN 'numeric' THEN (atttypmod - 4) >> 16 WHEN 'varchar' THEN atttypmod - 4 ELSE 4 END,
    CASE typname WHEN 'numeric' THEN (atttypmod - 4) & 65535 END, attnotnull::int
  FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
  WHERE attrelid = format('"PUB".%I', name)::regclass AND attnum > 0
    AND attname NOT IN (SELECT "_Field-Name" FROM "PUB"."_Field" WHERE "_File-recid" = (file_of(name)).rowid)
$$;

-- add_index records a unique index. A table's first is its primary one.
CREATE FUNCTION add_index(name text, VARIADIC fields text[]) RETURNS void LANGUAGE sql AS $$
  INSERT INTO "PUB"."_Index" ("_File-recid", "_Index-Name") VALUES ((file_of(name)).rowid, array_to_string(fields, '-'));
  INSERT INTO "PUB"."_Index-Field" SELECT currval('recids'), rowid, array_position(fields, "_Field-Name"::text)
  FROM "PUB"."_Field" WHERE "_File-recid" = (file_of(name)).rowid AND "_Field-Name" = ANY (fields);
  UPDATE "PUB"."_File" SET "_Prime-Index" = currval('recids') WHERE "_File-Name" = name AND "_Prime-Index" IS NULL
$$;

CREATE FUNCTION field_map(VARIADIC flags boolean[]) RETURNS bytea LANGUAGE plpgsql AS $$
DECLARE map bytea := decode(repeat('00', (cardinality(flags) + 7) / 8), 'hex');
BEGIN
  FOR i IN 1..cardinality(flags) LOOP
    map := set_bit(map, i - 1, flags[i]::int);
  END LOOP;
  RETURN map;
END $$;

-- track takes the table's next number, which a rollback does not give back.
CREATE FUNCTION track(number int, policy text, operation int, map bytea DEFAULT NULL) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE sequence bigint := nextval(('changes_' || number)::regclass);
BEGIN
  INSERT INTO "PUB"."_Cdc-Change-Tracking" VALUES (number, sequence, policy, txid_current(), stamp(), operation, map);
  RETURN sequence;
END $$;

-- activate_policy makes a new current policy for all fields but the omitted ones.
-- Those in an index are identifying. An update records no others unless it changes them.
CREATE FUNCTION activate_policy(name text, level int, omitted text[] DEFAULT '{}') RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  source "PUB"."_File" := file_of(name);
  changes text := CASE WHEN level > 0 THEN 'CDC_' || name END;
  policy text := left(md5(random()::text), 22);
  field record;
  names text; whole text; partial text; flags text; indexed text;
BEGIN
  UPDATE "PUB"."_Cdc-Table-Policy" SET "_Policy-Instance" = 1, "_Policy-State" = 1, "_Last-Modified" = stamp()
  WHERE "_Source-File-Recid" = source.rowid AND "_Policy-Instance" = 0;
  INSERT INTO "PUB"."_Cdc-Table-Policy" VALUES (policy, name || '_' || left(policy, 4), 0, 0, source.rowid, level, changes, 'PUB', 9, stamp());
  EXECUTE format('CREATE SEQUENCE IF NOT EXISTS changes_%s', source."_File-Number");
  IF level = 0 THEN
    RETURN;
  END IF;
  EXECUTE format('CREATE TABLE IF NOT EXISTS "PUB".%I ("_Tran-Id" int, "_Time-Stamp" zoned, "_Change-Sequence" bigint, "_Operation" int,
    "_Continuation-Position" int DEFAULT 0, "_ArrayIndex" int DEFAULT 0, "_Fragment" int DEFAULT 0,
    PRIMARY KEY ("_Change-Sequence", "_Operation", "_Continuation-Position"))', changes);
  FOR field IN
    SELECT f.*, format_type(atttypid, atttypmod) AS declared, EXISTS (SELECT FROM "PUB"."_Index-Field" WHERE "_Field-recid" = f.rowid) AS identifying
    FROM "PUB"."_Field" f JOIN pg_attribute ON attrelid = format('"PUB".%I', name)::regclass AND attname = "_Field-Name"
    WHERE "_File-recid" = source.rowid AND "_Field-Name" <> ALL (omitted) AND "_Data-Type" <> 'clob' ORDER BY "_Order"
  LOOP
    INSERT INTO "PUB"."_Cdc-Field-Policy" VALUES (policy, field."_Field-Physpos", field.rowid, field.identifying::int);
    EXECUTE format('ALTER TABLE "PUB".%I ADD IF NOT EXISTS %I %s', changes, field."_Field-Name", field.declared);
    indexed := concat(indexed, CASE WHEN field.identifying THEN format('%I, ', field."_Field-Name") END);
    names := concat(names, format(', %I', field."_Field-Name"));
    whole := concat(whole, format(', %%1$s.%I', field."_Field-Name"));
    partial := concat(partial, format(', CASE WHEN %L OR OLD.%I IS DISTINCT FROM NEW.%2$I THEN %%1$s.%2$I END', field.identifying, field."_Field-Name"));
  END LOOP;
  EXECUTE format('CREATE INDEX ON "PUB".%I (%s"_Change-Sequence")', changes, indexed);
  PERFORM describe(changes);
  SELECT string_agg(CASE WHEN position(format(', %I,', attname) IN names || ',') > 0 THEN format('OLD.%I IS DISTINCT FROM NEW.%1$I', attname) ELSE 'false' END,
    ', ' ORDER BY attnum) INTO flags FROM pg_attribute WHERE attrelid = format('"PUB".%I', changes)::regclass AND attnum > 7;
  EXECUTE format($trigger$
    CREATE OR REPLACE FUNCTION %1$I() RETURNS trigger LANGUAGE plpgsql AS $body$
    DECLARE sequence bigint;
    BEGIN
      IF NOT EXISTS (SELECT FROM "PUB"."_Cdc-Table-Policy", "PUB"."_Database-Feature" WHERE "_Policy-Id" = %3$L AND "_Policy-State" = 0
        AND "_DBFeature_Name" = 'Change Data Capture' AND "_DBFeature_Active" = '1') THEN
        RETURN NULL;
      ELSIF TG_OP = 'INSERT' THEN
        sequence := track(%2$s, %3$L, 1);
        %5$s 1 %6$s WHERE %4$s > 1;
      ELSIF TG_OP = 'DELETE' THEN
        sequence := track(%2$s, %3$L, 2);
        %5$s 2 %7$s WHERE %4$s > 1;
      ELSE
        sequence := track(%2$s, %3$L, 4, field_map(%10$s));
        %5$s 4 %8$s WHERE %4$s > 1;
        %5$s 3 %9$s WHERE %4$s > 2;
      END IF;
      RETURN NULL;
    END $body$;
    CREATE OR REPLACE TRIGGER cdc AFTER INSERT OR UPDATE OR DELETE ON "PUB".%11$I FOR EACH ROW EXECUTE FUNCTION %1$I()$trigger$,
    changes, source."_File-Number", policy, level,
    format('INSERT INTO "PUB".%I ("_Tran-Id", "_Time-Stamp", "_Change-Sequence", "_Operation" %s) SELECT txid_current(), stamp(), sequence,', changes, names),
    format(whole, 'NEW'), format(whole, 'OLD'), format(partial, 'NEW'), format(partial, 'OLD'), flags, name);
END $$;

-- PostgreSQL hides an uncommitted row, where OpenEdge makes its reader wait and
-- then fail. A login that is no administrator fails so on the rows listed here.
CREATE TABLE locked (number int, sequence bigint);
CREATE SEQUENCE lock_timeouts;
CREATE FUNCTION unlocked(int, bigint) RETURNS boolean LANGUAGE plpgsql SECURITY DEFINER AS $$ BEGIN
  IF EXISTS (SELECT FROM locked WHERE number = $1 AND sequence = $2) THEN
    PERFORM nextval('lock_timeouts');
    RAISE 'Failure getting record lock on a record from table PUB._Cdc-Change-Tracking.' USING ERRCODE = 'HY000';
  END IF;
  RETURN true;
END $$;
ALTER TABLE "PUB"."_Cdc-Change-Tracking" ENABLE ROW LEVEL SECURITY;
CREATE POLICY locks ON "PUB"."_Cdc-Change-Tracking" USING (unlocked("_Source-Table-Number", "_Change-Sequence"));
GRANT USAGE ON SCHEMA "PUB", sysprogress TO PUBLIC;
GRANT SELECT ON sysprogress.syscalctable TO PUBLIC;

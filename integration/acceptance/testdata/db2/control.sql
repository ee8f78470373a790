-- Capture's control tables, with the columns that ctcast or the stand-in uses.
CREATE SCHEMA "ASN";
CREATE TABLE "ASN"."IBMSNAP_REGISTER" (
  SOURCE_OWNER varchar(128) NOT NULL, SOURCE_TABLE varchar(128) NOT NULL, SOURCE_VIEW_QUAL smallint NOT NULL,
  GLOBAL_RECORD char(1) NOT NULL, SOURCE_STRUCTURE smallint NOT NULL, SOURCE_CONDENSED char(1) NOT NULL, SOURCE_COMPLETE char(1) NOT NULL,
  CD_OWNER varchar(128), CD_TABLE varchar(128), PHYS_CHANGE_OWNER varchar(128), PHYS_CHANGE_TABLE varchar(128),
  CD_OLD_SYNCHPOINT bytea, CD_NEW_SYNCHPOINT bytea, DISABLE_REFRESH smallint NOT NULL, SYNCHPOINT bytea, SYNCHTIME timestamp,
  ARCH_LEVEL char(4) NOT NULL, BEFORE_IMG_PREFIX varchar(4), CONFLICT_LEVEL char(1), CHG_UPD_TO_DEL_INS char(1), CHGONLY char(1), RECAPTURE char(1),
  OPTION_FLAGS char(4) NOT NULL, STOP_ON_ERROR char(1), STATE char(1), STATE_INFO char(8),
  UNIQUE (SOURCE_OWNER, SOURCE_TABLE, SOURCE_VIEW_QUAL));
CREATE TABLE "ASN"."IBMSNAP_UOW" (
  IBMSNAP_COMMITSEQ bytea NOT NULL, IBMSNAP_LOGMARKER timestamp NOT NULL, UNIQUE (IBMSNAP_COMMITSEQ, IBMSNAP_LOGMARKER));
CREATE TABLE "ASN"."IBMSNAP_PRUNCNTL" (
  TARGET_SERVER char(18) NOT NULL, TARGET_OWNER varchar(128) NOT NULL, TARGET_TABLE varchar(128) NOT NULL, SYNCHTIME timestamp, SYNCHPOINT bytea,
  SOURCE_OWNER varchar(128) NOT NULL, SOURCE_TABLE varchar(128) NOT NULL, SOURCE_VIEW_QUAL smallint NOT NULL,
  APPLY_QUAL char(18) NOT NULL, SET_NAME char(18) NOT NULL, CNTL_SERVER char(18) NOT NULL, TARGET_STRUCTURE smallint NOT NULL,
  PHYS_CHANGE_OWNER varchar(128), PHYS_CHANGE_TABLE varchar(128), MAP_ID varchar(10) NOT NULL UNIQUE);
CREATE TABLE "ASN"."IBMSNAP_PRUNE_SET" (
  TARGET_SERVER char(18) NOT NULL, APPLY_QUAL char(18) NOT NULL, SET_NAME char(18) NOT NULL, SYNCHTIME timestamp, SYNCHPOINT bytea NOT NULL,
  UNIQUE (TARGET_SERVER, APPLY_QUAL, SET_NAME));
CREATE TABLE "ASN"."IBMSNAP_SIGNAL" (
  SIGNAL_TIME timestamp NOT NULL, SIGNAL_TYPE varchar(30) NOT NULL, SIGNAL_SUBTYPE varchar(30), SIGNAL_INPUT_IN varchar(500), SIGNAL_STATE char(1) NOT NULL);
CREATE TABLE "ASN"."IBMSNAP_RESTART" (CAPTURE_FIRST_SEQ bytea NOT NULL);
CREATE TABLE "ASN"."IBMSNAP_CAPPARMS" (RETENTION_LIMIT integer, COMMIT_INTERVAL integer, STARTMODE varchar(10));
INSERT INTO "ASN"."IBMSNAP_CAPPARMS" VALUES (10080, 30, 'WARMSI');

-- Db2's special registers are this table's columns.
CREATE SCHEMA SYSIBM;
CREATE VIEW SYSIBM.SYSDUMMY1 AS SELECT 'SHOP'::varchar(18) AS CURRENT_SERVER, 53000::numeric(6) AS CURRENT_TIMEZONE;
GRANT SELECT ON SYSIBM.SYSDUMMY1 TO PUBLIC;
GRANT USAGE ON SCHEMA "ASN", SYSIBM TO PUBLIC;

-- What both platforms' catalogs are made from.
CREATE SCHEMA sim;
CREATE VIEW sim.tables AS
  SELECT c.oid, n.nspname::varchar(128) AS owner, c.relname::varchar(128) AS name, c.reltuples::bigint AS estimate,
    timestamp '2020-01-01' + c.oid::bigint * interval '1 second' AS created,
    timestamp '2020-01-01' + c.xmin::text::bigint * interval '1 second' AS altered,
    CASE WHEN c.relhastriggers THEN 'Y' ELSE 'N' END::char(1) AS logged, CASE WHEN c.relrowsecurity THEN 'R' ELSE ' ' END::char(1) AS control
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid >= 16384 AND c.relkind = 'r' AND n.nspname <> 'sim';
CREATE TABLE sim.types (pg regtype, luw varchar(128), zos char(8), length integer);
INSERT INTO sim.types VALUES ('int2', 'SMALLINT', 'SMALLINT', 2), ('int4', 'INTEGER', 'INTEGER', 4), ('int8', 'BIGINT', 'BIGINT', 8),
  ('float4', 'REAL', 'FLOAT', 4), ('float8', 'DOUBLE', 'FLOAT', 8), ('numeric', 'DECIMAL', 'DECIMAL', NULL),
  ('bpchar', 'CHARACTER', 'CHAR', NULL), ('varchar', 'VARCHAR', 'VARCHAR', NULL), ('bytea', 'VARCHAR', 'VARCHAR', 16), ('text', 'CLOB', 'CLOB', 1048576),
  ('date', 'DATE', 'DATE', 4), ('time', 'TIME', 'TIME', 3), ('timestamp', 'TIMESTAMP', 'TIMESTMP', 10);
CREATE VIEW sim.columns AS
  SELECT t.oid, t.owner, t.name AS tablename, a.attnum, y.luw, y.zos, y.pg = 'bytea'::regtype AS bits,
    CASE WHEN a.attname LIKE 'ibmsnap%' THEN upper(a.attname) ELSE a.attname END::varchar(128) AS name,
    COALESCE(y.length, CASE y.luw WHEN 'DECIMAL' THEN (a.atttypmod - 4) >> 16 ELSE a.atttypmod - 4 END) AS length,
    CASE y.luw WHEN 'DECIMAL' THEN (a.atttypmod - 4) & 65535 WHEN 'TIMESTAMP' THEN 6 ELSE 0 END AS scale,
    CASE WHEN a.attnotnull THEN 'N' ELSE 'Y' END::char(1) AS nullable
  FROM sim.tables t JOIN pg_attribute a ON a.attrelid = t.oid AND a.attnum > 0 JOIN sim.types y ON y.pg = a.atttypid;
CREATE VIEW sim.indexes AS
  SELECT t.owner, t.name AS tablename, i.indexrelid::text::varchar(128) AS name, i.indrelid, i.indkey,
    CASE WHEN i.indisprimary THEN 'P' WHEN i.indisunique THEN 'U' ELSE 'D' END::char(1) AS rule
  FROM sim.tables t JOIN pg_index i ON i.indrelid = t.oid;
CREATE VIEW sim.keys AS
  SELECT i.owner, i.name AS indexname, k.place::integer,
    CASE WHEN a.attname LIKE 'ibmsnap%' THEN upper(a.attname) ELSE a.attname END::varchar(128) AS name
  FROM sim.indexes i, unnest(i.indkey) WITH ORDINALITY k(attnum, place), pg_attribute a WHERE a.attrelid = i.indrelid AND a.attnum = k.attnum;

CREATE SCHEMA SYSCAT;
CREATE SCHEMA SYSIBMADM;
GRANT USAGE ON SCHEMA SYSCAT, SYSIBMADM TO PUBLIC;
CREATE VIEW SYSCAT.TABLES (TABSCHEMA, TABNAME, TYPE, CREATE_TIME, ALTER_TIME, CARD, DATACAPTURE, CONTROL, SECPOLICYID, CODEPAGE) AS
  SELECT owner, name, 'T'::char(1), created, altered, estimate, logged, control, 0, 1208 FROM sim.tables;
CREATE VIEW SYSCAT.COLUMNS (TABSCHEMA, TABNAME, COLNAME, COLNO, TYPENAME, LENGTH, SCALE, NULLS, CODEPAGE, TYPESTRINGUNITS, STRINGUNITSLENGTH) AS
  SELECT owner, tablename, name, attnum - 1, luw, CASE units WHEN 'CODEUNITS32' THEN 4 * length ELSE length END, scale, nullable, codepage,
    units, CASE WHEN units IS NOT NULL THEN length END FROM sim.columns;
CREATE VIEW SYSCAT.INDEXES (INDSCHEMA, INDNAME, TABSCHEMA, TABNAME, UNIQUERULE, CREATE_TIME) AS SELECT owner, name, owner, tablename, rule, created FROM sim.indexes;
CREATE VIEW SYSCAT.INDEXCOLUSE (INDSCHEMA, INDNAME, COLNAME, COLSEQ, COLORDER) AS SELECT owner, indexname, name, place, 'A'::char(1) FROM sim.keys;
CREATE VIEW SYSCAT.CONTROLS (TABSCHEMA, TABNAME, COLNAME, CONTROLTYPE, ENABLE, ALTER_TIME) AS
  SELECT t.owner, t.name, m.name, 'C'::char(1), m.enabled, m.at FROM sim.masks m JOIN sim.tables t ON t.oid = m.target;
CREATE VIEW SYSCAT.DATAPARTITIONS (TABSCHEMA, TABNAME, STATUS) AS
  SELECT owner, name, ''::varchar(32) FROM sim.tables UNION ALL SELECT t.owner, t.name, p.status FROM sim.partitions p JOIN sim.tables t ON t.oid = p.target;
CREATE VIEW SYSIBMADM.DB_HISTORY (EID, TABSCHEMA, TABNAME, OPERATION, END_TIME) AS
  SELECT u.id::bigint, t.owner, t.name, CASE WHEN u.kind IN ('R', 'S', 'Y', 'Z') THEN 'L' ELSE 'G' END::char(1), to_char(u.at, 'YYYYMMDDHH24MISS')::varchar(14)
  FROM sim.utilities u JOIN sim.tables t ON t.oid = u.target;

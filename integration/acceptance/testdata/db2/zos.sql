CREATE VIEW SYSIBM.SYSTABLES (CREATOR, NAME, TYPE, CREATEDTS, ALTEREDTS, CARDF, DATACAPTURE, CONTROL, SECURITY_LABEL, ENCODING_SCHEME, DBNAME, TSNAME) AS
  SELECT owner, name, 'T'::char(1), created, altered, estimate::float8, logged, control, ' '::char(1), 'U'::char(1), 'SHOP'::varchar(24), oid::text::varchar(24) FROM sim.tables;
CREATE VIEW SYSIBM.SYSCOLUMNS (TBCREATOR, TBNAME, NAME, COLNO, COLTYPE, LENGTH, SCALE, NULLS, FOREIGNKEY, CCSID) AS
  SELECT owner, tablename, name, attnum, zos, length, scale, nullable, CASE WHEN bits THEN 'B' ELSE ' ' END::char(1), codepage FROM sim.columns;
CREATE VIEW SYSIBM.SYSINDEXES (CREATOR, NAME, TBCREATOR, TBNAME, UNIQUERULE, IX_EXTENSION_TYPE, CREATEDTS) AS
  SELECT owner, name, owner, tablename, rule, ' '::char(1), created FROM sim.indexes;
CREATE VIEW SYSIBM.SYSKEYS (IXCREATOR, IXNAME, COLNAME, COLSEQ, ORDERING) AS SELECT owner, indexname, name, place, 'A'::char(1) FROM sim.keys;
CREATE VIEW SYSIBM.SYSCONTROLS (TBSCHEMA, TBNAME, COLNAME, CONTROL_TYPE, ENABLE, ALTEREDTS) AS
  SELECT t.owner, t.name, m.name, 'M'::char(1), m.enabled, m.at FROM sim.masks m JOIN sim.tables t ON t.oid = m.target;
CREATE VIEW SYSIBM.SYSCOPY (DBNAME, TSNAME, ICTYPE, "timestamp") AS SELECT 'SHOP'::char(8), target::oid::text::char(8), kind, at FROM sim.utilities;

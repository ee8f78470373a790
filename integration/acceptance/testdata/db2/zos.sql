CREATE VIEW SYSIBM.SYSTABLES (CREATOR, NAME, TYPE, CREATEDTS, ALTEREDTS, CARDF, DATACAPTURE, CONTROL, SECURITY_LABEL) AS
  SELECT owner, name, 'T'::char(1), created, altered, estimate::float8, logged, control, ' '::char(1) FROM sim.tables;
CREATE VIEW SYSIBM.SYSCOLUMNS (TBCREATOR, TBNAME, NAME, COLNO, COLTYPE, LENGTH, SCALE, NULLS, FOREIGNKEY) AS
  SELECT owner, tablename, name, attnum, zos, length, scale, nullable, CASE WHEN bits THEN 'B' ELSE ' ' END::char(1) FROM sim.columns;
CREATE VIEW SYSIBM.SYSINDEXES (CREATOR, NAME, TBCREATOR, TBNAME, UNIQUERULE, IX_EXTENSION_TYPE) AS
  SELECT owner, name, owner, tablename, rule, ' '::char(1) FROM sim.indexes;
CREATE VIEW SYSIBM.SYSKEYS (IXCREATOR, IXNAME, COLNAME, COLSEQ, ORDERING) AS SELECT owner, indexname, name, place, 'A'::char(1) FROM sim.keys;

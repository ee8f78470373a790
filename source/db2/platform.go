package db2

import (
	"context"
	"errors"

	"github.com/ctcast/ctcast/source"
)

// platform has the statements that read one Db2 platform's catalog. Their results have
// the same columns on every platform.
type platform struct {
	name string
	// tables has TSCHEMA, TNAME, CREATED, ALTERED, ESTIMATE, LOGGED, SCHEME, FILTERED
	// and MASKED, which is when the newest mask in force was altered.
	tables string
	// columns has TSCHEMA, TNAME, CNAME, PLACE, CTYPE, CLENGTH, CSCALE, CNULLS, SUBTYPE, CPAGE, UNITS and UNITSLENGTH.
	columns string
	// keys has TSCHEMA, TNAME, KSCHEMA, KNAME, KRULE, CNAME and PLACE, for every index.
	keys string
	// masks has TSCHEMA, TNAME and CNAME, for every enabled mask.
	masks string
	// traces have TSCHEMA, TNAME and the parts of a value, by their names in source.Capture.Traces.
	traces map[string]string
	// catalog names the tables that those read.
	catalog []string
}

const luw = "luw"

func linuxUnixWindows() *platform {
	return &platform{
		name:    luw,
		catalog: []string{"SYSCAT.TABLES", "SYSCAT.COLUMNS", "SYSCAT.INDEXES", "SYSCAT.INDEXCOLUSE", "SYSCAT.CONTROLS", "SYSCAT.DATAPARTITIONS", "SYSIBMADM.DB_HISTORY"},
		tables: `(SELECT TABSCHEMA AS TSCHEMA, TABNAME AS TNAME, CREATE_TIME AS CREATED, ALTER_TIME AS ALTERED, CARD AS ESTIMATE, DATACAPTURE AS LOGGED,
CASE WHEN CODEPAGE = 1208 THEN 'U' ELSE ' ' END AS SCHEME, CASE WHEN SECPOLICYID > 0 OR CONTROL IN ('R', 'B') THEN 1 ELSE 0 END AS FILTERED,
CASE WHEN CONTROL IN ('C', 'B') THEN (SELECT MAX(M.ALTER_TIME) FROM SYSCAT.CONTROLS M
  WHERE M.TABSCHEMA = B.TABSCHEMA AND M.TABNAME = B.TABNAME AND M.CONTROLTYPE = 'C' AND M.ENABLE = 'Y') END AS MASKED
FROM SYSCAT.TABLES B WHERE TYPE = 'T')`,
		columns: `(SELECT TABSCHEMA AS TSCHEMA, TABNAME AS TNAME, COLNAME AS CNAME, COLNO AS PLACE, TYPENAME AS CTYPE, LENGTH AS CLENGTH, SCALE AS CSCALE,
NULLS AS CNULLS, CASE WHEN CODEPAGE = 0 THEN 'B' ELSE ' ' END AS SUBTYPE, CODEPAGE AS CPAGE, TYPESTRINGUNITS AS UNITS, STRINGUNITSLENGTH AS UNITSLENGTH FROM SYSCAT.COLUMNS)`,
		keys: `(SELECT I.TABSCHEMA AS TSCHEMA, I.TABNAME AS TNAME, I.INDSCHEMA AS KSCHEMA, I.INDNAME AS KNAME, I.UNIQUERULE AS KRULE, K.COLNAME AS CNAME, K.COLSEQ AS PLACE
FROM SYSCAT.INDEXES I JOIN SYSCAT.INDEXCOLUSE K ON K.INDSCHEMA = I.INDSCHEMA AND K.INDNAME = I.INDNAME WHERE K.COLORDER <> 'I')`,
		masks: `(SELECT TABSCHEMA AS TSCHEMA, TABNAME AS TNAME, COLNAME AS CNAME FROM SYSCAT.CONTROLS WHERE CONTROLTYPE = 'C' AND ENABLE = 'Y')`,
		traces: map[string]string{
			traceIndex: `(SELECT TABSCHEMA AS TSCHEMA, TABNAME AS TNAME, MAX(CREATE_TIME) AS LATEST FROM SYSCAT.INDEXES WHERE UNIQUERULE <> 'D' GROUP BY TABSCHEMA, TABNAME)`,
			// A load has its entry from its start, and changes it at its end.
			traceUtility: `(SELECT TABSCHEMA AS TSCHEMA, TABNAME AS TNAME, MAX(EID) AS LATEST, MAX(END_TIME) AS ENDED FROM SYSIBMADM.DB_HISTORY
WHERE OPERATION = 'L' GROUP BY TABSCHEMA, TABNAME)`,
			// The rows of an attached partition appear only with SET INTEGRITY, long after the ALTER TABLE.
			tracePartition: `(SELECT TABSCHEMA AS TSCHEMA, TABNAME AS TNAME, COUNT(*) AS VISIBLE FROM SYSCAT.DATAPARTITIONS WHERE STATUS = '' GROUP BY TABSCHEMA, TABNAME)`,
		},
	}
}

func zOS() *platform {
	return &platform{
		name:    "zos",
		catalog: []string{"SYSIBM.SYSTABLES", "SYSIBM.SYSCOLUMNS", "SYSIBM.SYSINDEXES", "SYSIBM.SYSKEYS", "SYSIBM.SYSCONTROLS", "SYSIBM.SYSCOPY"},
		tables: `(SELECT CREATOR AS TSCHEMA, NAME AS TNAME, CREATEDTS AS CREATED, ALTEREDTS AS ALTERED, CARDF AS ESTIMATE, DATACAPTURE AS LOGGED,
ENCODING_SCHEME AS SCHEME, CASE WHEN SECURITY_LABEL = 'R' OR CONTROL IN ('R', 'B') THEN 1 ELSE 0 END AS FILTERED,
CASE WHEN CONTROL IN ('C', 'B') THEN (SELECT MAX(M.ALTEREDTS) FROM SYSIBM.SYSCONTROLS M
  WHERE M.TBSCHEMA = B.CREATOR AND M.TBNAME = B.NAME AND M.CONTROL_TYPE = 'M' AND M.ENABLE = 'Y') END AS MASKED
FROM SYSIBM.SYSTABLES B WHERE TYPE = 'T')`,
		columns: `(SELECT TBCREATOR AS TSCHEMA, TBNAME AS TNAME, NAME AS CNAME, COLNO AS PLACE, COLTYPE AS CTYPE, LENGTH AS CLENGTH, SCALE AS CSCALE,
NULLS AS CNULLS, FOREIGNKEY AS SUBTYPE, CCSID AS CPAGE, ' ' AS UNITS, 0 AS UNITSLENGTH FROM SYSIBM.SYSCOLUMNS)`,
		keys: `(SELECT I.TBCREATOR AS TSCHEMA, I.TBNAME AS TNAME, I.CREATOR AS KSCHEMA, I.NAME AS KNAME, I.UNIQUERULE AS KRULE, K.COLNAME AS CNAME, K.COLSEQ AS PLACE
FROM SYSIBM.SYSINDEXES I JOIN SYSIBM.SYSKEYS K ON K.IXCREATOR = I.CREATOR AND K.IXNAME = I.NAME WHERE K.ORDERING <> ' ' AND I.IX_EXTENSION_TYPE = ' ')`,
		masks: `(SELECT TBSCHEMA AS TSCHEMA, TBNAME AS TNAME, COLNAME AS CNAME FROM SYSIBM.SYSCONTROLS WHERE CONTROL_TYPE = 'M' AND ENABLE = 'Y')`,
		traces: map[string]string{
			traceIndex: `(SELECT TBCREATOR AS TSCHEMA, TBNAME AS TNAME, MAX(CREATEDTS) AS LATEST FROM SYSIBM.SYSINDEXES WHERE UNIQUERULE <> 'D' GROUP BY TBCREATOR, TBNAME)`,
			// These are ALTER, which can rotate a partition; CHECK DATA; a mass delete; RECOVER to a
			// point in time; the four kinds of LOAD; and REORG, which can discard rows.
			traceUtility: `(SELECT B.CREATOR AS TSCHEMA, B.NAME AS TNAME, MAX(Y.TIMESTAMP) AS LATEST
FROM SYSIBM.SYSTABLES B JOIN SYSIBM.SYSCOPY Y ON Y.DBNAME = B.DBNAME AND Y.TSNAME = B.TSNAME
WHERE Y.ICTYPE IN ('A', 'D', 'L', 'P', 'R', 'S', 'Y', 'Z', 'W', 'X') GROUP BY B.CREATOR, B.NAME)`,
		},
	}
}

// findPlatform asks for SYSCAT, which only Linux, Unix and Windows have.
func (s *Source) findPlatform(ctx context.Context) (*platform, error) {
	if known := s.platform.Load(); known != nil {
		return known, nil
	}
	for _, candidate := range []*platform{linuxUnixWindows(), zOS()} {
		_, err := s.db.QueryRow(ctx, `SELECT 1 FROM `+candidate.tables+` T WHERE 1 = 0`, nil)
		if err == nil {
			s.platform.Store(candidate)
			return candidate, nil
		}
		if !errors.Is(err, source.ErrCatalogChanged) {
			return nil, s.forControl(err)
		}
	}
	return nil, errors.New("the database has the catalog of neither Db2 for Linux, Unix and Windows nor Db2 for z/OS; ctcast does not read Db2 for i")
}

package db2

import (
	"context"
	"errors"

	"github.com/ctcast/ctcast/source"
)

// platform has the statements that give its catalog one shape.
type platform struct {
	name string
	// tables has TSCHEMA, TNAME, CREATED, ALTERED, ESTIMATE, LOGGED and GUARDS.
	tables string
	// columns has TSCHEMA, TNAME, CNAME, PLACE, CTYPE, CLENGTH, CSCALE, CNULLS and BITS.
	columns string
	// keys has TSCHEMA, TNAME, KSCHEMA, KNAME, KRULE, CNAME and PLACE, for every index.
	keys string
	// catalog names the tables that those read.
	catalog []string
}

const luw = "luw"

func linuxUnixWindows() *platform {
	return &platform{
		name:    luw,
		catalog: []string{"SYSCAT.TABLES", "SYSCAT.COLUMNS", "SYSCAT.INDEXES", "SYSCAT.INDEXCOLUSE"},
		tables: `(SELECT TABSCHEMA AS TSCHEMA, TABNAME AS TNAME, CREATE_TIME AS CREATED, ALTER_TIME AS ALTERED, CARD AS ESTIMATE, DATACAPTURE AS LOGGED,
CASE WHEN SECPOLICYID > 0 THEN 'R' ELSE CONTROL END AS GUARDS FROM SYSCAT.TABLES WHERE TYPE = 'T')`,
		columns: `(SELECT TABSCHEMA AS TSCHEMA, TABNAME AS TNAME, COLNAME AS CNAME, COLNO AS PLACE, TYPENAME AS CTYPE, LENGTH AS CLENGTH, SCALE AS CSCALE,
NULLS AS CNULLS, CASE WHEN CODEPAGE = 0 THEN 1 ELSE 0 END AS BITS FROM SYSCAT.COLUMNS)`,
		keys: `(SELECT I.TABSCHEMA AS TSCHEMA, I.TABNAME AS TNAME, I.INDSCHEMA AS KSCHEMA, I.INDNAME AS KNAME, I.UNIQUERULE AS KRULE, K.COLNAME AS CNAME, K.COLSEQ AS PLACE
FROM SYSCAT.INDEXES I JOIN SYSCAT.INDEXCOLUSE K ON K.INDSCHEMA = I.INDSCHEMA AND K.INDNAME = I.INDNAME WHERE K.COLORDER <> 'I')`,
	}
}

func zOS() *platform {
	return &platform{
		name:    "zos",
		catalog: []string{"SYSIBM.SYSTABLES", "SYSIBM.SYSCOLUMNS", "SYSIBM.SYSINDEXES", "SYSIBM.SYSKEYS"},
		tables: `(SELECT CREATOR AS TSCHEMA, NAME AS TNAME, CREATEDTS AS CREATED, ALTEREDTS AS ALTERED, CARDF AS ESTIMATE, DATACAPTURE AS LOGGED,
CASE WHEN SECURITY_LABEL = 'R' THEN 'R' ELSE CONTROL END AS GUARDS FROM SYSIBM.SYSTABLES WHERE TYPE = 'T')`,
		columns: `(SELECT TBCREATOR AS TSCHEMA, TBNAME AS TNAME, NAME AS CNAME, COLNO AS PLACE, COLTYPE AS CTYPE, LENGTH AS CLENGTH, SCALE AS CSCALE,
NULLS AS CNULLS, CASE WHEN FOREIGNKEY = 'B' THEN 1 ELSE 0 END AS BITS FROM SYSIBM.SYSCOLUMNS)`,
		keys: `(SELECT I.TBCREATOR AS TSCHEMA, I.TBNAME AS TNAME, I.CREATOR AS KSCHEMA, I.NAME AS KNAME, I.UNIQUERULE AS KRULE, K.COLNAME AS CNAME, K.COLSEQ AS PLACE
FROM SYSIBM.SYSINDEXES I JOIN SYSIBM.SYSKEYS K ON K.IXCREATOR = I.CREATOR AND K.IXNAME = I.NAME WHERE K.ORDERING <> ' ' AND I.IX_EXTENSION_TYPE = ' ')`,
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

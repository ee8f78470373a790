package db2

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/ctcast/ctcast/source"
)

// plan returns the capture that set-up gives a table. Updates are stored as a
// delete and an insert, which shows old values without doubling the columns.
func (s *Source) plan(ctx context.Context, name tableName) (*capture, error) {
	tables, err := s.defineTables(ctx, `TSCHEMA = ? AND TNAME = ?`, s.db.Params(name.schema, name.name))
	origin := tables[name]
	if origin == nil {
		return nil, cmp.Or(err, errChanged(name.String()))
	}
	// The digest tells A_B.C from A.B_C, and keeps the name within Db2's 128 bytes.
	changes := tableName{s.controlSchema, fmt.Sprintf("CD_%.24s_%.4X", name.name, sha256.Sum256([]byte(name.schema+"\x00"+name.name)))}
	stored := slices.DeleteFunc(slices.Clone(origin.columns), func(c column) bool { return !c.capturable() })
	planned := registration{state: active, oldest: sequence{}.end(), definition: definition{changes: changes, splitsUpdates: true}}
	logged := *origin
	logged.dataCapture = "L"
	c := s.newCapture(planned, &logged, &table{tableName: changes, columns: stored})
	// The script goes by what is logged today.
	c.origin = origin
	return c, nil
}

func (c column) capturable() bool { return c.describe().Kind != 0 && c.typeName != "BOOLEAN" }

// script is a set-up script as it is written.
type script struct {
	source *Source
	strings.Builder
	login string
	// narrow says that sequences have ten bytes.
	narrow bool
}

func (w *script) comment(text string)            { w.WriteString("\n-- " + text + "\n") }
func (w *script) say(format string, args ...any) { fmt.Fprintf(&w.Builder, format+";\n", args...) }

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// SetupScript returns the statements that register tables and subscribe the
// pipeline to them. Unlike SQL Server's it always needs the server, for the
// columns of the CD tables.
func (s *Source) SetupScript(ctx context.Context, setup source.Setup) (string, error) {
	login := cmp.Or(setup.Login, s.user)
	switch {
	case login == "":
		return "", errors.New("name the user that ctcast will connect as, with --login or in --source")
	case setup.ManageCapture:
		return "", errors.New("--manage-capture does not apply to Db2; turn it off")
	}
	p, err := s.findPlatform(ctx)
	if err != nil {
		return "", err
	}
	if setup.Platform != "" && !strings.EqualFold(setup.Platform, p.name) {
		return "", fmt.Errorf("the server's platform is %s, not %q; leave --platform out", p.name, setup.Platform)
	}
	captures, err := s.chooseForSetup(ctx, setup)
	if err != nil {
		return "", err
	}
	reached, err := s.progress(ctx)
	if err != nil {
		return "", err
	}
	if !reached.started() {
		return "", errors.New(s.stall(reached))
	}
	w := &script{source: s, login: s.db.Quote(identifier(login)), narrow: reached.width < sequenceBytes}
	w.WriteString("-- Written by ctcast setup-sql. Review it, connect as an administrator, and run: db2 -tvf FILE\n" +
		"-- On a second run, its CREATE statements fail and nothing is harmed.\n")
	if p.name == luw {
		w.login = "USER " + w.login
	}
	if setup.Undo {
		w.undo(captures, setup)
	} else {
		w.prepare(captures, setup)
	}
	// A command processor cuts a script into statements at the ends of lines.
	for _, c := range captures {
		if names := fmt.Sprint(c.origin.tableName, c.changes, c.origin.columns, w.login); strings.ContainsFunc(names, unicode.IsControl) {
			return "", fmt.Errorf("the login or a name in table %q has a control character, which a script cannot hold safely; register it with asnclp", c.origin)
		}
	}
	return w.String(), nil
}

func (s *Source) chooseForSetup(ctx context.Context, setup source.Setup) ([]*capture, error) {
	if _, err := s.Tables(ctx); err != nil {
		return nil, err
	}
	others, err := s.unregistered(ctx)
	if err != nil {
		return nil, err
	}
	registered := map[tableName]*capture{}
	for _, c := range s.listing.Load().captures {
		registered[c.origin.tableName] = c
	}
	chosen, idle := match(setup.Tables, slices.Concat(sortedNames(registered), sortedNames(others)))
	if len(idle) > 0 {
		return nil, fmt.Errorf("%q matches no table; name tables as SCHEMA.TABLE in --tables", idle[0])
	}
	chosen = slices.DeleteFunc(chosen, func(name tableName) bool { return setup.Omits(name.String()) })
	if len(chosen) == 0 && len(setup.Tables) > 0 {
		return nil, source.ErrAllOmitted
	}
	captures := make([]*capture, len(chosen))
	for i, name := range chosen {
		captures[i] = registered[name]
		if captures[i] == nil {
			captures[i], err = s.plan(ctx, name)
			if err != nil {
				return nil, err
			}
		}
	}
	return captures, nil
}

func (w *script) prepare(captures []*capture, setup source.Setup) {
	names := make([]string, len(captures))
	for i, c := range captures {
		names[i] = c.origin.String()
	}
	excluded := setup.Excluded(names)
	for _, c := range captures {
		w.comment(c.origin.String())
		// A needless ALTER TABLE would leave a trace, or even take LONG columns out of the log.
		if !c.origin.logged() || c.origin.dataCapture != "L" && c.hasLongColumns() {
			w.say("%s", w.source.dataCaptureSQL(c))
		}
		if _, registered := w.source.listing.Load().registrations[c.origin.tableName]; !registered {
			w.createChangeTable(c, source.Collation{}.ExpandColumns(excluded[c.origin.String()], source.ColumnNames(c.Columns)))
			w.register(c)
		}
		w.subscribe(c)
	}
	w.comment("The user must exist in the operating system or the directory.")
	if w.source.platform.Load().name == luw {
		w.say(`GRANT CONNECT ON DATABASE TO %s`, w.login)
	}
	for _, right := range w.rights(captures, setup) {
		w.say(`GRANT %s TO %s`, right, w.login)
	}
	w.say(`COMMIT`)
}

func (w *script) rights(captures []*capture, setup source.Setup) (rights []string) {
	tables := slices.Concat(w.source.platform.Load().catalog,
		[]string{w.source.control("REGISTER"), w.source.control("RESTART"), w.source.control("UOW"), w.source.control("CAPPARMS"), w.source.control("PRUNE_SET"),
			w.source.control("PRUNCNTL"), w.source.control("SIGNAL")})
	if setup.Undo {
		// Other pipelines and tables may still need those.
		tables = nil
	} else if setup.Purge {
		rights = append(rights, "UPDATE ON "+w.source.control("PRUNE_SET"))
	}
	for _, c := range captures {
		tables = append(tables, w.source.quoted(c.origin.tableName), w.source.quoted(c.changes))
	}
	for _, table := range tables {
		rights = append(rights, "SELECT ON "+table)
	}
	return rights
}

func (c *capture) hasLongColumns() bool {
	return slices.ContainsFunc(c.origin.columns, func(own column) bool { return own.isLong() && !slices.Contains(c.Uncaptured, own.name) })
}

func (s *Source) dataCaptureSQL(c *capture) string {
	statement := "ALTER TABLE " + s.quoted(c.origin.tableName) + " DATA CAPTURE CHANGES"
	if c.hasLongColumns() {
		statement += " INCLUDE LONGVAR COLUMNS"
	}
	return statement
}

func (s *Source) indexSQL(changes tableName) string {
	return fmt.Sprintf(`CREATE UNIQUE INDEX %s ON %s (IBMSNAP_COMMITSEQ, IBMSNAP_INTENTSEQ)`, s.db.Qualify(changes.schema, changes.name+"X"), s.quoted(changes))
}

// addColumnsSQL makes a CD table capture columns that it lacks.
func (s *Source) addColumnsSQL(c *capture, added []string) string {
	var statements []string
	for _, name := range added {
		own, _ := c.origin.column(name)
		statements = append(statements, fmt.Sprintf("ALTER TABLE %s ADD COLUMN %s %s;", s.quoted(c.changes), s.db.Quote(name), own.declaration()))
	}
	return strings.Join(statements, " ")
}

func ofTable(name tableName) string {
	return fmt.Sprintf(`SOURCE_OWNER = %s AND SOURCE_TABLE = %s AND SOURCE_VIEW_QUAL = 0`, literal(name.schema), literal(name.name))
}

// createChangeTable selects the columns from their table, which gives them its code
// pages and string units whatever the database's defaults are.
func (w *script) createChangeTable(c *capture, excluded []string) {
	sequenceType := "VARCHAR(16)"
	if w.narrow {
		sequenceType = "CHAR(10)"
	}
	list := []string{
		"CAST(X'00' AS " + sequenceType + " FOR BIT DATA) AS IBMSNAP_COMMITSEQ",
		"CAST(X'00' AS " + sequenceType + " FOR BIT DATA) AS IBMSNAP_INTENTSEQ",
		"CAST('I' AS CHAR(1)) AS IBMSNAP_OPERATION",
	}
	for _, column := range c.Columns {
		if !slices.ContainsFunc(excluded, func(name string) bool { return strings.EqualFold(name, column.Name) }) {
			list = append(list, w.source.db.Quote(column.Name))
		}
	}
	options := map[string]string{"A": " CCSID ASCII", "E": " CCSID EBCDIC", "U": " CCSID UNICODE"}[c.origin.scheme]
	if w.source.platform.Load().name == luw {
		options = " ORGANIZE BY ROW" + options
	}
	w.say("CREATE TABLE %s AS (SELECT\n  %s\n  FROM %s) WITH NO DATA%s", w.source.quoted(c.changes), strings.Join(list, ",\n  "), w.source.quoted(c.origin.tableName), options)
	// Statistics taken while it is empty would otherwise make every read a scan.
	w.say("ALTER TABLE %s VOLATILE CARDINALITY", w.source.quoted(c.changes))
	w.say("%s", w.source.indexSQL(c.changes))
}

func (w *script) register(c *capture) {
	w.say(`INSERT INTO %[1]s (SOURCE_OWNER, SOURCE_TABLE, SOURCE_VIEW_QUAL, GLOBAL_RECORD, SOURCE_STRUCTURE, SOURCE_CONDENSED, SOURCE_COMPLETE,
  CD_OWNER, CD_TABLE, PHYS_CHANGE_OWNER, PHYS_CHANGE_TABLE, DISABLE_REFRESH, ARCH_LEVEL, CONFLICT_LEVEL, CHG_UPD_TO_DEL_INS, CHGONLY, RECAPTURE, OPTION_FLAGS, STOP_ON_ERROR, STATE)
  SELECT %[2]s, %[3]s, 0, 'N', 1, 'Y', 'Y', %[4]s, %[5]s, %[4]s, %[5]s, 0, '0801', '0', 'Y', 'N', 'Y', 'NNNN', 'Y', 'I' FROM SYSIBM.SYSDUMMY1
  WHERE NOT EXISTS (SELECT 1 FROM %[1]s WHERE %[6]s)`,
		w.source.control("REGISTER"), literal(c.origin.schema), literal(c.origin.name), literal(c.changes.schema), literal(c.changes.name), ofTable(c.origin.tableName))
}

// subscribe makes Capture keep changes for the pipeline, and starts a
// registration that is not active yet. The pipeline begins level with the slowest
// subscriber, so that it stays known how far pruning may have gone.
func (w *script) subscribe(c *capture) {
	u, zeros := w.source.subscriptionOf(c.origin.tableName), strings.Repeat("00", sequenceBytes)
	if w.narrow {
		zeros = zeros[:20]
	}
	w.say(`INSERT INTO %[1]s (TARGET_SERVER, APPLY_QUAL, SET_NAME, SYNCHTIME, SYNCHPOINT)
  SELECT '%[2]s', '%[3]s', '%[4]s', CURRENT_TIMESTAMP, COALESCE(%[7]s, X'%[5]s')
  FROM %[8]s R WHERE %[9]s AND NOT EXISTS (SELECT 1 FROM %[1]s WHERE %[6]s)`,
		w.source.control("PRUNE_SET"), targetServer, u.qualifier, u.set, zeros, u.where(), w.source.slowestSubscriberSQL(), w.source.control("REGISTER"), ofTable(c.origin.tableName))
	w.say(`INSERT INTO %[1]s (TARGET_SERVER, APPLY_QUAL, SET_NAME, TARGET_OWNER, TARGET_TABLE, TARGET_STRUCTURE, SOURCE_OWNER, SOURCE_TABLE, SOURCE_VIEW_QUAL,
  CNTL_SERVER, PHYS_CHANGE_OWNER, PHYS_CHANGE_TABLE, SYNCHPOINT, SYNCHTIME, MAP_ID)
  SELECT '%[2]s', '%[3]s', '%[4]s', SOURCE_OWNER, SOURCE_TABLE, 8, SOURCE_OWNER, SOURCE_TABLE, 0, '%[2]s', PHYS_CHANGE_OWNER, PHYS_CHANGE_TABLE, X'%[5]s', CURRENT_TIMESTAMP,
  (SELECT CAST(COALESCE(MAX(CAST(MAP_ID AS INTEGER)), 0) + 1 AS VARCHAR(10)) FROM %[1]s)
  FROM %[7]s WHERE %[8]s AND NOT EXISTS (SELECT 1 FROM %[1]s WHERE %[6]s)`,
		w.source.control("PRUNCNTL"), targetServer, u.qualifier, u.set, zeros, u.where(), w.source.control("REGISTER"), ofTable(c.origin.tableName))
	w.say(`INSERT INTO %s (SIGNAL_TIME, SIGNAL_TYPE, SIGNAL_SUBTYPE, SIGNAL_INPUT_IN, SIGNAL_STATE)
  SELECT CURRENT_TIMESTAMP, 'CMD', 'CAPSTART', MAP_ID, 'P' FROM %s WHERE %s
  AND EXISTS (SELECT 1 FROM %s WHERE %s AND STATE = 'I')`, w.source.control("SIGNAL"), w.source.control("PRUNCNTL"), u.where(), w.source.control("REGISTER"), ofTable(c.origin.tableName))
}

// undo leaves the registrations, which other subscribers may rely on.
func (w *script) undo(captures []*capture, setup source.Setup) {
	for _, c := range captures {
		w.comment(c.origin.String() + " stays registered. If nothing else reads it, remove that with asnclp's DROP REGISTRATION.")
		for _, table := range []string{"PRUNCNTL", "PRUNE_SET"} {
			w.say(`DELETE FROM %s WHERE %s`, w.source.control(table), w.source.subscriptionOf(c.origin.tableName).where())
		}
	}
	for _, right := range w.rights(captures, setup) {
		w.say(`REVOKE %s FROM %s`, right, w.login)
	}
	w.say(`COMMIT`)
}

package openedge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

const setupHeading = `-- Written by ctcast setup-sql. Review it, and run it as a DBA, as with sqlexp.
-- It can be run again. SQL cannot do the first three steps.
--
-- 1. Add Type II areas for changes and their indexes alone, and enable CDC:
--      proutil DATABASE -C enablecdc area DATA-AREA indexarea INDEX-AREA
--    The database shuts down if they fill, so let ctcast purge.
-- 2. With OpenEdge Management, or with OpenEdge.DataAdmin in ABL, give each table
--    below an active policy of level 3 (Maximum) and a field policy for each field.
--    Make the fields of its primary unique index identifying fields.
-- 3. Create the user, unless it exists:
--      CREATE USER '%s', 'a password';
--    With Dynamic Data Masking, give it a role for each authorization tag, and SELECT on
--      %s
`

const undoHeading = `-- Written by ctcast setup-sql. Review it, and run it as a DBA, as with sqlexp.
-- The policies go on filling their areas. Unless another program reads and purges
-- the changes, deactivate or delete them with OpenEdge Management or ABL.
-- The rights on the system's tables stay, as other pipelines may need them.
`

// SetupScript returns the grants, and says the rest in comments. A table that is
// named without a glob is taken to have the change table's default name.
func (s *Source) SetupScript(ctx context.Context, setup source.Setup) (string, error) {
	login := setup.Login
	if address, err := url.Parse(strings.TrimSpace(s.cfg.URL)); err == nil {
		login = cmp.Or(login, address.User.Username(), "ctcast")
	}
	if setup.Platform != "" || setup.ManageCapture {
		return "", errors.New("--platform and --manage-capture do not apply to OpenEdge; leave them out")
	}
	tables, err := s.expand(ctx, setup.Tables)
	if err != nil {
		return "", err
	}
	tables = slices.DeleteFunc(tables, func(f *file) bool { return setup.Omits(f.String()) })
	if len(tables) == 0 && len(setup.Tables) > 0 {
		return "", source.ErrAllOmitted
	}
	if strings.ContainsFunc(login+strings.Join(namesOf(tables), ""), unicode.IsControl) {
		return "", errors.New("the login or a table's name has a control character; correct --login or --tables")
	}
	var script strings.Builder
	verb := "GRANT"
	preposition := "TO"
	onChanges := "SELECT"
	if setup.Purge || setup.Undo {
		onChanges += ", DELETE"
	}
	grant := func(rights, table string) {
		fmt.Fprintf(&script, "%s %s ON %s %s %s;\n", verb, rights, table, preposition, sqlreader.Quote(login))
	}
	if setup.Undo {
		verb, preposition = "REVOKE", "FROM"
		script.WriteString(undoHeading)
	} else {
		fmt.Fprintf(&script, setupHeading+"\n", strings.ReplaceAll(login, "'", "''"), strings.Join(maskingTables, ", "))
		for _, table := range systemTables(setup.Monitoring) {
			grant("SELECT", table)
		}
		grant(onChanges, trackingTable)
	}
	excluded := setup.Excluded(namesOf(tables))
	for _, f := range tables {
		changes := f.defaultChangeTable()
		if f.current != nil && f.current.changeTable != nil {
			changes = f.current.changeTable
			fmt.Fprintf(&script, "\n-- %s\n", f)
		} else {
			fmt.Fprintf(&script, "\n-- %s. If its policy names another change table, put that name here.\n", f)
		}
		if fields := excluded[f.String()]; len(fields) > 0 && !setup.Undo {
			fmt.Fprintf(&script, "-- Give no field policy to these, which table-settings exclude: %q\n", fields)
		}
		grant("SELECT", f.quoted())
		grant(onChanges, changes.quoted())
	}
	return script.String() + "\nCOMMIT;\n", nil
}

func systemTables(monitoring bool) []string {
	tables := []string{databaseTable, featureTable, fileTable, fieldTable, indexTable, indexFieldTable, policyTable, fieldPolicyTable, transactionTable}
	if monitoring {
		tables = append(tables, storageTable, areaTable, areaStatusTable)
	}
	return tables
}

func (f *file) defaultChangeTable() *file { return &file{owner: publicSchema, name: "CDC_" + f.name} }

// expand asks the server only about globs.
func (s *Source) expand(ctx context.Context, patterns []string) (tables []*file, err error) {
	var files []*file
	if slices.ContainsFunc(patterns, source.IsGlob) {
		files, err = s.readApplicationFiles(ctx)
		if err != nil {
			return nil, fmt.Errorf("cannot expand the globs in --tables: %w; name the tables one by one, or connect as a DBA and name ctcast's user with --login", err)
		}
	}
	for _, pattern := range patterns {
		matches := source.Match(pattern, namesOf(files))
		for _, i := range matches {
			tables = append(tables, files[i])
		}
		owner, name, qualified := strings.Cut(pattern, ".")
		if !qualified {
			owner, name = publicSchema, pattern
		}
		switch {
		case len(matches) > 0:
		case source.IsGlob(pattern) || owner == "" || name == "":
			return nil, fmt.Errorf("%q matches no table; name tables as PUB.Customer in --tables", pattern)
		default:
			tables = append(tables, &file{owner: owner, name: name})
		}
	}
	slices.SortFunc(tables, func(a, b *file) int { return cmp.Compare(a.String(), b.String()) })
	return slices.CompactFunc(tables, func(a, b *file) bool { return a.String() == b.String() }), nil
}

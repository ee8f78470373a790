package sqlserver

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/ctcast/ctcast/internal/client/mssqlclient"
	"github.com/ctcast/ctcast/source"
)

// platform is where a database runs.
type platform string

const (
	ownServer       platform = "sqlserver"
	azureDatabase   platform = "azure-sql"
	managedInstance platform = "azure-mi"
	amazonRDS       platform = "rds"
)

// setup is a source.Setup that has been checked and filled in.
type setup struct {
	source.Setup
	script
	platform platform
	account  mssqlclient.Account
	tables   []tableName
	// excluded has, by table, the names of the columns that are not to be captured.
	excluded map[string][]string
}

type tableName struct{ schema, name string }

func (t tableName) String() string { return t.schema + "." + t.name }

func (t tableName) quoted() string {
	return mssqlclient.QuoteName(t.schema) + "." + mssqlclient.QuoteName(t.name)
}

// SetupScript returns the T-SQL that prepares the database for ctcast, or
// undoes that. The platforms are sqlserver, azure-sql, azure-mi and rds.
func (s *Source) SetupScript(ctx context.Context, request source.Setup) (string, error) {
	u := &setup{Setup: request, account: s.pool.client.Account(), platform: cmp.Or(platform(strings.ToLower(request.Platform)), ownServer)}
	if err := u.checkAccount(); err != nil {
		return "", err
	}
	for _, pattern := range request.Tables {
		tables, err := s.expand(ctx, pattern)
		if err != nil {
			return "", err
		}
		for _, table := range tables {
			if err := cmp.Or(checkName("schema", table.schema), checkName("table", table.name)); err != nil {
				return "", fmt.Errorf("%w; write names in --tables as schema.table", err)
			}
			if !slices.Contains(u.tables, table) && !request.Omits(table.String()) {
				u.tables = append(u.tables, table)
			}
		}
	}
	if len(u.tables) == 0 && len(request.Tables) > 0 {
		return "", source.ErrAllOmitted
	}
	if request.Undo {
		u.writeUndo()
		return u.text.String(), nil
	}
	if err := s.findExcluded(ctx, u); err != nil {
		return "", err
	}
	u.writeSetup()
	return u.text.String(), nil
}

// findExcluded asks the server only about the tables whose excluded columns have a glob.
func (s *Source) findExcluded(ctx context.Context, u *setup) error {
	names := make([]string, len(u.tables))
	for i, t := range u.tables {
		names[i] = t.String()
	}
	u.excluded = u.Excluded(names)
	for _, t := range u.tables {
		listed := u.excluded[t.String()]
		if !slices.ContainsFunc(listed, source.IsGlob) {
			continue
		}
		columns, collation, err := s.columnNames(ctx, t)
		if err != nil {
			return fmt.Errorf("cannot expand the globs that exclude columns of %q: %w; name the columns one by one, "+
				"or connect as an administrator and name ctcast's login with --login", t, err)
		}
		u.excluded[t.String()] = collation.ExpandColumns(listed, columns)
	}
	return nil
}

func (s *Source) columnNames(ctx context.Context, t tableName) (names []string, _ source.Collation, _ error) {
	database, _, err := s.identify(ctx)
	if err != nil {
		return nil, source.Collation{}, err
	}
	err = s.pool.do(ctx, func(c *conn) error {
		names = nil
		return c.query(`SELECT name FROM sys.columns WHERE object_id = `+t.objectID()+` ORDER BY column_id`, nil, func(row record) error {
			names = append(names, row.text(0))
			return nil
		})
	})
	if err == nil && len(names) == 0 {
		err = errors.New("the login cannot see that table")
	}
	return names, database.Collation(), err
}

func (u *setup) checkAccount() error {
	a := &u.account
	a.Login = cmp.Or(u.Login, a.Login)
	switch {
	case a.Proof != mssqlclient.ByEntra && strings.Contains(a.Login, `\`):
		a.Proof = mssqlclient.ByWindows
	case a.Proof == mssqlclient.ByPassword:
		a.Login = cmp.Or(a.Login, "ctcast")
	case a.Proof == mssqlclient.ByWindows:
		return errors.New(`name the Windows account with --login 'DOMAIN\name'`)
	}
	switch {
	case !slices.Contains([]platform{ownServer, azureDatabase, managedInstance, amazonRDS}, u.platform):
		return fmt.Errorf("--platform %.40q is not one of sqlserver, azure-sql, azure-mi and rds", u.Platform)
	case a.Login == "":
		return errors.New("name the Entra ID identity with --login, by its display name")
	case slices.Contains([]string{"sa", "dbo", "cdc", "guest", "public", "sys"}, strings.ToLower(a.Login)):
		return fmt.Errorf("%q is one of the server's own principals; name a login for ctcast alone with --login", a.Login)
	case a.Proof == mssqlclient.ByWindows && (u.platform == azureDatabase || u.platform == managedInstance),
		a.Proof == mssqlclient.ByEntra && u.platform == amazonRDS:
		return fmt.Errorf("there is no script for that kind of login on --platform %s; use a login with a password", u.platform)
	}
	return cmp.Or(checkName("login", a.Login), checkName("database", a.Database))
}

func checkName(kind, name string) error {
	const longest = 128
	units := len(utf16.Encode([]rune(name)))
	validText := utf8.ValidString(name) && !strings.ContainsAny(name, "\x00\uffff")
	if units == 0 || units > longest || !validText {
		return fmt.Errorf("%.140q cannot be the name of a %s, which has 1 to %d characters of Unicode", name, kind, longest)
	}
	return nil
}

const userTablesSQL = `SELECT s.name, t.name, t.object_id, t.is_tracked_by_cdc FROM sys.tables t ` + uncommitted + `
JOIN sys.schemas s ON s.schema_id = t.schema_id
WHERE t.is_ms_shipped = 0 ORDER BY s.name, t.name`

// userTable is a table that the login can see.
type userTable struct {
	tableName
	id      int64
	tracked bool
}

// matchTables returns the tables that some patterns select among those that are kept.
// It passes over history tables, unless someone has enabled CDC on them.
func matchTables(c *conn, patterns []string, keep func(userTable) bool) (matched []userTable, _ error) {
	var tables []userTable
	var names []string
	isHistory, err := historyTables(c)
	if err != nil {
		return nil, err
	}
	err = c.query(userTablesSQL, nil, func(row record) error {
		t := userTable{tableName{row.text(0), row.text(1)}, row.int(2), row.bool(3)}
		if keep(t) && (t.tracked || !isHistory[t.id]) {
			tables, names = append(tables, t), append(names, t.String())
		}
		return nil
	})
	var places []int
	for _, pattern := range patterns {
		places = append(places, source.Match(pattern, names)...)
	}
	for _, i := range slices.Compact(slices.Sorted(slices.Values(places))) {
		matched = append(matched, tables[i])
	}
	return matched, err
}

// expand asks the server only about a glob.
func (s *Source) expand(ctx context.Context, pattern string) (tables []tableName, _ error) {
	table, isGlob := parseTableName(pattern)
	if !isGlob && !source.IsRegexp(pattern) {
		return []tableName{table}, nil
	}
	var matched []userTable
	err := s.pool.do(ctx, func(c *conn) (err error) {
		matched, err = matchTables(c, []string{pattern}, func(userTable) bool { return true })
		return err
	})
	if err == nil && len(matched) == 0 {
		err = errors.New("it matches no table that the login can see")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot expand %q: %w; name the tables one by one, or connect as an administrator and name ctcast's login with --login", pattern, err)
	}
	for _, t := range matched {
		tables = append(tables, t.tableName)
	}
	return tables, nil
}

// parseTableName splits at the first dot outside brackets, where * is a glob.
func parseTableName(text string) (_ tableName, isGlob bool) {
	first, rest, firstGlob := cutName(text, ".")
	if rest == "" {
		return tableName{"dbo", first}, firstGlob
	}
	second, _, secondGlob := cutName(rest[1:], "")
	return tableName{first, second}, firstGlob || secondGlob
}

// cutName reads one name, up to a separator if there is one.
func cutName(text, separator string) (name, rest string, isGlob bool) {
	if inner, bracketed := strings.CutPrefix(text, "["); bracketed {
		// Doubled brackets are masked, so that the first one left is the closing one.
		end := strings.Index(strings.ReplaceAll(inner, "]]", "__"), "]")
		rest = inner[end+1:]
		endsName := rest == "" || separator != "" && strings.HasPrefix(rest, separator)
		if end >= 0 && endsName {
			return strings.ReplaceAll(inner[:end], "]]", "]"), rest, false
		}
	}
	end := len(text)
	if at := strings.Index(text, separator); separator != "" && at >= 0 {
		end = at
	}
	return text[:end], text[end:], strings.Contains(text[:end], "*")
}

// instanceName names the capture instance that the script creates. Its prefix lets the
// undo script leave other readers' instances alone. It ends in a hash if the name alone
// could be another table's.
func (t tableName) instanceName() string {
	const longest = 80
	simple := func(text string) string {
		return strings.Map(func(r rune) rune {
			letter := r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z'
			digit := r >= '0' && r <= '9'
			if letter || digit || r == '_' {
				return r
			}
			return -1
		}, text)
	}
	name := simple(t.schema) + "_" + simple(t.name)
	if name != t.schema+"_"+t.name || strings.Contains(t.schema, "_") || len(name) > longest {
		sum := sha256.Sum256([]byte(foldName(t.quoted())))
		name = fmt.Sprintf("%.*s_%x", longest, name, sum[:4])
	}
	return "ctcast_" + name
}

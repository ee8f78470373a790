package sqlserver

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/ctcast/ctcast/internal/client/mssqlclient"
	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/rowsecurity"
)

// inspected is a table under inspection.
type inspected struct {
	tableName
	id      int64
	capture *source.Capture
	// instance is nil for a table that is yet to be captured.
	instance *instance
	// columns are all that the table has.
	columns []*column
}

func (t inspected) captures(c *column) bool {
	return !c.computed && (t.instance == nil || t.instance.captures(c))
}

func (t inspected) publishes(c *column) bool {
	return slices.ContainsFunc(t.capture.Columns, func(published source.Column) bool { return published.Name == c.name })
}

func (t inspected) columnNames(keep func(*column) bool) (names []string) {
	for _, c := range t.columns {
		if keep(c) {
			names = append(names, c.name)
		}
	}
	return names
}

func (n *inspection) readTables(ctx context.Context, tables []source.Table) error {
	ids := make([]int64, len(tables))
	for i, table := range tables {
		var err error
		ids[i], err = strconv.ParseInt(table.ID, 10, 32)
		if err != nil {
			return fmt.Errorf("table %q is not of this source", table)
		}
	}
	instances := n.source.catalog.Load().instances
	var uncaptured []int64
	for i, table := range tables {
		if instances[table.Captures[0].ID] == nil {
			uncaptured = append(uncaptured, ids[i])
		}
	}
	var columns map[int64][]*column
	err := n.source.pool.do(ctx, func(c *conn) (err error) {
		columns, err = readColumns(c, uncaptured)
		return err
	})
	for i, table := range tables {
		capture := &table.Captures[0]
		t := inspected{tableName: tableName{table.Schema, table.Name}, id: ids[i], capture: capture, instance: instances[capture.ID], columns: columns[ids[i]]}
		if t.instance != nil {
			t.columns = t.instance.sourceColumns
		}
		n.tables = append(n.tables, t)
	}
	return err
}

// checkRights tries the reads themselves, so that every DENY and column grant counts.
func (n *inspection) checkRights(ctx context.Context) error {
	var denials []denial
	defer func() { n.addDenials(denials) }()
	try := func(t inspected, schema, object string, columns []string) error {
		err := n.tryReading(ctx, object, columns)
		switch {
		case errors.Is(err, source.ErrUnreadable):
			denials = append(denials, denial{table: t.String(), schema: schema, object: object, cause: err})
		case errors.Is(err, source.ErrBusy), errors.Is(err, source.ErrCatalogChanged):
			n.add(source.LevelUnavailable, rightsCheck, t.String(), "not checked, as its definition is changing: "+err.Error(), "")
		default:
			return err
		}
		return nil
	}
	for _, t := range n.tables {
		published := t.columnNames(t.publishes)
		if err := try(t, t.schema, t.quoted(), published); err != nil {
			return err
		}
		if t.instance == nil {
			continue
		}
		if err := try(t, "cdc", t.instance.changeName(), append(published, t.instance.orderColumns()...)); err != nil {
			return err
		}
		if err := n.checkGate(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

func (n *inspection) tryReading(ctx context.Context, object string, columns []string) error {
	list := []string{"1"}
	for _, name := range columns {
		list = append(list, mssqlclient.QuoteName(name))
	}
	return n.source.pool.do(ctx, func(c *conn) error {
		_, err := c.queryRow(fmt.Sprintf("SELECT TOP (0) %s FROM %s", strings.Join(list, ", "), object))
		return err
	})
}

// denial is a table, or its change table, that the login cannot read.
type denial struct {
	table, schema, object string
	cause                 error
}

// addDenials gives the denials in one schema one remedy, unless they are few.
func (n *inspection) addDenials(denials []denial) {
	const few = 3
	inSchema := map[string]int{}
	for _, d := range denials {
		inSchema[d.schema]++
	}
	for _, d := range denials {
		remedy := fmt.Sprintf("revoke any DENY, and run: GRANT SELECT ON %s TO %s;", d.object, n.user)
		if inSchema[d.schema] > few {
			remedy = fmt.Sprintf("revoke any DENY, and grant SELECT on each table, or on all of the schema with: GRANT SELECT ON SCHEMA::%s TO %s;",
				mssqlclient.QuoteName(d.schema), n.user)
		}
		n.add(source.LevelProblem, rightsCheck, d.table, d.cause.Error(), remedy)
	}
}

// checkGate only warns: the role guards Microsoft's functions, which ctcast does not call.
func (n *inspection) checkGate(ctx context.Context, t inspected) error {
	role := t.instance.role
	if role == "" || n.owner {
		return nil
	}
	return n.source.pool.do(ctx, func(c *conn) error {
		row, err := c.queryRow(`SELECT IS_MEMBER(CAST(@p1 AS nvarchar(128)))`, role)
		if err == nil && row.int(0) != 1 {
			n.add(source.LevelWarning, rightsCheck, t.String(),
				fmt.Sprintf("its changes are meant for members of role %q, which the login is not; ctcast reads the change table directly, past that gate", role),
				fmt.Sprintf("if it should see them: ALTER ROLE %s ADD MEMBER %s;", mssqlclient.QuoteName(role), n.user))
		}
		return err
	})
}

const columnSetsSQL = `SELECT object_id, name FROM sys.columns ` + uncommitted + ` WHERE is_column_set = 1`

func (n *inspection) checkColumns(ctx context.Context) error {
	for _, t := range n.tables {
		n.checkCollations(t)
		n.checkUncaptured(t)
	}
	return n.source.pool.do(ctx, func(c *conn) error {
		return c.query(columnSetsSQL, nil, func(row record) error {
			if i := slices.IndexFunc(n.tables, func(t inspected) bool { return t.id == row.int(0) }); i >= 0 {
				n.add(source.LevelProblem, columnsCheck, n.tables[i].String(), fmt.Sprintf("CDC cannot be enabled on a table with a column set, as %q is", row.text(1)),
					"drop the column set; its sparse columns can be captured")
			}
			return nil
		})
	})
}

// checkCollations accepts another collation in the database's own code page, since that
// holds the same characters.
func (n *inspection) checkCollations(t inspected) {
	for _, c := range t.columns {
		narrowText := c.systemType == typeChar || c.systemType == typeVarChar
		if narrowText && c.codePage != n.codePage && t.publishes(c) {
			n.add(source.LevelWarning, columnsCheck, t.String(),
				fmt.Sprintf("column %q has collation %s and the database %s, so SQL Server may damage its non-ASCII text while capturing it", c.name, c.collation, n.collation),
				"make it nvarchar, or give it the database's collation; `ctcast audit` finds the rows that differ")
		}
	}
}

func (n *inspection) checkUncaptured(t inspected) {
	if t.instance == nil {
		if computed := t.columnNames(func(c *column) bool { return c.computed }); computed != nil {
			n.add(source.LevelWarning, columnsCheck, t.String(), fmt.Sprintf("computed columns %q will be left out, as CDC never captures their values", computed), "")
		}
		return
	}
	// Added columns get a warning of their own. A user who selects columns already knows
	// that the table has more.
	missing := t.columnNames(func(c *column) bool {
		return !c.computed && !t.captures(c) && !slices.Contains(t.capture.Added, c.name)
	})
	if missing != nil && len(t.capture.Columns) == len(t.instance.columns) {
		n.add(source.LevelWarning, columnsCheck, t.String(), fmt.Sprintf("columns %q are not captured by instance %q, and so not published", missing, t.instance.name),
			"if they are wanted, create a second capture instance that has them")
	}
}

const textLimitSQL = `SELECT CAST(value_in_use AS int) FROM sys.configurations WHERE name = N'max text repl size (B)'`

// checkWrites warns of what the application will no longer be able to do.
func (n *inspection) checkWrites(ctx context.Context) error {
	large := map[int64][]string{}
	for _, t := range n.tables {
		if t.instance == nil {
			n.add(source.LevelWarning, writesCheck, t.String(), "once it is captured, TRUNCATE TABLE and renaming a column will fail",
				"before enabling CDC, change any job that truncates it to use DELETE")
		}
		if names := t.columnNames(func(c *column) bool { return c.isLarge() && t.captures(c) }); names != nil {
			large[t.id] = names
		}
	}
	if len(large) == 0 {
		return nil
	}
	var row record
	err := n.source.pool.do(ctx, func(c *conn) (err error) {
		row, err = c.queryRow(textLimitSQL)
		return err
	})
	if err == nil && row == nil {
		err = errors.New("the server does not show `max text repl size`")
	}
	if err != nil || row.int(0) < 0 || row.int(0) == math.MaxInt32 {
		return err
	}
	for _, t := range n.tables {
		if names := large[t.id]; names != nil {
			n.add(source.LevelWarning, writesCheck, t.String(),
				fmt.Sprintf("with CDC on, the application's writes of over %d bytes to columns %q fail, because of `max text repl size`", row.int(0), names), n.liftLimit())
		}
	}
	return nil
}

func (s server) liftLimit() string {
	switch {
	case s.onRDS:
		return liftLimitOnRDS
	case s.engine == azureEngine:
		return "Azure SQL Database does not let you change that; try such a write on a copy, and if it fails leave the columns out of @captured_column_list"
	}
	return "a sysadmin can run: " + liftLimitSQL
}

// isLarge reports whether `max text repl size` limits the column.
func (c *column) isLarge() bool {
	return c.isOldLOB() || c.length == unlimited && c.systemType != typeCLR
}

// checkRowSecurity passes only tables whose policies or rows it has seen.
func (n *inspection) checkRowSecurity(ctx context.Context) error {
	unverified := 0
	for _, t := range n.tables {
		policy, verified, err := n.verifyRowsVisible(ctx, t)
		hidden, isHidden := errors.AsType[*rowsecurity.HiddenError](err)
		switch {
		case errors.Is(err, source.ErrUnavailable) || ctx.Err() != nil:
			return err
		case isHidden:
			level := source.LevelWarning // its changes flow
			if slices.Contains(n.loading, strconv.FormatInt(t.id, 10)) {
				level = source.LevelProblem
			}
			n.add(level, rowSecurityCheck, t.String(), hidden.Cause+"; it cannot be loaded, repaired or audited", hidden.Remedy)
		case verified:
		case policy == rowsecurity.Filtered:
			n.add(source.LevelWarning, rowSecurityCheck, t.String(), "it has a row-level security policy, and its rows were not counted",
				"exempt the login in the policy's predicate, or the table cannot be loaded, repaired or audited")
		default:
			unverified++
		}
	}
	if unverified > 0 {
		n.add(source.LevelUnavailable, rowSecurityCheck, "", fmt.Sprintf("the login cannot see security policies, and the rows of %d tables were not counted", unverified),
			"to have that checked: GRANT VIEW DEFINITION TO "+n.user+";")
	}
	return nil
}

// verifyRowsVisible does not count the rows of a large table, to keep the check light.
func (n *inspection) verifyRowsVisible(ctx context.Context, t inspected) (policy rowsecurity.Policy, verified bool, err error) {
	const mostRows = 100_000
	policy, rows, err := n.source.policyOn(ctx, t.quoted(), t.id)
	if err != nil || policy == rowsecurity.Unfiltered || rows > mostRows {
		return policy, policy == rowsecurity.Unfiltered, err
	}
	verified, err = n.source.compareCounts(ctx, t.quoted(), policy, rows)
	return policy, verified, err
}

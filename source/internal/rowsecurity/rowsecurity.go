// Package rowsecurity finds out whether SQL Server's row-level security hides
// rows of a table from the login.
//
// The catalog answers if it shows the login every policy, and none filters the
// table. Otherwise the rows are counted, since a policy may be invisible, or may
// exempt the login. No filter applies to the server's own count in sys.partitions.
package rowsecurity

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/source"
)

// Table is a table with a way to ask its server.
type Table struct {
	// Name is quoted and has its schema.
	Name string
	// Query returns the integers in a statement's only row. Name is the statement's @p1.
	Query func(statement string) ([]int64, error)
}

// Policy is what the catalog tells the login about a table's filter.
type Policy int

// The answers of the catalog.
const (
	Unknown Policy = iota
	Unfiltered
	Filtered
)

// A DENY on a policy or its schema hides it despite the right on the database.
const policySQL = `SELECT (SELECT COUNT(*) FROM sys.security_predicates f JOIN sys.security_policies p ON p.object_id = f.object_id
    WHERE f.target_object_id = OBJECT_ID(@p1) AND f.predicate_type = 0 AND p.is_enabled = 1),
  HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'VIEW DEFINITION'),
  (SELECT COUNT(*) FROM sys.database_permissions
    WHERE state_desc = 'DENY' AND permission_name IN ('VIEW DEFINITION', 'CONTROL') AND class IN (1, 3)
      AND (grantee_principal_id = DATABASE_PRINCIPAL_ID() OR IS_MEMBER(USER_NAME(grantee_principal_id)) = 1))`

// Policy asks the catalog, in one statement. It needs SQL Server 2016.
func (t Table) Policy() (Policy, error) {
	row, err := t.Query(policySQL)
	switch {
	case errors.Is(err, source.ErrUnreadable):
		return Unknown, nil // a hardened server denies these views
	case err != nil:
		return Unknown, err
	}
	filters := row[0]
	seesDefinitions := row[1] == 1
	denials := row[2]
	switch {
	case filters > 0:
		return Filtered, nil
	case seesDefinitions && denials == 0:
		return Unfiltered, nil
	}
	return Unknown, nil
}

// HiddenError says that the login does not see every row, or cannot be shown to. It matches source.ErrUnreadable.
type HiddenError struct{ Cause, Remedy string }

func (e *HiddenError) Error() string { return e.Cause + "; " + e.Remedy }
func (*HiddenError) Unwrap() error   { return source.ErrUnreadable }

const (
	storedSQL = `SELECT SUM(rows) FROM sys.partitions WHERE object_id = OBJECT_ID(@p1) AND index_id <= 1`
	// The server's count includes the work of open transactions, so ours must too.
	countSQL = `SELECT COUNT_BIG(*) FROM %s WITH (NOLOCK)`
	// The reference to c.visible makes the server read its own count second, under the lock.
	lockedCountSQL = `SELECT c.visible, (` + storedSQL + ` AND c.visible >= 0) FROM (SELECT COUNT_BIG(*) AS visible FROM %s WITH (TABLOCK, HOLDLOCK)) c`

	// tries is how often a table is counted before its counts are taken to differ.
	tries = 3
	// A table that is quickly counted gets more tries, in the hope of a moment without writes.
	quickTries, quickRows = 12, 100_000
	// mostRowsLocked keeps the wait of the application's writes to a fraction of a second.
	mostRowsLocked = 1_000_000
)

// count is the rows that the login saw, and the least and the most that the server's count was meanwhile.
type count struct{ visible, least, most int64 }

func (c count) steady() bool { return c.least == c.most }
func (c count) agrees() bool { return c.steady() && c.visible == c.least }

// missing is how many rows the login lacked at the least.
func (c count) missing() int64 { return c.least - c.visible }

// CompareCounts fails with a *HiddenError if the login lacks rows, and with
// source.ErrBusy if writes leave that open. exact is false if it passed the
// table only because writes, or a stale count, can explain the difference.
func (t Table) CompareCounts(policy Policy) (exact bool, err error) {
	var counts, steady []count
	for len(steady) < tries && mayCountAgain(counts) {
		c, err := t.count()
		if err != nil || c.agrees() {
			return err == nil, err
		}
		if policy == Unknown && c.visible >= c.most {
			return false, nil
		}
		counts = append(counts, c)
		if c.steady() {
			steady = append(steady, c)
		}
	}
	if len(steady) == tries {
		counts = steady
	}
	last := counts[len(counts)-1]
	written := slices.ContainsFunc(counts, func(c count) bool { return c != last || !c.steady() })
	plainlyHidden := lacksRows(counts)
	undecided := policy == Filtered && written && !plainlyHidden
	if undecided && last.most <= mostRowsLocked {
		last, err = t.countLocked()
		if err != nil || last.agrees() {
			return err == nil, err
		}
		written = false
	}
	switch {
	case !written || plainlyHidden:
		return false, t.mismatch(policy, last)
	case slices.ContainsFunc(counts, func(c count) bool { return c.missing() <= 0 }):
		return false, nil
	}
	return false, source.Errorf(source.ErrBusy, "%s is written too fast to tell whether row-level security hides rows of it; "+
		"if it has no policy, GRANT VIEW DEFINITION TO the login's user shows that", t.Name)
}

func mayCountAgain(counts []count) bool {
	return len(counts) < tries || len(counts) < quickTries && counts[0].most <= quickRows
}

// lacksRows reports whether every count lacks rows, and more than the counts vary by:
// what a filter hides stays hidden, while a row that a writer moves is missed by chance.
func lacksRows(counts []count) bool {
	fewest, most := counts[0].missing(), counts[0].missing()
	for _, c := range counts {
		fewest, most = min(fewest, c.missing()), max(most, c.missing())
	}
	return fewest > most-fewest
}

func (t Table) count() (count, error) {
	var numbers []int64
	for _, statement := range []string{storedSQL, fmt.Sprintf(countSQL, t.Name), storedSQL} {
		row, err := t.Query(statement)
		if err != nil {
			return count{}, err
		}
		numbers = append(numbers, row[0])
	}
	before := numbers[0]
	visible := numbers[1]
	after := numbers[2]
	return count{visible: visible, least: min(before, after), most: max(before, after)}, nil
}

func (t Table) countLocked() (count, error) {
	row, err := t.Query(fmt.Sprintf(lockedCountSQL, t.Name))
	if err != nil {
		return count{}, err
	}
	return count{visible: row[0], least: row[1], most: row[1]}, nil
}

// mismatch leaves the numbers out, so that a hold keeps its text while the table is written.
func (t Table) mismatch(policy Policy, c count) error {
	const exempt = "exempt the login in the predicate of the table's security policy"
	recount := fmt.Sprintf("DBCC UPDATEUSAGE (0, N'%s') WITH COUNT_ROWS", strings.ReplaceAll(t.Name, "'", "''"))
	switch {
	case policy == Unknown:
		return &HiddenError{
			Cause:  "the login sees only some of its rows, going by the server's count of them, as under row-level security",
			Remedy: exempt + "; if it has none, the count is stale: GRANT VIEW DEFINITION TO the login's user, or run " + recount,
		}
	case c.missing() < 0:
		return &HiddenError{
			Cause:  "it has row-level security, and the server's count of its rows is too stale to show that none is hidden",
			Remedy: "run " + recount,
		}
	}
	return &HiddenError{
		Cause:  "the login sees only some of its rows, because of row-level security",
		Remedy: exempt + "; if it is exempt, the server's count of the rows is stale: run " + recount,
	}
}

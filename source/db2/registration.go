package db2

import (
	"context"
	"fmt"
	"strings"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// The states of a registration, besides I for one that has not been started.
const (
	active  = "A"
	stopped = "S"
)

// registration is a table's row in IBMSNAP_REGISTER.
type registration struct {
	definition
	state, stateInfo string
	// oldest is CD_OLD_SYNCHPOINT, after which the CD table is complete. It is
	// zero where the registration was made active by hand.
	oldest source.Position
	// newest is CD_NEW_SYNCHPOINT, the last commit that was put in the CD table, and
	// reported is the progress of the slowest subscriber. Either may be zero.
	newest, reported source.Position
}

// definition is what a read relies on. It is comparable.
type definition struct {
	changes tableName
	// prefix begins the names of before-image columns.
	prefix string
	// splitsUpdates says that an update is stored as a delete and an insert.
	splitsUpdates bool
	// stamp changes when the table or its CD table is altered, masked or created again.
	stamp string
}

// Only the tables that Capture itself reads: no views, and no staging tables.
const registrationsSQL = `SELECT R.SOURCE_OWNER, R.SOURCE_TABLE, R.PHYS_CHANGE_OWNER, R.PHYS_CHANGE_TABLE, R.BEFORE_IMG_PREFIX, R.CHG_UPD_TO_DEL_INS,
R.STATE, R.STATE_INFO, R.CD_OLD_SYNCHPOINT, R.CD_NEW_SYNCHPOINT, %[3]s,
T.CREATED, T.ALTERED, T.MASKED, C.CREATED, C.ALTERED, C.MASKED FROM %[1]s R
LEFT JOIN %[2]s T ON T.TSCHEMA = R.SOURCE_OWNER AND T.TNAME = R.SOURCE_TABLE
LEFT JOIN %[2]s C ON C.TSCHEMA = R.PHYS_CHANGE_OWNER AND C.TNAME = R.PHYS_CHANGE_TABLE
WHERE R.GLOBAL_RECORD = 'N' AND R.SOURCE_VIEW_QUAL = 0 AND R.SOURCE_STRUCTURE IN (1, 7) AND R.PHYS_CHANGE_TABLE IS NOT NULL`

// registrations returns, by their tables, those that meet a further condition.
func (s *Source) registrations(ctx context.Context, and string, params *sqlreader.Params) (map[tableName]registration, error) {
	p, err := s.findPlatform(ctx)
	if err != nil {
		return nil, err
	}
	found := map[tableName]registration{}
	statement := fmt.Sprintf(registrationsSQL, s.control("REGISTER"), p.tables, s.slowestSubscriberSQL()) + and
	err = s.db.Query(ctx, statement, params, func(r sqlreader.Record) error {
		found[nameAt(r, 0)] = registration{
			state: r[6].Text(), stateInfo: r[7].Text(), oldest: positionIn(r[8]), newest: positionIn(r[9]), reported: positionIn(r[10]),
			definition: definition{changes: nameAt(r, 2), prefix: r[4].Text(), splitsUpdates: r[5].Text() == "Y", stamp: joined(r[11:])},
		}
		return nil
	})
	return found, s.forControl(err)
}

// positionIn returns the position after a commit, or the zero Position for NULL.
func positionIn(cell sqlreader.Cell) source.Position {
	if cell.IsNull() {
		return source.Position{}
	}
	return sequenceOf(cell.Bytes()).end()
}

// joined concatenates the text of some cells.
func joined(cells []sqlreader.Cell) string {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = cell.Text()
	}
	return strings.Join(texts, "/")
}

// recheck verifies a read that has ended, and returns the registration as it is now.
// Capture raises CD_OLD_SYNCHPOINT no later than it deletes.
func (s *Source) recheck(ctx context.Context, c *capture, known source.Mark) (registration, progress, error) {
	found, err := s.registrations(ctx, ` AND R.SOURCE_OWNER = ? AND R.SOURCE_TABLE = ?`, s.db.Params(c.origin.schema, c.origin.name))
	if err != nil {
		return registration{}, progress{}, err
	}
	p, err := s.confirmed(ctx, known)
	now := found[c.origin.tableName]
	if err == nil && now.definition != c.definition {
		err = errChanged(c.origin.String())
	}
	return now, p, err
}

func (r registration) remedy() string {
	if r.state == stopped {
		return fmt.Sprintf("Capture stopped the registration with message %q: remove its cause, set STATE to 'I' in IBMSNAP_REGISTER, "+
			"and run the script from `ctcast setup-sql`", r.stateInfo)
	}
	return "the registration awaits a CAPSTART signal, which the script from `ctcast setup-sql` sends"
}

package db2

import (
	"context"
	"fmt"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// The states of a registration, besides I for one that has not been started.
const (
	active  = "A"
	stopped = "S"
)

const retentionRemedy = "raise Capture's RETENTION_LIMIT"

// registration is a table's row in IBMSNAP_REGISTER.
type registration struct {
	definition
	state, stateInfo string
	// oldest is CD_OLD_SYNCHPOINT, after which the CD table is complete. It is
	// zero where the registration was made active by hand.
	oldest source.Position
}

// definition is what a read relies on. It is comparable.
type definition struct {
	changes tableName
	// prefix begins the names of before-image columns.
	prefix string
	// splitsUpdates says that an update is stored as a delete and an insert.
	splitsUpdates bool
	// stamp changes when the table or its CD table is altered or created again.
	stamp string
}

// Only the tables that Capture itself reads: no views, and no staging tables.
const registrationsSQL = `SELECT R.SOURCE_OWNER, R.SOURCE_TABLE, R.PHYS_CHANGE_OWNER, R.PHYS_CHANGE_TABLE, R.BEFORE_IMG_PREFIX, R.CHG_UPD_TO_DEL_INS,
R.STATE, R.STATE_INFO, R.CD_OLD_SYNCHPOINT, T.CREATED, T.ALTERED, C.CREATED, C.ALTERED FROM %[1]s R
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
	err = s.db.Query(ctx, fmt.Sprintf(registrationsSQL, s.control("REGISTER"), p.tables)+and, params, func(r sqlreader.Record) error {
		read := registration{state: r[6].Text(), stateInfo: r[7].Text(), definition: definition{
			changes: nameAt(r, 2), prefix: r[4].Text(), splitsUpdates: r[5].Text() == "Y",
			stamp: r[9].Text() + "/" + r[10].Text() + "/" + r[11].Text() + "/" + r[12].Text(),
		}}
		if !r[8].IsNull() {
			read.oldest = sequenceOf(r[8].Bytes()).end()
		}
		found[nameAt(r, 0)] = read
		return nil
	})
	return found, s.forControl(err)
}

// recheck vouches for a read that has ended, and returns the registration as it
// is now. Capture raises CD_OLD_SYNCHPOINT no later than it deletes.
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

// start is the position after which an active registration has every change.
func (r registration) start(p progress) source.Position {
	if r.oldest.IsZero() {
		return p.coldStart.end()
	}
	return r.oldest
}

// checkComplete fails if changes after a position may be missing from the CD table.
func (r registration) checkComplete(after source.Position, p progress) error {
	switch start := r.start(p); {
	case r.state != active:
		return source.Errorf(source.ErrMissed, "Capture stopped filling %s, so changes after position %s may be missing; %s", r.changes, after, r.remedy())
	case after.Before(start):
		return source.Errorf(source.ErrGap, "pruning or a new start of capture has removed the changes in %s after position %s and up to %s; "+
			"%s", r.changes, after, start, retentionRemedy)
	}
	return nil
}

func (r registration) remedy() string {
	if r.state == stopped {
		return fmt.Sprintf("Capture stopped the registration with message %q: remove its cause, set STATE to 'I' in IBMSNAP_REGISTER, "+
			"and run the script from `ctcast setup-sql`", r.stateInfo)
	}
	return "the registration awaits a CAPSTART signal, which the script from `ctcast setup-sql` sends"
}

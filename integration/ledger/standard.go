package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Adopt is Create for any database. The tables must exist, empty, with the
// columns "id", "slot", "stamp" and "note"; sqlName spells their names. The
// workload changes them a row at a time, in standard SQL.
func Adopt(db *sql.DB, seed uint64, large int, sqlName func(table string) string) *Workload {
	w := newWorkload(db, seed, large)
	w.sqlName = sqlName
	return w
}

func (w *Workload) sendRowByRow(ctx context.Context, statements []statement, ending string) error {
	tx, err := w.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	for _, s := range statements {
		for _, text := range s.rowByRow(w.sqlName) {
			if _, err := tx.ExecContext(ctx, text); err != nil {
				return errors.Join(fmt.Errorf("the workload's transaction failed: %w\n%s", err, text), tx.Rollback())
			}
		}
	}
	if ending == rollback {
		return tx.Rollback()
	}
	return tx.Commit()
}

// rowByRow relies on the order of the steps: deletes, the old versions of
// updates, and then the new versions.
func (s statement) rowByRow(sqlName func(string) string) (texts []string) {
	left := slices.DeleteFunc(slices.Clone(s.steps), func(step Step) bool { return step.Arrives })
	arrived := s.steps[len(left):]
	for len(left) > len(arrived) {
		texts = append(texts, fmt.Sprintf(`DELETE FROM %s WHERE "id" = %d`, sqlName(left[0].Table), left[0].Row.ID))
		left = left[1:]
	}
	// Backwards, so that a key is free before its neighbour moves onto it.
	for i, step := range slices.Backward(arrived) {
		if row := step.Row; len(left) > 0 {
			texts = append(texts, fmt.Sprintf(`UPDATE %s SET %s WHERE "id" = %d`, sqlName(step.Table), assignments(left[i].Row, row), left[i].Row.ID))
		} else {
			texts = append(texts, fmt.Sprintf(`INSERT INTO %s ("id", "slot", "stamp", "note") VALUES (%d, %d, %d, N'%s')`,
				sqlName(step.Table), row.ID, row.Slot, row.Stamp, row.Note))
		}
	}
	return texts
}

func assignments(from, to Row) string {
	set := []string{fmt.Sprintf(`"stamp" = %d`, to.Stamp)}
	if to.ID != from.ID {
		set = append(set, fmt.Sprintf(`"id" = %d`, to.ID))
	}
	if to.Slot != from.Slot {
		set = append(set, fmt.Sprintf(`"slot" = %d`, to.Slot))
	}
	if to.Note != from.Note {
		set = append(set, fmt.Sprintf(`"note" = N'%s'`, to.Note))
	}
	return strings.Join(set, ", ")
}

package producer

import (
	"context"
	"errors"
	"log/slog"

	"github.com/ctcast/ctcast/source"
)

// A verifier compares one kind of evidence in the tables' records with what is
// so now, and returns the cause for each table where the two differ. It records
// the evidence that a table lacks. Check runs it too, so it must not commit.
//
// A mismatch has one of two outcomes. A cause that matches source.ErrStale has
// the table's rows published again and swept; any other holds the table.
type verifier func(ctx context.Context, chosen []choice) (mismatches, error)

type mismatches map[*table]error

func (s *session) verifiers() []verifier {
	return []verifier{s.verifyTopics, s.verifySchemas}
}

// verify runs at every refresh, and so before a session's first event. It returns
// the tables that are not held.
func (s *session) verify(ctx context.Context, chosen []choice, republish, hold func(*table, error)) ([]choice, error) {
	for _, verify := range s.verifiers() {
		found, err := verify(ctx, chosen)
		if err != nil {
			return nil, err
		}
		var passed []choice
		for _, c := range chosen {
			switch cause := found[c.table]; {
			case cause == nil:
			case errors.Is(cause, source.ErrStale):
				republish(c.table, cause)
			default:
				hold(c.table, cause)
				continue
			}
			passed = append(passed, c)
		}
		chosen = passed
	}
	return chosen, nil
}

// republish loads and sweeps a table whose topic may no longer have its rows'
// values, while its changes go on.
func (s *session) republish(t *table, cause error) {
	s.announce(slog.LevelWarn, t, "every row is published again, as "+cause.Error())
	if s.db.RowsLag {
		s.reload(t)
		s.refreshSoon()
		return
	}
	s.stopLoading(t)
	t.Generation++
	t.Load = wholeTable(true)
	t.Load.Generation = t.Generation
	s.unsettle(t)
	s.touched[t] = true
}

func tablesIn(chosen []choice) []*table {
	tables := make([]*table, len(chosen))
	for i, c := range chosen {
		tables[i] = c.table
	}
	return tables
}

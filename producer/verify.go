package producer

import (
	"context"
	"errors"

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
	return []verifier{s.verifyNames, s.verifyTopics, s.verifySchemas, s.verifyDefinitions, s.verifyTraces, s.verifyRetries}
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

func tablesIn(chosen []choice) []*table {
	tables := make([]*table, len(chosen))
	for i, c := range chosen {
		tables[i] = c.table
	}
	return tables
}

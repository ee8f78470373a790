// Package verify compares the evidence in the tables' records with the world, at every
// refresh and so before a session's first event. `ctcast check` runs the same verifiers.
package verify

import (
	"context"
	"errors"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/schemas"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/producer/internal/topics"
	"github.com/ctcast/ctcast/source"
)

// Verifier compares one kind of evidence, and returns the cause for each table where
// the two differ. It records the evidence that a table lacks.
//
// A cause that matches source.ErrStale has the table's rows published again. Any other
// holds the table.
type Verifier func(ctx context.Context, chosen []tables.Choice) (map[*tables.Table]error, error)

// Standard returns the verifiers that a run and a check share, in order.
func Standard(src source.Source, inventory *topics.Inventory, patrol *schemas.Patrol, needsRegistry bool) []Verifier {
	verifiers := []Verifier{Names{src}.verify, inventory.Verify}
	if needsRegistry {
		verifiers = append(verifiers, patrol.Verify)
	}
	return append(verifiers, definitions, traces)
}

// Run calls hold for each table that one of the verifiers would hold, and returns the other tables.
func Run(ctx context.Context, verifiers []Verifier, chosen []tables.Choice, hold func(*tables.Table, error)) ([]tables.Choice, error) {
	for _, verify := range verifiers {
		causes, err := verify(ctx, chosen)
		if err != nil {
			return nil, err
		}
		var passed []tables.Choice
		for _, c := range chosen {
			switch cause := causes[c.Table]; {
			case cause == nil:
			case errors.Is(cause, source.ErrStale):
				c.Table.Doubt().Raise(offsets.DoubtStale, cause.Error())
			default:
				hold(c.Table, cause)
				continue
			}
			passed = append(passed, c)
		}
		chosen = passed
	}
	return chosen, nil
}

// ConfirmStarts corrects the start of each capture to which a table is about to switch,
// since an administrator may have set it back.
func ConfirmStarts(ctx context.Context, src source.Source, plan *tables.Plan) error {
	confirmer, ok := src.(source.StartConfirmer)
	if !ok {
		return nil
	}
	for _, capture := range plan.Catalog().Successors() {
		began, err := confirmer.Began(ctx, capture)
		if err != nil {
			return err
		}
		capture.Start = began
	}
	return nil
}

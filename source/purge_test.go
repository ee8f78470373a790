package source

import (
	"context"
	"errors"
	"testing"
)

func TestAPurgeGoesOnPastATablesOwnFault(t *testing.T) {
	faults := []error{ErrUnreadable, nil}
	tried := 0
	results, err := Purge{Cursors: make([]Cursor, 2)}.Each(t.Context(), func(_ Cursor, result *Purged) error {
		tried++
		result.Rows = int64(tried)
		return faults[tried-1]
	})
	if err != nil || len(results) != 2 {
		t.Fatalf("got %+v, %v", results, err)
	}
	if !errors.Is(results[0].Err, ErrUnreadable) || results[1] != (Purged{Rows: 2}) {
		t.Errorf("got %+v", results)
	}
}

func TestAPurgeStopsAtAFaultOfTheWholeDatabase(t *testing.T) {
	for _, fault := range []error{ErrUnavailable, ErrDiverged} {
		tried := 0
		_, err := Purge{Cursors: make([]Cursor, 2)}.Each(t.Context(), func(Cursor, *Purged) error {
			tried++
			return fault
		})
		if !errors.Is(err, fault) || tried != 1 {
			t.Errorf("%v: got %v after %d tables", fault, err, tried)
		}
	}
}

func TestAPurgeThatIsCancelledBetweenTablesFails(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := Purge{Cursors: make([]Cursor, 2)}.Each(ctx, func(Cursor, *Purged) error {
		cancel()
		return nil
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

package verify

import (
	"context"
	"maps"
	"slices"

	"github.com/ctcast/ctcast/producer/internal/tables"
)

// traces doubts each table on which an operation has left a new trace. The operation
// may have been harmless, so a comparison decides.
func traces(_ context.Context, chosen []tables.Choice) (map[*tables.Table]error, error) {
	for _, c := range chosen {
		if len(c.Capture.Traces) > 0 {
			compareTraces(c.Table, c.Capture.Traces)
		}
	}
	return nil, nil
}

func compareTraces(t *tables.Table, present map[string]string) {
	record := t.Record()
	updated := map[string]string{}
	maps.Copy(updated, record.Traces)
	for _, operation := range slices.Sorted(maps.Keys(present)) {
		was, recorded := record.Traces[operation]
		// An empty value only says that the database has forgotten the operation.
		if recorded && (present[operation] == was || present[operation] == "") {
			continue
		}
		updated[operation] = present[operation]
		if published := record.Columns != nil; recorded && published {
			t.Doubt().RaiseAnew(operation)
		}
	}
	if !maps.Equal(updated, record.Traces) {
		t.SetTraces(updated)
	}
}

package producer

import (
	"context"
	"maps"
	"slices"
)

// verifyTraces doubts each table on which an operation has left a new trace. The
// operation may have been harmless, so a comparison decides.
func (s *session) verifyTraces(_ context.Context, chosen []choice) (mismatches, error) {
	for _, c := range chosen {
		t, changed := c.table, map[string]string{}
		for _, cause := range slices.Sorted(maps.Keys(c.capture.Traces)) {
			now := c.capture.Traces[cause]
			was, recorded := t.Traces[cause]
			// An empty value only says that the database has forgotten the operation.
			if recorded && (now == was || now == "") {
				continue
			}
			changed[cause] = now
			if published := t.Columns != nil; recorded && published {
				s.doubtAnew(t, cause)
			}
		}
		if len(changed) > 0 {
			// Copies of the record share its map, so that is replaced.
			traces := map[string]string{}
			maps.Copy(traces, t.Traces)
			maps.Copy(traces, changed)
			t.Traces = traces
		}
	}
	return nil, nil
}

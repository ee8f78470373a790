package codec

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/ctcast/ctcast/schema"
)

// Version is one form that a table's rows have had in its topic.
type Version struct {
	// Name has its schema's id, or in a format that does not describe itself, its revision.
	Name    string
	Columns []schema.Column
}

// Versions returns those that the state knows of. The present one is last.
func (r *Reader) Versions(ctx context.Context) (versions []Version, _ error) {
	r.mutex.Lock()
	revisions := r.revisions
	r.mutex.Unlock()
	for _, known := range revisions {
		versions = append(versions, Version{fmt.Sprint("Revision ", known.table.Revision), known.columns})
	}
	if len(versions) > 0 {
		return versions, nil
	}
	record := r.schemas.record
	earlier := slices.DeleteFunc(slices.Sorted(maps.Keys(record.Schemas.Fingerprints)), func(id int) bool {
		return id == record.KeySchemaID || id == record.ValueSchemaID
	})
	for _, id := range append(earlier, record.ValueSchemaID) {
		_, columns, err := r.native.Columns(ctx, 0, id)
		if err != nil {
			return nil, err
		}
		versions = append(versions, Version{fmt.Sprint("Schema ", id), columns})
	}
	return versions, nil
}

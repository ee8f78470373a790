package load

import (
	"context"
	"maps"
	"slices"

	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/source"
)

// keyRows maps row keys to rows that have only the key's columns.
type keyRows map[string]source.Row

// decodeKeys ignores another producer's keys.
func decodeKeys(f *feed.Feed, keys [][]byte) keyRows {
	decoded := make(keyRows, len(keys))
	for _, key := range keys {
		if row, err := f.Encoder.DecodeRowKey(key, f.KeyID); err == nil {
			decoded[string(key)] = row
		}
	}
	return decoded
}

func (k keyRows) rows() []source.Row { return slices.Collect(maps.Values(k)) }

func (k keyRows) covers(other keyRows) bool {
	for key := range other {
		if k[key] == nil {
			return false
		}
	}
	return true
}

// finder is a source's FindKeys or FindRows.
type finder func(context.Context, source.RowQuery, []source.Row) ([]source.Row, error)

// lookUp returns the rows that the table has, and takes their keys out of wanted.
// The server takes 'abc' and 'ABC' for one key, and Kafka for two, so a key is
// present only if its bytes are equal.
func (l *Loader) lookUp(ctx context.Context, t *tables.Table, wanted keyRows, find finder) (present []source.Row, _ error) {
	if len(wanted) == 0 {
		return nil, nil
	}
	f := t.Feed()
	query := source.RowQuery{Capture: &f.Capture, Mark: l.opts.Plan.History().Mark(), Key: f.Index.Columns, Limit: f.Limit(source.Limit{})}
	found, err := find(ctx, query, wanted.rows())
	if err != nil {
		return nil, err
	}
	for _, row := range found {
		if key, err := f.Encoder.AppendRowKey(nil, f.KeyID, row); err == nil && wanted[string(key)] != nil {
			delete(wanted, string(key))
			present = append(present, row)
		}
	}
	return present, nil
}

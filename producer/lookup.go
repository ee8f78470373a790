package producer

import (
	"context"
	"maps"
	"slices"

	"github.com/ctcast/ctcast/source"
)

// keyRows maps encoded keys to rows that have only the key's columns.
type keyRows map[string]source.Row

// decodeKeys ignores another producer's keys.
func (f *feed) decodeKeys(keys [][]byte) keyRows {
	decoded := make(keyRows, len(keys))
	for _, key := range keys {
		if row, err := f.encoder.DecodeKey(key, f.keyID); err == nil {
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

type finder func(context.Context, source.RowQuery, []source.Row) ([]source.Row, error)

// lookUp returns the rows that the table has, and takes their keys out of wanted.
// The server takes 'abc' and 'ABC' for one key, and Kafka for two, so a key is
// present only if its bytes are equal.
func (s *session) lookUp(ctx context.Context, t *table, wanted keyRows, find finder) (present []source.Row, err error) {
	if len(wanted) == 0 {
		return nil, nil
	}
	f := t.feed
	found, err := find(ctx, source.RowQuery{Capture: &f.capture, Mark: s.state.Mark, Key: f.index.Columns, Limit: f.fit(source.Limit{})}, wanted.rows())
	if err != nil {
		return nil, err
	}
	for _, row := range found {
		if key, err := f.encoder.AppendKey(nil, f.keyID, row); err == nil && wanted[string(key)] != nil {
			delete(wanted, string(key))
			present = append(present, row)
		}
	}
	return present, nil
}

package load

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/condition"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/internal/keyset"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// sieve narrows a search to the keys whose row in the topic matches a condition. The table
// cannot tell which those are, as it may have lost the rows. So its server is sent their values.
type sieve struct {
	matcher source.RowMatcher
	capture *source.Capture
	only    *source.Condition
	tested  []source.Column
	// records is nil if the topic cannot be decoded, and unreadable then says why.
	records    *codec.Reader
	unreadable error
	// undecided has the tested values of each key's newest row, until the server has judged them.
	undecided map[string]source.Row
}

func (l *Loader) newSieve(t *tables.Table, only *source.Condition) *sieve {
	// A source that takes conditions is a RowMatcher.
	s := &sieve{matcher: l.opts.Source.(source.RowMatcher), capture: &t.Feed().Capture, only: only, tested: only.Columns(), undecided: map[string]source.Row{}}
	topics := l.opts.Topics
	s.records, s.unreadable = statelog.RecordReader(codec.NewDecoder(topics.Registry), topics.Client, topics.Pipeline, new(t.Record()))
	return s
}

// add takes a partition's next record, which is old if it is a row from before the load.
func (s *sieve) add(ctx context.Context, suspects *keyset.Set, rowKey []byte, record *kgo.Record, isOld bool) error {
	const mostUndecided = 4096
	delete(s.undecided, string(rowKey))
	if !isOld {
		return noRoom(suspects.Set(rowKey, false))
	}
	values, err := s.testedValues(ctx, record)
	switch {
	case err != nil:
		return fault.Holdf("the rows of topic %s cannot be read, to find those that match --where: %w", record.Topic, err)
	case values == nil:
		// A suspect too many is only published again.
		return noRoom(suspects.Set(rowKey, true))
	case !condition.MayMatch(s.only, s.tested, values):
		return noRoom(suspects.Set(rowKey, false))
	}
	s.undecided[string(rowKey)] = values
	if len(s.undecided) < mostUndecided {
		return nil
	}
	return s.flush(ctx, suspects)
}

// testedValues returns nil for a record that lacks one of the values, or has it in another form.
func (s *sieve) testedValues(ctx context.Context, record *kgo.Record) (source.Row, error) {
	if s.unreadable != nil {
		return nil, s.unreadable
	}
	message, err := s.records.Decode(ctx, record)
	if errors.Is(err, schema.ErrForeign) {
		return nil, nil
	}
	if err != nil || message.After == nil {
		return nil, err
	}
	values := make(source.Row, len(s.tested))
	for i, tested := range s.tested {
		at := slices.IndexFunc(message.Columns, func(c schema.Column) bool { return c.Name == tested.Name })
		if at < 0 {
			continue // a column that came later is NULL to a consumer
		}
		kind := message.Columns[at].Kind
		sameForm := kind == tested.Kind || kind == source.Millis && tested.Kind == source.DateTime || kind == source.Int32 && tested.Kind == source.Int64
		if !sameForm || message.After[at].State == source.Unavailable {
			return nil, nil
		}
		values[i] = message.After[at]
		values[i].Bytes = slices.Clone(values[i].Bytes)
	}
	return values, nil
}

// flush has the server judge the undecided rows.
func (s *sieve) flush(ctx context.Context, suspects *keyset.Set) error {
	var keys []string
	var rows []source.Row
	for key, row := range s.undecided {
		keys, rows = append(keys, key), append(rows, row)
	}
	clear(s.undecided)
	matches, err := s.matcher.MatchRows(ctx, s.capture, s.only, rows)
	if err != nil {
		return err
	}
	for i, key := range keys {
		if err := suspects.Set([]byte(key), matches[i]); err != nil {
			return noRoom(err)
		}
	}
	return nil
}

package statelog

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/offsets"
)

// spanReader is kafka.Read or kafka.ReadUncommitted.
type spanReader func(context.Context, *kgo.Client, []kafka.Span, func(*kgo.Record) error) error

// search is a look for the latest records of one topic.
type search struct {
	// rest is what has not been read.
	rest  kafka.Span
	found latest
}

// readBackward finds the latest records of some spans, in growing stretches from their ends.
// A search stops early once it has enough, so that the size of its topic does not matter.
func readBackward(ctx context.Context, client *kgo.Client, read spanReader, searches []*search, enough func(latest) bool) error {
	searches = slices.Clone(searches)
	for length := int64(256); ; length *= 2 {
		searches = slices.DeleteFunc(searches, func(s *search) bool { return s.rest.Empty() || enough(s.found) })
		if len(searches) == 0 {
			return nil
		}
		stretches, earlier := make([]kafka.Span, len(searches)), map[string]latest{}
		for i, s := range searches {
			stretches[i], earlier[s.rest.Topic] = s.rest, latest{}
			stretches[i].From = max(s.rest.From, s.rest.To-length)
		}
		err := read(ctx, client, stretches, func(record *kgo.Record) error {
			// The record itself would keep the whole answer of its fetch in memory.
			return earlier[record.Topic].add(&kgo.Record{Key: bytes.Clone(record.Key), Value: bytes.Clone(record.Value), Offset: record.Offset})
		})
		if err != nil {
			return err
		}
		for i, s := range searches {
			maps.Copy(earlier[s.rest.Topic], s.found)
			s.found, s.rest.To = earlier[s.rest.Topic], stretches[i].From
		}
	}
}

func (l latest) hasPipeline() bool { return l[pipelineKey] != nil }

// isWholeState reports whether the records at the end of a topic make earlier ones
// needless: they have the report, and as many tables as the pipeline's record counts.
func (l latest) isWholeState() bool {
	var pipeline offsets.Pipeline
	if !l.hasPipeline() || l[reportKey] == nil || decode(l[pipelineKey].Value, &pipeline) != nil {
		return false
	}
	tables := 0
	for key, record := range l {
		if !strings.HasPrefix(key, tableKeyPrefix) {
			continue
		}
		// The count is out of date if the records end inside a transaction.
		if record.Offset > l[pipelineKey].Offset {
			return false
		}
		if record.Value != nil {
			tables++
		}
	}
	return tables >= pipeline.Tables
}

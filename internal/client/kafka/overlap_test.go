package kafka

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Every third offset has no record, as if it were a marker.
func readTwoInThree(fetched *int) func([]Span, func(*kgo.Record) error) error {
	return func(spans []Span, each func(*kgo.Record) error) error {
		for _, span := range spans {
			for offset := span.From; offset < span.To; offset++ {
				if offset%3 == 0 {
					continue
				}
				*fetched++
				err := each(&kgo.Record{Partition: span.Partition, Offset: offset})
				if errors.Is(err, ErrEndSpan) {
					break
				}
				if err != nil {
					return err
				}
			}
		}
		return nil
	}
}

func TestOverlappingSpansEachGetTheirOwnRecords(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		spans, stops := make([]Span, 6), make([]int64, 6)
		for i := range spans {
			from := random.Int64N(8 * widestGap)
			spans[i] = Span{Partition: random.Int32N(2), From: from, To: from + random.Int64N(2*widestGap) - 100}
			stops[i] = from + random.Int64N(3*widestGap)
		}
		got := make([][]int64, len(spans))
		err := readEach(spans, func(i int, record *kgo.Record) error {
			if record.Offset >= stops[i] || record.Partition != spans[i].Partition {
				return ErrEndSpan
			}
			got[i] = append(got[i], record.Offset)
			return nil
		}, readTwoInThree(new(0)))
		if err != nil {
			t.Fatal(err)
		}
		for i, span := range spans {
			var want []int64
			for offset := span.From; offset < min(span.To, stops[i]); offset++ {
				if offset%3 != 0 {
					want = append(want, offset)
				}
			}
			if !slices.Equal(got[i], want) {
				t.Fatalf("seed %d: span %v got %d records, want %d", seed, span, len(got[i]), len(want))
			}
		}
	}
}

func TestOverlapsAreFetchedOnceAndWideGapsNotAtAll(t *testing.T) {
	const far = 300 * widestGap
	fetched := 0
	spans := []Span{{From: 0, To: 30}, {From: 0, To: 30}, {From: far, To: far + 30}}
	err := readEach(spans, func(int, *kgo.Record) error { return nil }, readTwoInThree(&fetched))
	if err != nil || fetched != 40 {
		t.Fatalf("fetched %d records, want 40; error: %v", fetched, err)
	}
}

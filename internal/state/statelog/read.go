package statelog

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/offsets"
)

var (
	// ErrNoState means that the pipeline has never committed anything.
	ErrNoState = errors.New("no stored state")
	// ErrDamaged means that there is state, but none that can be trusted.
	ErrDamaged = errors.New("the pipeline's state cannot be used")
)

// Read returns a pipeline's state without disturbing it. An open transaction
// may hide later commits, so the result is for looking at, not for resuming.
func Read(ctx context.Context, client *kgo.Client, pipeline string) (*offsets.State, error) {
	return NewReader(client, pipeline).Read(ctx)
}

// Damaged returns the ErrDamaged of a pipeline, with its cause and remedy.
func Damaged(pipeline string, cause error) error {
	if errors.Is(cause, errNewer) {
		return fmt.Errorf("%w: topic %s: %w", ErrDamaged, offsets.Topic(pipeline), cause)
	}
	return fmt.Errorf("%w: topic %s: %w; delete it and start with --adopt-topics to load every table again, "+
		"or restore that topic, after which the tables that have had events since the backup need `ctcast snapshot`",
		ErrDamaged, offsets.Topic(pipeline), cause)
}

// Reader is for reading a pipeline's state again and again: each time it
// fetches only what is new. One goroutine may use it at a time.
type Reader struct {
	// Patience, unless zero, is how long Read and ReadFenced wait for the next record.
	Patience time.Duration

	client   *kgo.Client
	pipeline string

	topicID string
	next    int64
	records latest
	// last is what the records make. It is zero while they have not been decoded.
	last Result
}

// Result is a pipeline's state, or why there is none.
type Result struct {
	State *offsets.State
	Err   error
}

// NewReader returns a reader that has read nothing yet.
func NewReader(client *kgo.Client, pipeline string) *Reader {
	return &Reader{client: client, pipeline: pipeline}
}

// Read returns the state without disturbing the pipeline, like the function Read.
func (r *Reader) Read(ctx context.Context) (*offsets.State, error) {
	return r.read(ctx, kafka.StableSpans)
}

// ReadFenced returns the state from which to resume. The caller must have fenced its
// predecessor. It waits for open transactions, as the last commit may lie behind one.
func (r *Reader) ReadFenced(ctx context.Context) (*offsets.State, error) {
	state, err := r.read(ctx, kafka.Spans)
	if err == nil && len(state.Tables) != state.Pipeline.Tables {
		return nil, Damaged(r.pipeline, fmt.Errorf("it has %d table records instead of %d", len(state.Tables), state.Pipeline.Tables))
	}
	return state, err
}

type spanLister func(context.Context, *kgo.Client, ...string) ([]kafka.Span, error)

func (r *Reader) read(ctx context.Context, list spanLister) (*offsets.State, error) {
	r.last = Result{} // the caller may have changed that state
	if err := readPatiently(ctx, r.client, []*Reader{r}, list, r.Patience); err != nil {
		return nil, err
	}
	return r.last.State, r.last.Err
}

// readPasses brings the readers' results up to date, with requests that they share. It reads
// more of a topic for as long as that grows and the state may be incomplete. Compaction can
// remove a record just before it is read, because a newer one with the same key has been
// written beyond the end of the span.
func readPasses(ctx context.Context, client *kgo.Client, readers []*Reader, list spanLister, read spanReader) error {
	const mostPasses = 20
	for pass := 0; pass < mostPasses && len(readers) > 0; pass++ {
		spans, err := spansOf(ctx, client, readers, list)
		if err != nil {
			return err
		}
		searches := map[*Reader]*search{}
		for r, span := range spans {
			if span.To == r.next && r.last != (Result{}) {
				continue
			}
			if span.To < r.next { // the topic has lost records
				r.forget()
			}
			span.From = max(span.From, r.next)
			searches[r] = &search{rest: span}
		}
		if err := readBackward(ctx, client, read, slices.Collect(maps.Values(searches)), latest.isWholeState); err != nil {
			return err
		}
		readers = nil
		for r, s := range searches {
			// A pass from the start takes long enough for compaction to hide a table's
			// newest record, which the count of tables does not show.
			fromStart := r.next == 0
			r.take(s, spans[r])
			complete := r.last.Err == nil && len(r.last.State.Tables) == r.last.State.Pipeline.Tables && !fromStart
			if !complete {
				readers = append(readers, r)
			}
		}
	}
	return nil
}

// take adds what a search of the topic has found.
func (r *Reader) take(s *search, topic kafka.Span) {
	if !s.rest.Empty() {
		clear(r.records) // the offsets that were skipped may have removed some
	}
	maps.Copy(r.records, s.found)
	r.next = topic.To
	if trimmed := topic.From > 0; len(r.records) == 0 && !trimmed {
		r.last = Result{Err: errNoState(r.pipeline)}
		return
	}
	state, err := r.records.state(r.tablesNotIn(s.found))
	if err != nil {
		err = Damaged(r.pipeline, err)
	}
	r.last = Result{state, err}
}

// tablesNotIn returns, by key, the tables of the last state that have no newer record.
func (r *Reader) tablesNotIn(newer latest) map[string]*offsets.Table {
	if r.last.State == nil {
		return nil
	}
	tables := map[string]*offsets.Table{}
	for i := range r.last.State.Tables {
		table := &r.last.State.Tables[i]
		if key := tableKeyPrefix + table.ID(); newer[key] == nil {
			tables[key] = table
		}
	}
	return tables
}

func (r *Reader) forget() { r.next, r.records, r.last = 0, latest{}, Result{} }

func errNoState(pipeline string) error {
	return fmt.Errorf("%w: pipeline %q has never run on these brokers; check --name, or start it with `ctcast run`", ErrNoState, pipeline)
}

// spansOf returns the span of each reader's topic. A reader that gets none has its error as its result.
func spansOf(ctx context.Context, client *kgo.Client, readers []*Reader, list spanLister) (map[*Reader]kafka.Span, error) {
	names := make([]string, len(readers))
	for i, r := range readers {
		names[i] = offsets.Topic(r.pipeline)
	}
	topics, err := kafka.Describe(ctx, client, names...)
	if err != nil {
		return nil, unreachable{err}
	}
	spans, err := list(ctx, client, slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !topics[name].Exists })...)
	if err != nil {
		return nil, err
	}
	firstPartitions := make(map[string]kafka.Span, len(spans))
	for _, span := range slices.Backward(spans) {
		firstPartitions[span.Topic] = span
	}
	byReader := make(map[*Reader]kafka.Span, len(readers))
	for i, r := range readers {
		topic := topics[names[i]]
		span, listed := firstPartitions[names[i]]
		if !listed {
			r.topicID, r.last = "", Result{Err: cmp.Or(topic.Err, errNoState(r.pipeline))}
			continue
		}
		if topic.ID != r.topicID {
			r.topicID = topic.ID
			r.forget()
		}
		byReader[r] = span
	}
	return byReader, nil
}

// unreachable is a failure of the whole cluster, and not of some topic.
type unreachable struct{ error }

func (u unreachable) Unwrap() error { return u.error }

// IsState reports whether a record of an offsets topic is one from which a pipeline resumes.
func IsState(record *kgo.Record) bool {
	return string(record.Key) == pipelineKey || strings.HasPrefix(string(record.Key), tableKeyPrefix)
}

// Owner returns the owner in the last pipeline record, even if that is not committed.
// Only a process that has fenced all earlier ones can have written it.
func Owner(ctx context.Context, client *kgo.Client, pipeline string) (string, error) {
	r := NewReader(client, pipeline)
	spans, err := spansOf(ctx, client, []*Reader{r}, kafka.Spans)
	if err := cmp.Or(err, r.last.Err); err != nil {
		return "", err
	}
	s := &search{rest: spans[r]}
	if err := readBackward(ctx, client, kafka.ReadUncommitted, []*search{s}, latest.hasPipeline); err != nil {
		return "", err
	}
	var last struct {
		Owner string `json:"owner"`
	}
	if record := s.found[pipelineKey]; record == nil || json.Unmarshal(record.Value, &last) != nil {
		return "", Damaged(pipeline, errors.New("its pipeline record is missing"))
	}
	return last.Owner, nil
}

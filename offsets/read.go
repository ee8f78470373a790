package offsets

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/kafka"
)

var (
	// ErrNoState means that the pipeline has never committed anything.
	ErrNoState = errors.New("no stored state")
	// ErrDamaged means that there is state, but none that can be trusted.
	ErrDamaged = errors.New("the pipeline's state cannot be used")
)

// Read returns a pipeline's state without disturbing it. An open transaction
// may hide later commits, so the result is for looking at, not for resuming.
func Read(ctx context.Context, opts []kgo.Opt, pipeline string) (*State, error) {
	return readState(ctx, opts, pipeline, kafka.StableSpans)
}

// ReadFenced returns the state from which to resume. The caller must have fenced its
// predecessor. It waits for open transactions, as the last commit may lie behind one.
func ReadFenced(ctx context.Context, opts []kgo.Opt, pipeline string) (*State, error) {
	state, err := readState(ctx, opts, pipeline, kafka.Spans)
	if err == nil && len(state.Tables) != state.Pipeline.Tables {
		return nil, Damaged(pipeline, fmt.Errorf("it has %d table records instead of %d", len(state.Tables), state.Pipeline.Tables))
	}
	return state, err
}

// Damaged returns the ErrDamaged of a pipeline, with its cause and remedy.
func Damaged(pipeline string, cause error) error {
	if errors.Is(cause, errNewer) {
		return fmt.Errorf("%w: topic %s: %w", ErrDamaged, Topic(pipeline), cause)
	}
	return fmt.Errorf("%w: topic %s: %w; restore that topic, or delete it and start with --adopt-topics to load every table again",
		ErrDamaged, Topic(pipeline), cause)
}

type spanLister func(context.Context, *kgo.Client, ...string) ([]kafka.Span, error)

func readState(ctx context.Context, opts []kgo.Opt, pipeline string, list spanLister) (*State, error) {
	span, err := spanOf(ctx, opts, pipeline, list)
	if err != nil {
		return nil, err
	}
	records := latest{}
	if err := kafka.Read(ctx, opts, []kafka.Span{span}, records.add); err != nil {
		return nil, err
	}
	if len(records) == 0 && span.From == 0 {
		return nil, errNoState(pipeline)
	}
	state, err := records.state()
	if err != nil {
		return nil, Damaged(pipeline, err)
	}
	return state, nil
}

func errNoState(pipeline string) error {
	return fmt.Errorf("%w: pipeline %q has never run on these brokers; check --name, or start it with `ctcast run`", ErrNoState, pipeline)
}

func spanOf(ctx context.Context, opts []kgo.Opt, pipeline string, list spanLister) (kafka.Span, error) {
	client, err := kafka.Connect(ctx, opts)
	if err != nil {
		return kafka.Span{}, err
	}
	defer client.Close()
	name := Topic(pipeline)
	topics, err := kafka.Describe(ctx, client, name)
	switch {
	case err != nil:
		return kafka.Span{}, err
	case topics[name].Err != nil:
		return kafka.Span{}, topics[name].Err
	case !topics[name].Exists:
		return kafka.Span{}, errNoState(pipeline)
	}
	spans, err := list(ctx, client, name)
	if err != nil {
		return kafka.Span{}, err
	}
	if len(spans) == 0 {
		return kafka.Span{}, errNoState(pipeline)
	}
	return spans[0], nil
}

// Owner returns the id in the last pipeline record, committed or not: only a
// process that has fenced all earlier ones can have written it.
func Owner(ctx context.Context, opts []kgo.Opt, pipeline string) (string, error) {
	span, err := spanOf(ctx, opts, pipeline, kafka.Spans)
	if err != nil {
		return "", err
	}
	records := latest{}
	if err := kafka.ReadUncommitted(ctx, opts, []kafka.Span{span}, records.add); err != nil {
		return "", err
	}
	var last struct {
		Owner string `json:"owner"`
	}
	if record := records[pipelineKey]; record == nil || json.Unmarshal(record.Value, &last) != nil {
		return "", Damaged(pipeline, errors.New("its pipeline record is missing"))
	}
	return last.Owner, nil
}

package statelog

import (
	"context"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/offsets"
)

// failureKey is the key of the report of a start that failed. The process that writes it
// has not fenced the others, so the report is not part of the state. It counts only
// while it is the topic's last record.
const failureKey = "failure"

// WriteFailure stores the report of a pipeline that could not start. It creates the
// offsets topic if need be, and does not disturb a process that runs the pipeline.
func WriteFailure(ctx context.Context, opts []kgo.Opt, pipeline string, replicationFactor int, report offsets.Report) error {
	record, err := ReportRecord(pipeline, report)
	if err != nil {
		return err
	}
	record.Key = []byte(failureKey)
	// An idempotent write could not be given up when ctx ends.
	client, err := kafka.Connect(ctx, opts, kgo.DisableIdempotentWrite())
	if err != nil {
		return err
	}
	defer client.Close()
	if _, err := kafka.Ensure(ctx, client, kafka.OffsetsSpec(record.Topic, replicationFactor)); err != nil {
		return err
	}
	return client.ProduceSync(ctx, record).FirstErr()
}

// Failures returns what WriteFailure left, for those pipelines that have not written since.
// It leaves out whatever it cannot read.
func Failures(ctx context.Context, client *kgo.Client, pipelines []string) map[string]*offsets.Report {
	if len(pipelines) == 0 {
		return nil // to the client, no topics means all
	}
	topics := make([]string, len(pipelines))
	for i, pipeline := range pipelines {
		topics[i] = offsets.Topic(pipeline)
	}
	var spans []kafka.Span
	for _, partitions := range kafka.ReachableSpans(ctx, client, topics...) {
		spans = append(spans, partitions[0])
	}
	// The marker of a dead process's transaction may follow the report.
	const lastFew = 4
	ends, _ := kafka.CutEnds(spans, lastFew)
	failures := map[string]*offsets.Report{}
	err := kafka.ReadUncommitted(ctx, client, ends, func(record *kgo.Record) error {
		pipeline := strings.TrimSuffix(record.Topic, offsets.Topic(""))
		delete(failures, pipeline)
		if string(record.Key) == failureKey {
			failures[pipeline] = decodeReport(record.Value)
		}
		return nil
	})
	if err != nil {
		return nil
	}
	return failures
}

package commit

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/backoff"
	"github.com/ctcast/ctcast/internal/client/kafka"
)

// awaitListed waits until the client lists the partitions that a transaction has written to.
//
// franz-go sends a topic's first records a moment before it lists the topic's partitions, and
// a commit overlooks those that are not listed. If it finds none, it aborts and reports success.
func awaitListed(ctx context.Context, client *kgo.Client, written []kafka.Span) error {
	for len(written) > 0 {
		// A partition that has taken a record keeps its last leader through any later error.
		if leader, _, _ := client.PartitionLeader(written[0].Topic, written[0].Partition); leader >= 0 {
			written = written[1:]
		} else if err := backoff.Sleep(ctx, time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

package statelog

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/offsets"
)

// readPatiently may take any time, so long as records keep coming. With zero patience it waits for them for ever.
func readPatiently(ctx context.Context, client *kgo.Client, readers []*Reader, list spanLister, patience time.Duration) error {
	if patience == 0 {
		return readPasses(ctx, client, readers, list, kafka.Read)
	}
	bounded, cancel := context.WithCancel(ctx)
	defer cancel()
	timer := time.AfterFunc(patience, cancel)
	defer timer.Stop()
	err := readPasses(bounded, client, readers, list, func(ctx context.Context, client *kgo.Client, spans []kafka.Span, each func(*kgo.Record) error) error {
		return kafka.Read(ctx, client, spans, func(record *kgo.Record) error {
			timer.Reset(patience)
			return each(record)
		})
	})
	if err != nil && bounded.Err() != nil && ctx.Err() == nil {
		return fmt.Errorf("%w: no record of topic %s came for %v; bring its broker back if that is down, "+
			"stop any other producer that holds a transaction open on it, or abort a hanging transaction with kafka-transactions.sh",
			kafka.ErrStalled, offsets.Topic(readers[0].pipeline), patience)
	}
	return err
}

package takeover

import (
	"context"
	"fmt"
	"regexp"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/format/codec"
)

// supportedRelease finds "3.0.8" in "3.0.8.Final".
var supportedRelease = regexp.MustCompile(`^[123]\.\d+\.\d+`)

// findRelease learns which version of Debezium wrote the newest event, and examines the topics
// as that one writes them, unless the user has chosen a version.
func (x *examiner) findRelease(ctx context.Context) error {
	// These are enough to get past a run of tombstones and markers.
	const lastOffsets = 100
	ends, _ := kafka.CutEnds(x.spans, lastOffsets)
	reader := x.newReader()
	var newest time.Time
	err := kafka.Read(ctx, x.client, ends, func(record *kgo.Record) error {
		if record.Value == nil || x.format.Flatten.Enabled || !record.Timestamp.After(newest) {
			return nil
		}
		// A record that cannot be read is refused when its topic is examined.
		if fields, err := reader.Read(ctx, record.Value); err == nil && fields.Source.Version != "" {
			x.release, newest = supportedRelease.FindString(fields.Source.Version), record.Timestamp
		}
		return nil
	})
	// Such events are from before an upgrade to 2.0, which the connector's configuration has seen.
	if codec.IsLegacy(x.release) != codec.IsLegacy(x.format.Debezium.Version) {
		x.release = ""
	}
	isChosen := x.format.Debezium.Version != "" && !x.connector.VersionIsGuess
	if err != nil || x.release == "" || isChosen {
		return err
	}
	x.format.Debezium.Version = x.release
	pipeline := *x.pipeline
	pipeline.Feeds.Format, pipeline.Side.Format = x.format, x.format
	x.pipeline = &pipeline
	if err := codec.Validate(x.format); err != nil {
		return fmt.Errorf("the connector is Debezium %s: %w", x.release, err)
	}
	return nil
}

// Version returns the release of Debezium that the pipeline is to match, or "" for the default.
func (t *Takeover) Version() string { return t.examiner.format.Debezium.Version }

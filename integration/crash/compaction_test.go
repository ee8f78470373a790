package crash_test

import (
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

func TestTopicWhoseLastTombstonesRealKafkaHasRemovedGoesOn(t *testing.T) {
	r := rig.NewTopics(t, harness.RealKafka())
	r.CatchUp()
	r.Exec("DELETE dbo.items WHERE id > 10")
	r.CatchUp()
	for name, value := range map[string]string{"delete.retention.ms": "0", "min.compaction.lag.ms": "0", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"} {
		r.SetTopicConfig(r.Items, name, value)
	}
	r.Await("the tombstones to expire", func() bool {
		r.WriteUncommitted(r.StrayRecords(1)...)() // as only a write ends a segment
		return len(r.Records(r.Items)) == 10
	})
	r.WantUndisturbed()
}

package gap_test

import (
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness/rig"
)

// Only a record's value tells its row, and the lost state described the columns of that.
func TestAnAdoptedTopicWithASharedKeyIsSweptOfRowsWithOlderColumns(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ flags, hold string }{
		{flags: "--format avro --tombstones off"},
		{flags: "--format debezium-avro --tombstones off"},
		{flags: "--format debezium-json --flatten"},
		{flags: "--format avro --flatten", hold: "does not tell its row"},
	} {
		t.Run(c.flags, func(t *testing.T) {
			r, flags := rig.New(t), strings.Fields(c.flags)
			r.CreateWithRows("dbo.items", 5)
			r.Configure("dbo.items", "{key: [n], key-uniqueness: shared}")
			r.CatchUp(flags...)
			r.Exec("DELETE dbo.items WHERE id = 5; ALTER TABLE dbo.items ADD more int")
			r.AddInstance("dbo.items", "second")
			r.Exec("UPDATE dbo.items SET more = 1 WHERE id = 4")
			r.CatchUp(flags...)
			r.DeleteTopic(r.OffsetsTopic())
			r.Exec("DELETE dbo.items WHERE id = 1; UPDATE dbo.items SET n = 7 WHERE id = 2")
			r.Capture()
			before := len(r.Records(r.Topic("dbo.items")))

			flags = append(flags, "--adopt-topics")
			if c.hold != "" {
				r.WantText(r.CatchUpWithHold("dbo.items", flags...), c.hold, "offsets reset")
				return
			}
			r.CatchUp(flags...)
			const loaded, swept = 3, 2
			if added := len(r.Records(r.Topic("dbo.items"))) - before; added != loaded+swept {
				t.Errorf("the topic got %d records, want %d rows and %d deletes", added, loaded, swept)
			}
		})
	}
}

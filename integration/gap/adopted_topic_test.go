package gap_test

import (
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

func TestAdoptedTopicKeepsItsKeysWhereTheyWereBeforePartitionsWereAdded(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.Exec("CREATE TABLE dbo.a (id int PRIMARY KEY); INSERT dbo.a SELECT value FROM GENERATE_SERIES(1, 30)")
	env.EnableCDC("dbo.a")
	env.CatchUp("--partitions", "2")
	if _, err := env.Admin.CreatePartitions(t.Context(), 3, env.Topic("dbo.a")); err != nil {
		t.Fatal(err)
	}
	if _, err := env.Admin.DeleteTopic(t.Context(), env.OffsetsTopic()); err != nil {
		t.Fatal(err)
	}
	env.CatchUp("--adopt-topics")

	records, homes := env.Records(env.Topic("dbo.a")), map[string]int32{}
	if len(records) != 60 {
		t.Fatalf("the topic has %d records, want two loads of 30", len(records))
	}
	for _, record := range records {
		if home, seen := homes[string(record.Key)]; seen && home != record.Partition {
			t.Fatalf("key %x is in partitions %d and %d", record.Key, home, record.Partition)
		}
		homes[string(record.Key)] = record.Partition
	}
}

package integration_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

func TestStreamingOutlastsTheLossOfABroker(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs Unix signals")
	}
	t.Parallel()
	env := harness.New(t, harness.KafkaCluster())
	env.Exec(`CREATE TABLE dbo.steps (id int PRIMARY KEY)`)
	env.EnableCDC("dbo.steps")
	env.Stream("--snapshot", "never", "--partitions", "1", "--transaction-timeout", "10s")
	var want []string
	step := func(fault error) {
		t.Helper()
		if fault != nil {
			t.Fatal(fault)
		}
		env.Exec(`INSERT dbo.steps VALUES (@p1)`, len(want))
		want = append(want, fmt.Sprintf("c {id=%d}", len(want)))
	}
	step(nil)
	env.AwaitEvents("dbo.steps", len(want))
	topics, err := env.Admin.ListTopics(t.Context(), env.Topic("dbo.steps"))
	partition := topics[env.Topic("dbo.steps")].Partitions[0]
	if err != nil || len(partition.Replicas) != 3 {
		t.Fatalf("the topic has the replicas %v: %v", partition.Replicas, err)
	}
	leader := env.Cluster.Brokers[partition.Leader]

	step(leader.Freeze())
	step(leader.Thaw())
	step(leader.Kill())
	env.AwaitEvents("dbo.steps", len(want))

	step(leader.Restart())
	env.Cluster.AwaitWhole()
	for _, proxy := range env.Cluster.Proxies {
		proxy.Cut()
	}
	step(nil)
	env.AwaitEvents("dbo.steps", len(want))
	env.WantEvents("dbo.steps", want...)
}

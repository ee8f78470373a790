package torture_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/ctcast/ctcast/integration/ledger"
)

// strikeCopy returns the copy that runs the victim. A fault on top takes any
// that is free, which may be the one that is taking over.
func (f *fault) strikeCopy() *member {
	f.await("a copy to run the pipeline", func() bool {
		f.awaitWork()
		for _, c := range f.copies {
			if f.isFree(c) && (c.runs(f.victim) || f.onTop && strings.Contains(c.Stderr(), "joined the group")) {
				f.member = c
			}
		}
		return f.member != nil
	})
	f.record()
	return f.member
}

func (f *fault) isFree(c *member) bool {
	return !slices.ContainsFunc(f.active, func(other *fault) bool { return other.member == c })
}

func killCopy(f *fault) {
	c := f.strikeCopy()
	c.mayExit = true
	c.Kill()
	f.sleep(0, time.Second)
	f.start(c)
}

func stopCopy(f *fault) { f.restart(f.strikeCopy()) }

func (f *fault) restart(c *member) {
	c.mayExit = true
	c.Signal(syscall.SIGTERM)
	f.await("the copy to stop", func() bool { return !c.Running() })
	// Another fault may have kept a pipeline from starting, which the exit code then tells.
	result := c.Wait()
	namesPipeline := result.Code == 1 && strings.Contains(result.Stderr, "\nctcast: pipeline ")
	if result.Code != 0 && !namesPipeline {
		f.t.Fatalf("a copy that was told to stop exited with %d", result.Code)
	}
	f.sleep(0, 500*time.Millisecond)
	f.start(c)
}

func freezeCopyBriefly(f *fault) { f.freezeCopy(50*time.Millisecond, timeout/2) }
func freezeCopyForLong(f *fault) { f.freezeCopy(timeout+timeout/10, 2*timeout) }

func (f *fault) freezeCopy(least, most time.Duration) {
	c := f.strikeCopy()
	c.Freeze()
	f.sleep(least, most)
	c.Thaw()
}

func loseTransactionCoordinator(f *fault) {
	f.loseBroker(func(ctx context.Context) (int32, error) {
		id := "ctcast." + f.victim.Name
		found := f.Admin.FindTxnCoordinators(ctx, id)[id]
		return found.NodeID, found.Err
	})
}

func loseGroupCoordinator(f *fault) {
	f.loseBroker(func(ctx context.Context) (int32, error) {
		found := f.Admin.FindGroupCoordinators(ctx, f.Name)[f.Name]
		return found.NodeID, found.Err
	})
}

func losePartitionLeader(f *fault) {
	topic := []string{f.victim.OffsetsTopic(), f.victim.Topic(ledger.Hot)}[f.random.IntN(2)]
	f.loseBroker(func(ctx context.Context) (int32, error) {
		topics, err := f.Admin.ListTopics(ctx, topic)
		partition := topics[topic].Partitions[0]
		if err == nil && len(partition.Replicas) != len(f.Cluster.Brokers) {
			f.t.Errorf("%s has the replicas %v", topic, partition.Replicas)
		}
		if err == nil && partition.Leader < 0 {
			err = fmt.Errorf("%s has no leader", topic)
		}
		return partition.Leader, err
	})
}

// loseBroker freezes and kills by turns. The broker stays away until the victim works without it.
func (f *fault) loseBroker(find func(context.Context) (int32, error)) {
	f.awaitWork()
	var id int32
	f.await("Kafka to name the broker", func() bool {
		var failed error
		f.offload("find the broker", func(ctx context.Context) error {
			id, failed = find(ctx)
			return nil
		})
		return failed == nil
	})
	broker := f.Cluster.Brokers[id]
	lose, restore, how := broker.Freeze, broker.Thaw, " frozen"
	f.brokerLosses++
	if f.brokerLosses%2 == 0 {
		lose, restore, how = broker.Kill, broker.Restart, " killed"
	}
	f.name += how
	f.strike()
	f.must(lose())
	f.await("the pipeline to work without the broker", func() bool { return f.victim.watch.workingSince(f.at) })
	f.must(restore())
	f.offload("the cluster to be whole", f.Cluster.AwaitWhole)
	f.log("is over")
}

package integration_test

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ctcast/ctcast/integration/harness"
)

func TestGroupOutlivesCopiesThatStopDieFreezeOrAreCutOff(t *testing.T) {
	t.Parallel()
	r := newFleetRig(t, 2)
	first := r.join()
	r.awaitShares(first)
	for _, p := range r.pipelines {
		r.startWriting(p)
	}
	joinBeside := func(old *harness.Process, flags ...string) *harness.Process {
		t.Helper()
		added := r.join(flags...)
		r.awaitShares(old, added)
		r.awaitFlow()
		return added
	}

	killed := joinBeside(first)
	if released := strings.Count(first.Stderr(), "pipeline released"); released != 1 {
		t.Errorf("%d pipelines were stopped to move one", released)
	}
	r.wantKafkaToShowShares(2)
	first.Stop()
	r.awaitShares(killed)

	frozen := joinBeside(killed)
	killed.Kill()
	r.awaitShares(frozen)

	link := r.ProxyKafka()
	cutOff := joinBeside(frozen, "--brokers", link.URL)
	frozen.Freeze()
	r.awaitShares(cutOff)
	r.awaitFlow()
	frozen.Thaw()
	r.awaitShares(frozen, cutOff)

	link.BlackHole()
	r.awaitShares(frozen)
	r.awaitFlow()
	link.Heal()
	r.awaitShares(frozen, cutOff)
	r.verify(frozen, cutOff)
}

// wantKafkaToShowShares looks at the group as Kafka's own tools do.
func (r *fleetRig) wantKafkaToShowShares(members int) {
	r.t.Helper()
	r.Await("Kafka to show each pipeline's offsets topic as assigned", func() bool {
		groups, err := r.Admin.DescribeGroups(r.t.Context(), r.Name)
		r.must(err)
		assigned := groups.AssignedPartitions()
		return len(groups[r.Name].Members) == members && len(assigned) == len(r.pipelines) && assigned.Lookup(r.OffsetsTopic(), 0)
	})
}

func isGroupRequest(key kmsg.Key) bool {
	return key == kmsg.JoinGroup || key == kmsg.SyncGroup || key == kmsg.Heartbeat
}

func TestGroupOwnerComesBackAfterAStaleCopyFencesIt(t *testing.T) {
	t.Parallel()
	r := newFleetRig(t, 1)
	p := r.pipelines[0]
	// The stale copy is held up just before it fences, and hears no more of the group.
	var deaf atomic.Bool
	held, release := context.WithCancel(t.Context())
	defer release()
	link := r.ProxyKafka()
	link.OnRequest(func(key kmsg.Key) harness.Fate {
		if key == kmsg.InitProducerID {
			deaf.Store(true)
			<-held.Done()
		}
		if deaf.Load() && isGroupRequest(key) {
			return harness.LoseRequest
		}
		return harness.Deliver
	})
	stale := r.join("--brokers", link.URL)
	r.Await("the first copy to be about to fence", deaf.Load)
	owner := r.join()
	r.awaitShares(owner)
	p.AwaitCaughtUp()
	release()
	stale.AwaitOutput("pipeline started")

	r.startWriting(p)
	owner.AwaitOutput("another copy took")
	stale.AwaitOutput("another copy took")
	r.awaitShares(owner, stale)
	r.awaitFlow()
	link.OnRequest(nil)
	stale.AwaitOutput("pipeline released")
	if starts := p.logged(stale, "pipeline started"); starts != 1 {
		t.Errorf("the stale copy took the pipeline %d times", starts)
	}
	r.verify(stale, owner)
}

func TestGroupPipelineFlowsWhileTheCoordinatorIsAway(t *testing.T) {
	t.Parallel()
	r := newFleetRig(t, 1)
	p, link := r.pipelines[0], r.ProxyKafka()
	alone := r.join("--brokers", link.URL, "--listen", "127.0.0.1:0")
	r.startWriting(p)
	link.OnRequest(func(key kmsg.Key) harness.Fate {
		if isGroupRequest(key) {
			return harness.LoseRequest
		}
		return harness.Deliver
	})
	alone.AwaitOutput("out of touch with the group")
	awaitProbe(t, r.Env, alone, "/readyz", http.StatusServiceUnavailable)
	r.wantKafkaToShowNoMembers()
	r.awaitFlow()
	link.OnRequest(nil)
	awaitProbe(t, r.Env, alone, "/readyz", http.StatusOK)
	r.verify(alone)
	if starts := p.logged(alone, "pipeline started"); starts != 1 {
		t.Errorf("the pipeline started %d times", starts)
	}
}

func (r *fleetRig) wantKafkaToShowNoMembers() {
	r.t.Helper()
	r.Await("Kafka to drop the copy", func() bool {
		groups, err := r.Admin.DescribeGroups(r.t.Context(), r.Name)
		r.must(err)
		return len(groups[r.Name].Members) == 0
	})
}

func TestGroupGivesAPipelineToTheCopyThatCanRunIt(t *testing.T) {
	t.Parallel()
	r := newFleetRig(t, 2)
	shared, added := r.pipelines[0], r.pipelines[1]
	link := shared.ProxySource()
	link.Refuse()
	// Only this copy's file has the added pipeline, and it cannot reach the other's source.
	r.Set("source__"+shared.Name, link.URL)
	limited := r.join("--listen", "127.0.0.1:0")
	r.Set("source__"+shared.Name, "")
	r.Await("retries", func() bool { return shared.logged(limited, "pipeline failed") > 1 && added.runsOn(limited) })
	r.Await("the failed pipeline to show", func() bool {
		return strings.Contains(awaitProbe(t, r.Env, limited, "/readyz", http.StatusServiceUnavailable), shared.Name)
	})
	awaitProbe(t, r.Env, limited, "/healthz", http.StatusOK)

	older := r.join("--name", shared.Name)
	r.Await("the pipeline to move", func() bool { return shared.runsOn(older) })
	awaitProbe(t, r.Env, limited, "/readyz", http.StatusOK)
	older.Stop()
	link.Heal()
	r.awaitShares(limited)
	if starts := added.logged(limited, "pipeline started"); starts != 1 {
		t.Errorf("the healthy pipeline started %d times", starts)
	}
	limited.Stop()
}

func TestGroupMovesAStalledPipelineOnlyToACopyThatReachesItsSource(t *testing.T) {
	t.Parallel()
	r := newFleetRig(t, 1)
	p := r.pipelines[0]
	ownLink, otherLink := p.ProxySource(), p.ProxySource()
	stalled := r.join("--source", ownLink.URL, "--status-interval", "1s")
	r.startWriting(p)
	other := r.join("--source", otherLink.URL, "--listen", "127.0.0.1:0")
	awaitProbe(t, r.Env, other, "/readyz", http.StatusOK) // as a standby
	ownLink.Refuse()
	otherLink.Refuse()
	other.AwaitOutput("pipeline failed")
	if !p.runsOn(stalled) {
		t.Error("the pipeline was stopped for a copy that cannot run it")
	}
	otherLink.Heal()
	stalled.AwaitOutput("pipeline released")
	r.verify(stalled, other)
}

func TestGroupThatCannotBeOursIsRefused(t *testing.T) {
	t.Parallel()
	r := newFleetRig(t, 1)
	r.join("--group-timeout", "1s").WantExit(2, "group.min.session.timeout.ms")

	topic := r.Name + ".other"
	_, err := r.Admin.CreateTopic(t.Context(), 1, 1, nil, topic)
	r.must(err)
	for group, protocol := range map[string]kgo.Opt{
		r.Name + "-classic": kgo.Balancers(kgo.RangeBalancer()),
		r.Name + "-server":  kgo.ServerSideBalancer(),
	} {
		var joined atomic.Bool
		consumer, err := kgo.NewClient(kgo.SeedBrokers(r.Brokers), kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), protocol,
			kgo.OnPartitionsAssigned(func(context.Context, *kgo.Client, map[string][]int32) { joined.Store(true) }))
		r.must(err)
		t.Cleanup(consumer.Close)
		r.Await("the consumer to join", joined.Load)
		r.join("--group", group).WantExit(2, "consumers of another program", "choose another --group")
	}

	var stopped kadm.Offsets
	stopped.AddOffset(topic, 0, 0, -1)
	r.must(r.Admin.CommitAllOffsets(t.Context(), r.Name, stopped))
	r.join().WantExit(2, "committed offsets for topic "+topic)
}

func TestGroupThatIsDeniedNamesTheRight(t *testing.T) {
	t.Parallel()
	env := harness.New(t, harness.FakeKafka())
	env.Fake.ControlKey(int16(kmsg.JoinGroup), func(request kmsg.Request) (kmsg.Response, error, bool) {
		response := kmsg.NewPtrJoinGroupResponse()
		response.Version, response.ErrorCode = request.GetVersion(), kerr.GroupAuthorizationFailed.Code
		return response, nil, true
	})
	env.Start("run", "--group", "g").WantExit(1, `group "g"`, "the right to Read that group")
}

func TestSeveralPipelinesFailAloneAndSaySoInTheExitCode(t *testing.T) {
	t.Parallel()
	r := newFleetRig(t, 2)
	healthy, broken := r.pipelines[0], r.pipelines[1]
	link := broken.ProxySource()
	link.Refuse()
	r.Set("source__"+broken.Name, link.URL)

	job := r.Start("run", "--until-caught-up").WantExit(1, "ctcast: pipeline "+broken.Name)
	if strings.Contains(job.Stderr, "pipeline "+healthy.Name+":") || len(healthy.Offsets().Tables) == 0 {
		t.Error("the healthy pipeline did not catch up")
	}
	stopped := r.Start("run")
	r.Await("one to run and one to fail", func() bool { return healthy.runsOn(stopped) && broken.logged(stopped, "pipeline failed") > 0 })
	stopped.Signal(syscall.SIGTERM)
	stopped.WantExit(1, "ctcast: pipeline "+broken.Name)

	running := r.Start("run")
	running.AwaitOutput("pipeline failed")
	link.Heal()
	r.awaitShares(running)
	running.Stop()
	r.MustRun("run", "--until-caught-up")
	r.MustRun("offsets", "show", "--name", broken.Name)
}

func TestSeveralPipelinesWithoutAGroupYieldOneToItsSuccessor(t *testing.T) {
	t.Parallel()
	r := newFleetRig(t, 2)
	both := r.Start("run")
	for _, p := range r.pipelines {
		r.startWriting(p)
	}
	successor := r.Start("run", "--name", r.Name)
	both.AwaitOutput("pipeline stopped; the others go on")
	r.verify(successor)
	both.Signal(syscall.SIGTERM)
	both.WantExit(1, "taken over")
}

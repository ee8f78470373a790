package crash_test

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
	"github.com/ctcast/ctcast/integration/harness/rig"
)

func TestGroupOutlivesCopiesThatStopDieFreezeOrAreCutOff(t *testing.T) {
	t.Parallel()
	r := rig.NewGroup(t, 2)
	first := r.Join()
	r.AwaitShares(first)
	for _, p := range r.Pipelines {
		r.StartWriting(p)
	}
	joinBeside := func(old *harness.Process, flags ...string) *harness.Process {
		t.Helper()
		added := r.Join(flags...)
		r.AwaitShares(old, added)
		r.AwaitFlow()
		return added
	}

	killed := joinBeside(first)
	if released := strings.Count(first.Stderr(), "pipeline released"); released != 1 {
		t.Errorf("%d pipelines were stopped to move one", released)
	}
	wantKafkaToShowShares(r, 2)
	first.Stop()
	r.AwaitShares(killed)

	frozen := joinBeside(killed)
	killed.Kill()
	r.AwaitShares(frozen)

	link := r.ProxyKafka()
	cutOff := joinBeside(frozen, "--brokers", link.URL)
	frozen.Freeze()
	r.AwaitShares(cutOff)
	r.AwaitFlow()
	frozen.Thaw()
	r.AwaitShares(frozen, cutOff)

	link.BlackHole()
	r.AwaitShares(frozen)
	r.AwaitFlow()
	link.Heal()
	r.AwaitShares(frozen, cutOff)
	r.Verify(frozen, cutOff)
}

// wantKafkaToShowShares looks at the group as Kafka's own tools do.
func wantKafkaToShowShares(r *rig.Group, members int) {
	r.T.Helper()
	r.Await("Kafka to show each pipeline's offsets topic as assigned", func() bool {
		groups, err := r.Admin.DescribeGroups(r.T.Context(), r.Name)
		r.Must(err)
		assigned := groups.AssignedPartitions()
		return len(groups[r.Name].Members) == members && len(assigned) == len(r.Pipelines) && assigned.Lookup(r.OffsetsTopic(), 0)
	})
}

func isGroupRequest(key kmsg.Key) bool {
	return key == kmsg.JoinGroup || key == kmsg.SyncGroup || key == kmsg.Heartbeat
}

func TestGroupOwnerComesBackAfterAStaleCopyFencesIt(t *testing.T) {
	t.Parallel()
	r := rig.NewGroup(t, 1)
	p := r.Pipelines[0]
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
	stale := r.Join("--brokers", link.URL)
	r.Await("the first copy to be about to fence", deaf.Load)
	owner := r.Join()
	r.AwaitShares(owner)
	p.AwaitCaughtUp()
	release()
	stale.AwaitOutput("pipeline started")

	r.StartWriting(p)
	owner.AwaitOutput("another process took")
	stale.AwaitOutput("another process took")
	r.AwaitShares(owner, stale)
	r.AwaitFlow()
	link.OnRequest(nil)
	stale.AwaitOutput("pipeline released")
	if starts := p.Logged(stale, "pipeline started"); starts != 1 {
		t.Errorf("the stale copy took the pipeline %d times", starts)
	}
	r.Verify(stale, owner)
}

func TestGroupPipelineFlowsWhileTheCoordinatorIsAway(t *testing.T) {
	t.Parallel()
	r := rig.NewGroup(t, 1)
	p, link := r.Pipelines[0], r.ProxyKafka()
	alone := r.Join("--brokers", link.URL, "--listen", "127.0.0.1:0")
	r.StartWriting(p)
	link.OnRequest(func(key kmsg.Key) harness.Fate {
		if isGroupRequest(key) {
			return harness.LoseRequest
		}
		return harness.Deliver
	})
	alone.AwaitOutput("out of touch with the group")
	rig.AwaitProbe(t, r.Env, alone, "/readyz", http.StatusServiceUnavailable)
	wantKafkaToShowNoMembers(r)
	r.AwaitFlow()
	link.OnRequest(nil)
	rig.AwaitProbe(t, r.Env, alone, "/readyz", http.StatusOK)
	r.Verify(alone)
	if starts := p.Logged(alone, "pipeline started"); starts != 1 {
		t.Errorf("the pipeline started %d times", starts)
	}
}

func wantKafkaToShowNoMembers(r *rig.Group) {
	r.T.Helper()
	r.Await("Kafka to drop the copy", func() bool {
		groups, err := r.Admin.DescribeGroups(r.T.Context(), r.Name)
		r.Must(err)
		return len(groups[r.Name].Members) == 0
	})
}

func TestGroupGivesAPipelineToTheCopyThatCanRunIt(t *testing.T) {
	t.Parallel()
	r := rig.NewGroup(t, 2)
	shared, added := r.Pipelines[0], r.Pipelines[1]
	link := shared.ProxySource()
	link.Refuse()
	// Only this copy's file has the added pipeline, and it cannot reach the other's source.
	r.Set("source__"+shared.Name, link.URL)
	limited := r.Join("--listen", "127.0.0.1:0")
	r.Set("source__"+shared.Name, "")
	r.Await("retries", func() bool { return shared.Logged(limited, "pipeline failed") > 1 && added.RunsOn(limited) })
	r.Await("the failed pipeline to show", func() bool {
		return strings.Contains(rig.AwaitProbe(t, r.Env, limited, "/readyz", http.StatusServiceUnavailable), shared.Name)
	})
	rig.AwaitProbe(t, r.Env, limited, "/healthz", http.StatusOK)

	older := r.Join("--name", shared.Name)
	r.Await("the pipeline to move", func() bool { return shared.RunsOn(older) })
	rig.AwaitProbe(t, r.Env, limited, "/readyz", http.StatusOK)
	older.Stop()
	link.Heal()
	r.AwaitShares(limited)
	if starts := added.Logged(limited, "pipeline started"); starts != 1 {
		t.Errorf("the healthy pipeline started %d times", starts)
	}
	limited.Stop()
}

func TestGroupMovesAStalledPipelineOnlyToACopyThatReachesItsSource(t *testing.T) {
	t.Parallel()
	r := rig.NewGroup(t, 1)
	p := r.Pipelines[0]
	ownLink, otherLink := p.ProxySource(), p.ProxySource()
	stalled := r.Join("--source", ownLink.URL, "--status-interval", "1s")
	r.StartWriting(p)
	other := r.Join("--source", otherLink.URL, "--listen", "127.0.0.1:0")
	rig.AwaitProbe(t, r.Env, other, "/readyz", http.StatusOK) // as a standby
	ownLink.Refuse()
	otherLink.Refuse()
	other.AwaitOutput("pipeline failed")
	if !p.RunsOn(stalled) {
		t.Error("the pipeline was stopped for a copy that cannot run it")
	}
	otherLink.Heal()
	stalled.AwaitOutput("pipeline released")
	r.Verify(stalled, other)
}

func TestGroupThatCannotBeOursIsRefused(t *testing.T) {
	t.Parallel()
	r := rig.NewGroup(t, 1)
	r.Join("--group-timeout", "1s").WantExit(2, "group.min.session.timeout.ms")

	topic := r.Name + ".other"
	_, err := r.Admin.CreateTopic(t.Context(), 1, 1, nil, topic)
	r.Must(err)
	for group, protocol := range map[string]kgo.Opt{
		r.Name + "-classic": kgo.Balancers(kgo.RangeBalancer()),
		r.Name + "-server":  kgo.ServerSideBalancer(),
	} {
		var joined atomic.Bool
		consumer, err := kgo.NewClient(kgo.SeedBrokers(r.Brokers), kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), protocol,
			kgo.OnPartitionsAssigned(func(context.Context, *kgo.Client, map[string][]int32) { joined.Store(true) }))
		r.Must(err)
		t.Cleanup(consumer.Close)
		r.Await("the consumer to join", joined.Load)
		r.Join("--group", group).WantExit(2, "consumers of another program", "choose another --group")
	}

	var stopped kadm.Offsets
	stopped.AddOffset(topic, 0, 0, -1)
	r.Must(r.Admin.CommitAllOffsets(t.Context(), r.Name, stopped))
	r.Join().WantExit(2, "committed offsets for topic "+topic)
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
	r := rig.NewGroup(t, 2)
	healthy, broken := r.Pipelines[0], r.Pipelines[1]
	link := broken.ProxySource()
	link.Refuse()
	r.Set("source__"+broken.Name, link.URL)

	job := r.Start("run", "--until-caught-up").WantExit(1, "ctcast: pipeline "+broken.Name)
	if strings.Contains(job.Stderr, "pipeline "+healthy.Name+":") || len(healthy.Offsets().Tables) == 0 {
		t.Error("the healthy pipeline did not catch up")
	}
	stopped := r.Start("run")
	r.Await("one to run and one to fail", func() bool { return healthy.RunsOn(stopped) && broken.Logged(stopped, "pipeline failed") > 0 })
	stopped.Signal(syscall.SIGTERM)
	stopped.WantExit(1, "ctcast: pipeline "+broken.Name)

	running := r.Start("run")
	running.AwaitOutput("pipeline failed")
	link.Heal()
	r.AwaitShares(running)
	running.Stop()
	r.MustRun("run", "--until-caught-up")
	r.MustRun("offsets", "show", "--name", broken.Name)
}

func TestSeveralPipelinesWithoutAGroupYieldOneToItsSuccessor(t *testing.T) {
	t.Parallel()
	r := rig.NewGroup(t, 2)
	both := r.Start("run")
	for _, p := range r.Pipelines {
		r.StartWriting(p)
	}
	successor := r.Start("run", "--name", r.Name)
	both.AwaitOutput("pipeline stopped; the others go on")
	r.Verify(successor)
	both.Signal(syscall.SIGTERM)
	both.WantExit(1, "taken over")
}

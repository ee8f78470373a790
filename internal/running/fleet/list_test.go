package fleet

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// diary records when pipelines, which take a second to stop, start and have stopped.
type diary struct {
	mu    sync.Mutex
	lines []string
}

func (d *diary) add(line string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lines = append(d.lines, line)
}

func (d *diary) pipelines(names ...string) (pipelines []Pipeline) {
	for _, name := range names {
		run := func(ctx context.Context, _ func()) error {
			d.add("+" + name)
			<-ctx.Done()
			time.Sleep(time.Second)
			d.add("-" + name)
			return nil
		}
		own := func() Owned { return Owned{Run: run, Stalled: func() bool { return false }, Release: func() {}} }
		pipelines = append(pipelines, Pipeline{Name: name, Log: slog.New(slog.DiscardHandler), Own: own})
	}
	return pipelines
}

func (d *diary) want(t *testing.T, lines ...string) {
	t.Helper()
	time.Sleep(2 * time.Second)
	d.mu.Lock()
	defer d.mu.Unlock()
	if !slices.Equal(d.lines, lines) {
		t.Fatalf("got %v, want %v", d.lines, lines)
	}
	d.lines = nil
}

func TestAChangedListDisturbsOnlyWhatItChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, later := &diary{}, make(chan []Pipeline)
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { RunAll(ctx, List{Later: later}, false) })
		later <- d.pipelines("a")
		d.want(t, "+a")
		later <- d.pipelines("a", "b")
		d.want(t, "+b")
		later <- d.pipelines("b")
		d.want(t, "-a")
		later <- nil
		later <- d.pipelines("b")
		d.want(t, "-b", "+b")
		stop()
		running.Wait()
		d.want(t, "-b")
	})
}

func TestAnUnlistedPipelineIsHeldUntilItHasStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &diary{}
		s := newShare(t.Context(), d.pipelines("a"), patience)
		t.Cleanup(func() { s.finish() })
		wantOffer := func(pipelines, holds []string) {
			t.Helper()
			changed, _ := s.beginRequest()
			if got := s.offer(); !changed || !slices.Equal(got.Pipelines, pipelines) || !slices.Equal(got.Holds, holds) {
				t.Fatalf("offers %v and holds %v (changed: %v), want %v and %v", got.Pipelines, got.Holds, changed, pipelines, holds)
			}
		}
		s.become([]string{"a"}, 1)
		d.want(t, "+a")
		s.relist(d.pipelines("b"))
		wantOffer([]string{"b"}, []string{"a"})
		d.want(t, "-a")
		wantOffer([]string{"b"}, nil)
		s.become([]string{"a", "b"}, 2) // an answer to the offer before
		d.want(t, "+b")
	})
}

func TestSixteenMembersShareTwoThousandPipelinesInOneRecordOfKafka(t *testing.T) {
	var names []string
	for i := range 2000 {
		names = append(names, fmt.Sprintf("tenant_%.16x", sha256.Sum256(fmt.Append(nil, i))))
	}
	members, bytes := make([]kmsg.JoinGroupResponseMember, 16), 0
	for i := range members {
		own := offer{Pipelines: names, Holds: names[i*125 : (i+1)*125]}
		encoded, err := own.encode()
		decoded, _ := decodeOffer(encoded)
		if err != nil || !reflect.DeepEqual(decoded, own) {
			t.Fatalf("the offer does not come back: %v", err)
		}
		members[i] = kmsg.JoinGroupResponseMember{MemberID: fmt.Sprint(i), ProtocolMetadata: encoded}
		bytes += len(encoded)
	}
	for _, assignment := range assignments(members) {
		var share kmsg.ConsumerMemberAssignment
		if err := share.ReadFrom(assignment.MemberAssignment); err != nil || len(share.Topics) != 125 {
			t.Errorf("member %s has %d pipelines: %v", assignment.MemberID, len(share.Topics), err)
		}
		bytes += len(assignment.MemberAssignment)
	}
	if bytes > 1_000_000 {
		t.Errorf("the group's record has %d bytes", bytes)
	}
}

func TestEarlierReleasesCanReadAShortOffer(t *testing.T) {
	encoded, err := offer{Pipelines: []string{"a"}}.encode()
	var metadata kmsg.ConsumerMemberMetadata
	if err != nil || metadata.ReadFrom(encoded) != nil || !json.Valid(metadata.UserData) || !slices.Equal(metadata.Topics, []string{"a.offsets"}) {
		t.Errorf("%+v, %v", metadata, err)
	}
}

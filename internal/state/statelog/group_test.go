package statelog

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ctcast/ctcast/offsets"
)

func (l stateLog) createPipelines(n int) (names []string) {
	for i := range n {
		name := fmt.Sprint("p", i)
		if _, err := kadm.NewClient(l.client).CreateTopic(l.t.Context(), 1, 1, nil, offsets.Topic(name)); err != nil {
			l.t.Fatal(err)
		}
		l.write(PipelineRecord(name, offsets.Pipeline{Owner: name}))
		names = append(names, name)
	}
	return names
}

func TestAGroupFetchesOnceForAllAndOnlyWhatIsNew(t *testing.T) {
	withStateLog(t, func(t *testing.T, l stateLog) {
		names := l.createPipelines(20)
		l.write(&kgo.Record{Topic: offsets.Topic("p1"), Key: []byte(pipelineKey), Value: []byte("{")}, nil)
		var fetches atomic.Int32
		l.cluster.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
			fetches.Add(1)
			return nil, nil, false
		})
		group := NewGroup(l.client, time.Minute)
		first := group.Read(t.Context(), append(names, "absent"))
		if !errors.Is(first["p1"].Err, ErrDamaged) || !errors.Is(first["absent"].Err, ErrNoState) || first["p19"].State.Pipeline.Owner != "p19" {
			t.Fatal(first)
		}
		l.write(PipelineRecord("p1", offsets.Pipeline{Owner: "mended"}))
		second := group.Read(t.Context(), names)
		if second["p1"].State.Pipeline.Owner != "mended" || second["p2"] != first["p2"] || fetches.Load() != 2 {
			t.Errorf("after %d fetches: %v", fetches.Load(), second)
		}
	})
}

func TestAGroupFollowsTablesThatChangeComeAndGo(t *testing.T) {
	withStateLog(t, func(t *testing.T, l stateLog) {
		group := NewGroup(l.client, time.Minute)
		for _, topic := range []string{"a", "b", "d"} {
			l.writeTable(topic)
		}
		l.commit(3, 1)
		before := group.Read(t.Context(), []string{"p"})["p"].State
		l.write(TableRecord("p", offsets.Table{Name: "renamed", Topic: "a"}))
		l.write(&kgo.Record{Topic: offsets.Topic("p"), Key: []byte(tableKeyPrefix + "b")}, nil)
		l.writeTable("c")
		l.commit(3, 1)
		after := group.Read(t.Context(), []string{"p"})["p"].State
		var names string
		for _, table := range slices.Concat(before.Tables, after.Tables) {
			names += table.Name + " "
		}
		if names != "a b d renamed c d " {
			t.Errorf("the two states have the tables %s", names)
		}
	})
}

func TestATopicThatMayNotBeReadFailsOnlyItsOwnPipeline(t *testing.T) {
	withStateLog(t, func(t *testing.T, l stateLog) {
		names := l.createPipelines(3)
		denied := l.cluster.TopicInfo(offsets.Topic("p1")).TopicID
		var denying atomic.Bool
		denying.Store(true)
		l.cluster.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
			l.cluster.KeepControl()
			response := request.ResponseKind().(*kmsg.FetchResponse)
			for _, topic := range request.(*kmsg.FetchRequest).Topics {
				if topic.TopicID == denied && denying.Load() {
					refusal := kmsg.FetchResponseTopicPartition{ErrorCode: kerr.TopicAuthorizationFailed.Code}
					response.Topics = []kmsg.FetchResponseTopic{{TopicID: denied, Partitions: []kmsg.FetchResponseTopicPartition{refusal}}}
				}
			}
			return response, nil, len(response.Topics) > 0
		})
		group := NewGroup(l.client, time.Minute)
		for range 2 {
			got := group.Read(t.Context(), names)
			if got["p0"].Err != nil || !errors.Is(got["p1"].Err, kerr.TopicAuthorizationFailed) || got["p2"].Err != nil {
				t.Fatal(got)
			}
		}
		denying.Store(false)
		if got := group.Read(t.Context(), names)["p1"]; got.Err != nil {
			t.Error(got.Err)
		}
	})
}

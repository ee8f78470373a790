package replay_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/consumer/topicreader/topictest"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/replay"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

func newStage(t *testing.T) (*topictest.Stage, replay.Config) {
	t.Parallel()
	s := topictest.New(t.Fatal)
	t.Cleanup(s.Close)
	return s, replay.Config{Kafka: s.Kafka, Registry: s}
}

func describe(events []replay.Event) (lines []string) {
	for _, event := range events {
		line := string(event.Op)
		for _, c := range event.Columns {
			column, value := event.Get(c.Name)
			line += fmt.Sprintf(" %s=%s", c.Name, column.Format(value))
		}
		lines = append(lines, line)
	}
	return lines
}

func want(t *testing.T, config replay.Config, view func(*replay.Batch) []replay.Event, lines ...string) {
	t.Helper()
	var got []string
	err := replay.Read(t.Context(), config, func(batch *replay.Batch) error {
		got = append(got, describe(view(batch))...)
		return nil
	})
	if err != nil || !slices.Equal(got, lines) {
		t.Errorf("got %q, %v\nwant %q", got, err, lines)
	}
}

func TestEachMessageIsReadByItsOwnSchema(t *testing.T) {
	s, config := newStage(t)
	table := s.Table("t", "a")
	table.Write(2, source.Create, 0, "a0")
	table.Reshape("b", "a")
	table.Write(3, source.Create, 2, "b2", "a2")
	s.Produce(table.Records(4, source.Delete, 4, "", "")[1])
	table.Reshape("b")
	table.Write(5, source.Delete, 2, "b2")
	s.Publish(topictest.At(5))
	want(t, config, (*replay.Batch).Events, "c id=0 a=a0", "c id=2 b=b2 a=a2", "d id=4 b=unavailable", "d id=2 b=b2")
}

func TestNetCarriesValuesThatWereNotSuppliedButNotPastADelete(t *testing.T) {
	s, config := newStage(t)
	table := s.Table("t", "a")
	table.Write(2, source.Create, 0, "kept")
	table.Write(2, source.Create, 2, "gone")
	table.Write(3, source.Delete, 2, "gone")
	table.Reshape("b", "a")
	for _, id := range []int{0, 2, 4} {
		table.Write(4, source.Update, id, "new", topictest.Unavailable)
	}
	s.Publish(topictest.At(4))
	want(t, config, (*replay.Batch).Net, "u id=0 b=new a=kept", "u id=2 b=new a=NULL", "u id=4 b=new a=unavailable")
}

func TestAbortedRecordsAreNotSeen(t *testing.T) {
	s, config := newStage(t)
	table := s.Table("t", "a")
	client, err := kgo.NewClient(append(s.Kafka, kgo.TransactionalID("t"), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	for _, commit := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit, kgo.TryAbort} {
		err := errors.Join(client.BeginTransaction(),
			client.ProduceSync(t.Context(), table.Records(2, source.Create, 0, fmt.Sprint(commit))...).FirstErr(),
			client.EndTransaction(t.Context(), commit))
		if err != nil {
			t.Fatal(err)
		}
	}
	s.Publish(topictest.At(2))
	want(t, config, (*replay.Batch).Events, "c id=0 a=true")
}

func TestStoppingAtEveryCheckpointGivesEachEventOnceAndInOrder(t *testing.T) {
	s, config := newStage(t)
	table, random := s.Table("t", "n"), rand.New(rand.NewPCG(1, 2))
	written, got := map[int64][]string{}, map[int64][]string{}
	for n := range 60 {
		id, op := random.IntN(5), []source.Op{source.Update, source.Delete}[random.IntN(2)]
		table.Write(2, op, id, fmt.Sprint(n))
		written[int64(id)] = append(written[int64(id)], fmt.Sprintf("%c id=%d n=%d", op, id, n))
	}
	s.Publish(topictest.At(2))
	config.BatchBytes = 1
	stopped := errors.New("stopped")
	for err := stopped; err != nil; {
		err = replay.Read(t.Context(), config, func(batch *replay.Batch) error {
			events := batch.Events()
			if len(events) != 1 {
				t.Fatalf("a batch of one byte has %d events", len(events))
			}
			got[events[0].Key[0].Int] = append(got[events[0].Key[0].Int], describe(events)...)
			config.From = batch.Checkpoint
			return stopped
		})
		if err != nil && !errors.Is(err, stopped) {
			t.Fatal(err)
		}
	}
	if fmt.Sprint(got) != fmt.Sprint(written) {
		t.Errorf("got  %v\nwant %v", got, written)
	}
}

func TestFollowingSeesLaterEvents(t *testing.T) {
	s, config := newStage(t)
	table := s.Table("t", "a")
	table.Write(2, source.Create, 0, "first")
	s.Publish(topictest.At(2))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	config.Follow = true
	var got []string
	err := replay.Read(ctx, config, func(batch *replay.Batch) error {
		if got = append(got, describe(batch.Events())...); len(got) == 1 {
			table.Write(3, source.Create, 1, "second")
			s.Publish(topictest.At(3))
		} else {
			stop()
		}
		return nil
	})
	if !errors.Is(err, context.Canceled) || !slices.Equal(got, []string{"c id=0 a=first", "c id=1 a=second"}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestForeignRecordsStopReadingAtTheirPlace(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(*kgo.Record){
		"JSON value":       func(r *kgo.Record) { r.Value = []byte(`{"id":1}`) },
		"value cut short":  func(r *kgo.Record) { r.Value = r.Value[:9] },
		"plain key":        func(r *kgo.Record) { r.Key = []byte("1") },
		"no key":           func(r *kgo.Record) { r.Key = nil },
		"no position":      func(r *kgo.Record) { r.Headers = nil },
		"bare tombstone":   func(r *kgo.Record) { r.Headers, r.Value = nil, nil },
		"other tombstone":  func(r *kgo.Record) { r.Key, r.Value = []byte("a long plain key"), nil },
		"key with a trail": func(r *kgo.Record) { r.Key, r.Value = append(r.Key, 0), nil },
	} {
		t.Run(name, func(t *testing.T) {
			s, config := newStage(t)
			table := s.Table("t", "a")
			table.Write(2, source.Create, 1, "good")
			bad := table.Records(3, source.Update, 1, "bad")[0]
			spoil(bad)
			s.Produce(bad)
			s.Publish(topictest.At(3))
			err := replay.Read(t.Context(), config, func(*replay.Batch) error { return nil })
			if !errors.Is(err, schema.ErrForeign) || !strings.Contains(err.Error(), `table "dbo.t", partition 1, offset 1:`) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestACheckpointThatHasLeftTheTopicIsRefused(t *testing.T) {
	s, config := newStage(t)
	table := s.Table("t", "a")
	table.Write(2, source.Create, 0, "read")
	s.Publish(topictest.At(2))
	keep := func(batch *replay.Batch) error {
		config.From = batch.Checkpoint
		return nil
	}
	if err := replay.Read(t.Context(), config, keep); err != nil {
		t.Fatal(err)
	}
	table.Write(3, source.Update, 0, "lost")
	var upTo kadm.Offsets
	upTo.AddOffset(table.Topic, 0, 2, -1)
	if _, err := kadm.NewClient(s.Client).DeleteRecords(t.Context(), upTo); err != nil {
		t.Fatal(err)
	}
	if err := replay.Read(t.Context(), config, keep); !errors.Is(err, replay.ErrLost) {
		t.Errorf("got %v", err)
	}
	config.From = replay.Checkpoint{}
	if err := replay.Read(t.Context(), config, keep); !errors.Is(err, replay.ErrUnsound) || errors.Is(err, replay.ErrLost) {
		t.Errorf("without a checkpoint: %v", err)
	}
}

// readOn reads from a checkpoint in JSON, and returns the events and the next one.
func readOn(t *testing.T, config replay.Config, from string) (events []string, next string, err error) {
	t.Helper()
	if err := json.Unmarshal([]byte(from), &config.From); err != nil {
		t.Fatal(err)
	}
	next = from
	err = replay.Read(t.Context(), config, func(batch *replay.Batch) error {
		text, err := json.Marshal(batch.Checkpoint)
		events, next = append(events, describe(batch.Events())...), string(text)
		return err
	})
	return events, next, err
}

func wantOn(t *testing.T, config replay.Config, from string, lines ...string) (next string) {
	t.Helper()
	got, next, err := readOn(t, config, from)
	if err != nil || !slices.Equal(got, lines) {
		t.Fatalf("got %q, %v\nwant %q", got, err, lines)
	}
	return next
}

// withoutEvidence returns a checkpoint as releases that kept no evidence stored it.
func withoutEvidence(table *topictest.Table, offsets string) string {
	return fmt.Sprintf(`{%q:{"topic_id":%q,"offsets":%s,"seen":%q}}`, table.Topic, table.TopicID, offsets, time.Now().Format(time.RFC3339))
}

func TestACheckpointIsRefusedWhereOtherRecordsHaveTakenItsOffsets(t *testing.T) {
	s, config := newStage(t)
	table := s.Table("t", "a")
	table.Write(2, source.Create, 0, "kept")
	table.Write(3, source.Create, 2, "lost")
	s.Publish(topictest.At(3))
	gained := wantOn(t, config, withoutEvidence(table, "[2,0]"))
	kept := wantOn(t, config, "null", "c id=0 a=kept", "c id=2 a=lost")

	restored := topictest.New(t.Fatal)
	defer restored.Close()
	config.Kafka, config.Registry = restored.Kafka, restored
	again := restored.Table("t", "a")
	again.Now = table.Now
	again.Write(2, source.Create, 0, "kept")
	for commit := byte(4); commit <= 5; commit++ {
		again.Write(commit, source.Create, 2*int(commit), "new")
		restored.Publish(topictest.At(commit))
		for _, checkpoint := range []string{gained, kept} {
			// A topic that is restored from its files keeps its id.
			got, _, err := readOn(t, config, strings.ReplaceAll(checkpoint, table.TopicID, again.TopicID))
			if !errors.Is(err, replay.ErrLost) || !strings.Contains(err.Error(), "not those that were read") || got != nil {
				t.Errorf("from %s: got %q, %v", checkpoint, got, err)
			}
		}
	}
}

func TestACheckpointOutlastsTheCompactionOfItsLastRecord(t *testing.T) {
	s, config := newStage(t)
	table := s.Table("t", "a")
	table.Write(2, source.Create, 0, "kept")
	table.Write(3, source.Create, 2, "compacted")
	s.Publish(topictest.At(3))
	checkpoint := wantOn(t, config, "null", "c id=0 a=kept", "c id=2 a=compacted")
	table.Write(4, source.Update, 2, "newer")
	table.Write(4, source.Create, 4, "last")
	s.Publish(topictest.At(4))
	s.Compact()
	wantOn(t, config, "null", "c id=0 a=kept", "u id=2 a=newer", "c id=4 a=last")
	wantOn(t, config, checkpoint, "u id=2 a=newer", "c id=4 a=last")
}

func TestAnotherPipelinesEventsAreRefusedUntilALoadReplacesThem(t *testing.T) {
	s, config := newStage(t)
	table := s.Table("t", "a")
	table.Writer = "other"
	table.Reshape("a")
	table.Write(2, source.Create, 0, "theirs")
	s.Publish(topictest.At(2))
	if _, _, err := readOn(t, config, "null"); !errors.Is(err, replay.ErrUnsound) || !strings.Contains(err.Error(), `pipeline "other" wrote it`) {
		t.Errorf("got %v", err)
	}
	table.Writer, table.Generation, table.Base = "", 2, &offsets.Base{Generation: 2, Offsets: []int64{1, 0}}
	table.Reshape("a")
	table.Write(2, source.Read, 0, "ours")
	s.Publish(topictest.At(2))
	wantOn(t, config, "null", "c id=0 a=theirs", "r id=0 a=ours")
}

func FuzzCheckpoint(f *testing.F) {
	f.Add(`{"t":{"topic_id":"a","offsets":[3],"seen":"2026-01-02T03:04:05Z","evidence":{"witnesses":["3 1 1767323045000 9f"],"first":"01"}}}`)
	f.Add(`{"t":{"evidence":{"witnesses":["3 1"]}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		var first, second replay.Checkpoint
		if json.Unmarshal([]byte(text), &first) != nil {
			return
		}
		stored, err := json.Marshal(first)
		if err != nil {
			return // a time that JSON reads but does not write
		}
		err = json.Unmarshal(stored, &second)
		if again, _ := json.Marshal(second); err != nil || string(again) != string(stored) {
			t.Errorf("%s came back as %s, %v", stored, again, err)
		}
	})
}

func TestOnlyTheNewestLoadOfATableWithoutAKeyIsRead(t *testing.T) {
	t.Parallel()
	for name, pass := range map[string]*offsets.Pass{"recorded": {Generation: 2, Position: topictest.At(4)}, "not recorded": nil} {
		t.Run(name, func(t *testing.T) {
			s, config := newStage(t)
			table := s.Keyless("t", "a")
			table.Write(2, source.Read, 1, "broken")
			s.Publish(topictest.At(2))
			checkpoint := wantOn(t, config, "null", "r id=1 a=broken")
			table.Generation, table.Pass = 2, pass
			table.Write(4, source.Create, 2, "before")
			table.Write(4, source.Read, 1, "whole")
			table.Write(4, source.Read, 2, "before")
			table.Write(5, source.Create, 3, "after")
			s.Publish(topictest.At(5))
			for _, from := range []string{checkpoint, withoutEvidence(table, "[1]"), withoutEvidence(table, "[5]")} {
				if got, _, err := readOn(t, config, from); !errors.Is(err, replay.ErrLost) || got != nil {
					t.Errorf("from %s: got %q, %v", from, got, err)
				}
			}
			checkpoint = wantOn(t, config, "null", "r id=1 a=whole", "r id=2 a=before", "c id=3 a=after")

			table.Generation++
			table.Write(6, source.Create, 4, "moved on")
			s.Publish(topictest.At(6))
			wantOn(t, config, checkpoint, "c id=4 a=moved on")
		})
	}
}

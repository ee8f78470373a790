package replay_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/internal/consumer/topicreader/topictest"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/replay"
	"github.com/ctcast/ctcast/source"
)

// transactions reads from the config's checkpoint and moves that on. It returns each run of
// batches up to one without More, as "cut: events", and the number of batches.
func transactions(t *testing.T, config *replay.Config) (runs []string, batches int) {
	t.Helper()
	var events []string
	err := replay.Read(t.Context(), *config, func(batch *replay.Batch) error {
		batches++
		events = append(events, describe(batch.Events())...)
		if batch.More {
			if !batch.Cut.IsZero() {
				t.Errorf("a batch with More has the cut %s", batch.Cut)
			}
			return nil
		}
		slices.Sort(events)
		runs = append(runs, batch.Cut.String()+": "+strings.Join(events, ", "))
		events = nil
		stored, err := json.Marshal(batch.Checkpoint)
		if err != nil {
			return err
		}
		return json.Unmarshal(stored, &config.From)
	})
	if err != nil || len(events) > 0 {
		t.Fatalf("ended with %v, and %q uncommitted", err, events)
	}
	return runs, batches
}

func wantTransactions(t *testing.T, config *replay.Config, want ...string) {
	t.Helper()
	if got, _ := transactions(t, config); !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func TestCutsKeepTransactionsWholeInBatchesOfBoundedSize(t *testing.T) {
	s, config := newStage(t)
	orders, lines := s.Table("orders", "a"), s.Table("lines", "b")
	var want []string
	for commit := range byte(4) {
		id := 2 * int(commit)
		orders.Write(commit+2, source.Create, id, "o")
		lines.Write(commit+2, source.Create, id, "l")
		lines.Write(commit+2, source.Create, id+1, "l")
		want = append(want, fmt.Sprintf("c id=%d a=o", id), fmt.Sprintf("c id=%d b=l", id), fmt.Sprintf("c id=%d b=l", id+1))
	}
	s.Publish(topictest.At(5))
	config.Cuts, config.BatchBytes = true, 1
	got, batches := transactions(t, &config)
	wantRuns := []string{"03: " + strings.Join(want[:6], ", "), "05: " + strings.Join(want[6:], ", ")}
	if !slices.Equal(got, wantRuns) || batches != len(want) {
		t.Errorf("got %q in %d batches\nwant %q in %d", got, batches, wantRuns, len(want))
	}
}

// withHeldTable has two tables with an event in commits 2 and 3. The second is held between those.
func withHeldTable(t *testing.T) (config replay.Config, release func()) {
	s, config := newStage(t)
	ahead, held := s.Table("ahead", "a"), s.Table("held", "b")
	for commit := range byte(2) {
		ahead.Write(commit+2, source.Create, int(commit), "x")
		held.Plan(commit+2, source.Create, int(commit), "y")
	}
	held.Position, held.Hold = new(topictest.At(2)), &offsets.Hold{Reason: "it is too large"}
	s.Publish(topictest.At(3))
	config.Logger = slog.New(slog.DiscardHandler)
	return config, func() {
		held.Position, held.Hold = nil, nil
		s.Publish(topictest.At(3))
	}
}

func TestCutsWaitForAHeldTableAndSaySo(t *testing.T) {
	config, release := withHeldTable(t)
	var log strings.Builder
	config.Cuts, config.Logger = true, slog.New(slog.NewTextHandler(&log, nil))
	wantTransactions(t, &config, "02: c id=0 a=x, c id=0 b=y")
	if !strings.Contains(log.String(), "table=dbo.held") {
		t.Errorf("the log does not name the held table: %s", &log)
	}
	release()
	wantTransactions(t, &config, "03: c id=1 a=x, c id=1 b=y")
}

func TestThereIsNoCutWhileATableIsAheadOfTheOthers(t *testing.T) {
	for _, firstRelease := range []bool{false, true} {
		t.Run(fmt.Sprint("checkpoint of the first release: ", firstRelease), func(t *testing.T) {
			config, release := withHeldTable(t)
			config.Tables = []string{"dbo.ahead"}
			wantTransactions(t, &config, "start: c id=0 a=x, c id=1 a=x")
			if firstRelease {
				stored, _ := json.Marshal(config.From)
				older := regexp.MustCompile(`,"reached":"\w+"`).ReplaceAll(stored, nil)
				if err := json.Unmarshal(older, &config.From); err != nil || len(older) == len(stored) {
					t.Fatalf("%s: %v", older, err)
				}
			}
			config.Tables, config.Cuts = nil, true
			wantTransactions(t, &config, "start: c id=0 b=y")
			release()
			wantTransactions(t, &config, "03: c id=1 b=y")
		})
	}
}

func TestThereIsNoCutBeforeALoadHasSettled(t *testing.T) {
	s, config := newStage(t)
	table := s.Table("t", "a")
	table.Settled.Position = topictest.At(3)
	table.Write(2, source.Create, 0, "x")
	s.Publish(topictest.At(2))
	config.Cuts = true
	wantTransactions(t, &config, "start: c id=0 a=x")
	table.Write(3, source.Create, 1, "x")
	s.Publish(topictest.At(3))
	wantTransactions(t, &config, "03: c id=1 a=x")
}

func TestUntilStopsAtItsOffsetsAndTheNextReadGoesOn(t *testing.T) {
	s, config := newStage(t)
	table, other := s.Table("t", "a"), s.Table("other", "b")
	table.Write(2, source.Create, 0, "x")
	table.Write(3, source.Delete, 0, "x")
	table.Write(4, source.Create, 2, "x")
	other.Write(4, source.Create, 1, "y")
	s.Publish(topictest.At(4))
	config.Until = replay.Offsets{"t": {0: 3}}
	wantTransactions(t, &config, "start: c id=0 a=x, d id=0 a=x")
	config.Until = nil
	wantTransactions(t, &config, "start: c id=1 b=y, c id=2 a=x")

	config.Until = replay.Offsets{"t": {0: 5}}
	if err := replay.Read(t.Context(), config, nil); err == nil || !strings.Contains(err.Error(), "ends before Config.Until, at offset 4") {
		t.Errorf("offsets beyond the topic: %v", err)
	}
	config.Follow = true
	if err := replay.Read(t.Context(), config, nil); err == nil || !strings.Contains(err.Error(), "cannot go with Follow") {
		t.Errorf("Until with Follow: %v", err)
	}
}

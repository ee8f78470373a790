package crash_test

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

// BenchmarkGroupPause measures, with default settings, the longest wait between
// two commits of a pipeline as a read_committed consumer sees them, while one of
// two copies is replaced. Run it with -benchtime 5x.
func BenchmarkGroupPause(b *testing.B) {
	for _, c := range []struct {
		name string
		end  func(*harness.Process)
	}{
		{"restart", func(p *harness.Process) { p.Stop() }},
		{"kill", (*harness.Process).Kill},
		{"freeze", (*harness.Process).Freeze},
	} {
		b.Run(c.name, func(b *testing.B) {
			r := rig.NewGroup(b, 4)
			r.Set("poll-interval", "")
			r.Set("refresh-interval", "")
			join := func() *harness.Process { return r.Start("run", "--group", r.Name) }
			older, newer := join(), join()
			r.AwaitShares(older, newer)
			for _, p := range r.Pipelines {
				r.StartWriting(p)
			}
			r.AwaitFlow()
			var pauses []time.Duration
			for b.Loop() {
				pauses = append(pauses, longestPause(r, func() {
					c.end(older)
					r.AwaitShares(newer)
					older, newer = newer, join()
					r.AwaitShares(older, newer)
					r.AwaitFlow()
				}))
			}
			r.Verify(older, newer)
			slices.Sort(pauses)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(pauses[len(pauses)/2].Seconds(), "median-s")
			b.ReportMetric(pauses[len(pauses)-1].Seconds(), "longest-s")
		})
	}
}

// longestPause returns the longest time for which some pipeline's position stood
// still. A takeover's own commit does not move it.
func longestPause(r *rig.Group, during func()) (longest time.Duration) {
	r.T.Helper()
	var topics []string
	for _, p := range r.Pipelines {
		topics = append(topics, p.OffsetsTopic())
	}
	consumer, err := kgo.NewClient(kgo.SeedBrokers(r.Brokers), kgo.ConsumeTopics(topics...), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	r.Must(err)
	watching, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		watermarks, moved := map[string]string{}, map[string]time.Time{}
		for {
			fetches := consumer.PollFetches(r.T.Context())
			if fetches.IsClientClosed() || r.T.Context().Err() != nil {
				break
			}
			for record := range fetches.RecordsAll() {
				var state struct{ Watermark string }
				if json.Unmarshal(record.Value, &state) != nil || state.Watermark == "" || state.Watermark == watermarks[record.Topic] {
					continue
				}
				if last, seen := moved[record.Topic]; seen {
					longest = max(longest, time.Since(last))
				} else if len(moved) == len(topics)-1 {
					close(watching)
				}
				watermarks[record.Topic], moved[record.Topic] = state.Watermark, time.Now()
			}
		}
		for _, last := range moved {
			longest = max(longest, time.Since(last))
		}
	}()
	<-watching
	during()
	consumer.Close()
	<-done
	return longest
}

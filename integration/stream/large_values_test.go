package stream_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

func TestHugeValueIsMeasuredWithoutBeingRead(t *testing.T) {
	const hugeBytes = 100_000_000
	insert := fmt.Sprintf("INSERT dbo.docs VALUES (1, 'small'), (2, REPLICATE(CAST(REPLICATE('x', 1000) AS varchar(max)), %d))", hugeBytes/1000)
	for name, c := range map[string]struct{ key, op string }{
		"change": {"PRIMARY KEY", "c"},
		"chunk":  {"PRIMARY KEY", "r"},
		"scan":   {"", "r"},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.NewSimulated(t)
			r.Set("max-message-bytes", "1MB")
			r.CreateWithRows("dbo.other", 1)
			r.Exec("CREATE TABLE dbo.docs (id int " + c.key + ", body varchar(max))")
			if c.op == "c" {
				r.EnableCDC("dbo.docs")
			}
			running := r.Stream()
			r.AwaitCaughtUp()
			limit := r.PeakBytesOf(running) + hugeBytes
			r.Exec(insert)
			if c.op == "r" {
				r.EnableCDC("dbo.docs")
			}
			r.WantText(r.AwaitHold("dbo.docs"), "too large", `"body"`, "100000")
			held := r.PeakBytesOf(running)
			running.Stop()

			running = r.Stream("--on-oversize", "omit")
			r.AwaitFlowing("dbo.docs")
			if peak := max(held, r.PeakBytesOf(running)); peak > limit {
				t.Errorf("ctcast used %d MiB, enough to have read the value", peak>>20)
			}
			var got []string
			for _, event := range r.Events("dbo.docs") {
				got = append(got, fmt.Sprint(event, event.Unavailable))
			}
			slices.Sort(got)
			if want := []string{c.op + " {body=NULL id=2} [after.body]", c.op + " {body=small id=1} []"}; !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestLargeValuesThatFitOrAreHashedAreReadWhole(t *testing.T) {
	r := rig.New(t)
	r.Set("max-message-bytes", "10000")
	r.Set("hash-key", strings.Repeat("k", 32))
	r.Configure("dbo.docs", "{hash: [secret]}")
	r.Exec("CREATE TABLE dbo.docs (id int PRIMARY KEY, body nvarchar(max), secret varchar(max))")
	// The body takes more room in the database than its topic allows, and less in an event.
	insert := func(id int) {
		r.Exec("INSERT dbo.docs VALUES (@p1, REPLICATE(CAST('b' AS nvarchar(max)), 8000), REPLICATE(CAST('s' AS varchar(max)), 50000) + CAST(@p1 % 2 AS char(1)))", id)
	}
	insert(1)
	insert(2)
	r.EnableCDC("dbo.docs")
	r.CatchUp()
	insert(3)
	insert(4)
	r.CatchUp()
	hashes := map[int64]string{}
	for _, event := range r.Events("dbo.docs") {
		hashes[event.After.Int("id")] = event.After.Text("secret")
		if event.After.Text("body") != strings.Repeat("b", 8000) {
			t.Errorf("the body of %s was changed", event.Key)
		}
	}
	if len(hashes) != 4 || hashes[1] == hashes[2] || hashes[1] != hashes[3] || hashes[2] != hashes[4] {
		t.Errorf("the hashes do not follow the values' last bytes: %v", hashes)
	}
}

func TestTriesOfARowThatIsTooLargeBackOffAndEndOnceItFits(t *testing.T) {
	for name, isTry := range map[string]func(sqlsim.Statement) bool{
		"change": func(s sqlsim.Statement) bool { return rig.ReadsChangePage(s, "dbo_docs") },
		"load":   rig.ReadsRowsOf("dbo.docs"),
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.NewSimulated(t)
			r.Exec("CREATE TABLE dbo.docs (id int PRIMARY KEY, body varchar(8000))")
			r.EnableCDC("dbo.docs")
			if name == "change" {
				r.CatchUp("--max-message-bytes", "2000")
			}
			r.Exec("INSERT dbo.docs VALUES (1, REPLICATE('x', 8000))")
			r.Capture()
			r.Stream("--max-message-bytes", "2000")
			r.AwaitHold("dbo.docs")
			var tries, refreshes atomic.Int64
			r.Sim.Intercept(func(s sqlsim.Statement) error {
				if isTry(s) {
					tries.Add(1)
				} else if strings.Contains(s.Text, "ct.supports_net_changes") {
					refreshes.Add(1)
				}
				return nil
			})
			r.Await("30 refreshes", func() bool { return refreshes.Load() >= 30 })
			if n := tries.Load(); n > 20 {
				t.Errorf("the row was read %d times in 30 refreshes", n)
			}
			r.SetTopicConfig(r.Topic("dbo.docs"), "max.message.bytes", "20000")
			r.AwaitFlowing("dbo.docs")
			r.WantMirror("dbo.docs")
		})
	}
}

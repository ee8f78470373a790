package bench_test

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/ctcast/ctcast/integration/harness"
)

// usage is what ctcast needed for a number of events.
type usage struct {
	events       int
	elapsed, cpu time.Duration
	peakBytes    int64
}

func (u *usage) add(more usage) {
	u.events += more.events
	u.elapsed += more.elapsed
	u.cpu += more.cpu
	u.peakBytes = max(u.peakBytes, more.peakBytes)
}

func needProcFiles(tb testing.TB) {
	if runtime.GOOS != "linux" {
		tb.Skip("reads CPU time and peak memory from Linux's /proc")
	}
}

// measure runs ctcast until it has committed everything. The process is looked
// at before it ends, as the peak in its exit status can be its parent's.
func measure(tb testing.TB, env *harness.Env, events int) usage {
	env.Capture()
	runtime.GC() // so that the simulator's garbage is not collected on ctcast's time
	began := time.Now()
	running := env.Stream()
	env.AwaitCaughtUp()
	used := usage{events: events, elapsed: time.Since(began)}
	used.cpu, used.peakBytes = cpuTime(tb, running.Pid()), peakMemory(tb, running.Pid())
	running.Stop()
	return used
}

func cpuTime(tb testing.TB, pid int) time.Duration {
	// The user and system times are the 12th and 13th fields after the program's name.
	const skipped, tick = 11, 10 * time.Millisecond
	fields := strings.Fields(procFileAfter(tb, pid, "stat", ") "))
	var user, system int64
	if _, err := fmt.Sscan(strings.Join(fields[skipped:], " "), &user, &system); err != nil {
		tb.Fatalf("read the CPU time: %v", err)
	}
	return time.Duration(user+system) * tick
}

func peakMemory(tb testing.TB, pid int) int64 {
	var kibibytes int64
	if _, err := fmt.Sscan(procFileAfter(tb, pid, "status", "VmHWM:"), &kibibytes); err != nil {
		tb.Fatalf("read the peak memory: %v", err)
	}
	return kibibytes << 10
}

func procFileAfter(tb testing.TB, pid int, name, marker string) string {
	content, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	if err != nil {
		tb.Fatal(err)
	}
	_, rest, _ := strings.Cut(string(content), marker)
	return rest
}

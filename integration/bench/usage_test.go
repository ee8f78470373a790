package bench_test

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"
)

// usage is what a process needed for a number of events.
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

func cpuTime(tb testing.TB, pid int) time.Duration {
	used, err := readCPUTime(pid)
	must(tb, err)
	return used
}

func readCPUTime(pid int) (time.Duration, error) {
	// The user and system times are the 12th and 13th fields after the program's name.
	const skipped, tick = 11, 10 * time.Millisecond
	rest, err := procFileAfter(pid, "stat", ") ")
	if err != nil {
		return 0, err
	}
	var user, system int64
	_, err = fmt.Sscan(strings.Join(strings.Fields(rest)[skipped:], " "), &user, &system)
	return time.Duration(user+system) * tick, err
}

// peakMemory needs a running process, as the peak in an exit status can be its parent's.
func peakMemory(tb testing.TB, pid int) int64 { return statusBytes(tb, pid, "VmHWM:") }

func residentMemory(tb testing.TB, pid int) int64 { return statusBytes(tb, pid, "VmRSS:") }

func statusBytes(tb testing.TB, pid int, field string) int64 {
	rest, err := procFileAfter(pid, "status", field)
	must(tb, err)
	var kibibytes int64
	_, err = fmt.Sscan(rest, &kibibytes)
	must(tb, err)
	return kibibytes << 10
}

func procFileAfter(pid int, name, marker string) (string, error) {
	content, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	_, rest, _ := strings.Cut(string(content), marker)
	return rest, err
}

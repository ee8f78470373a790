package bench_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

// BenchmarkSerialShare reports which share of ctcast's CPU goes to goroutines of which a pipeline
// has only one, and to the one for each broker that builds and compresses its requests.
func BenchmarkSerialShare(b *testing.B) {
	o := optionsFromFlags(b)
	if len(o.workloads) == 0 {
		o.workloads = []string{backlog, load}
	}
	harness.Build(b, "integration/bench/profiled")
	for _, name := range o.workloads {
		for _, w := range workloads(o) {
			if w.name == name {
				reportShares(b, name, profileRuns(b, o, w))
			}
		}
	}
}

// profileRuns returns the paths of CPU profiles.
func profileRuns(b *testing.B, o options, w workload) (profiles []string) {
	s := newSource(b, o, w.contents)
	defer s.close()
	for i := range w.repeats {
		prefix := filepath.Join(b.TempDir(), strconv.Itoa(i))
		_, err := newRun(w, s).measure(s.Context(), ctcast{format: ctcastJSON, flags: o.ctcastFlags, profile: prefix}.start)
		must(b, err)
		profiles = append(profiles, prefix+".cpu.pprof")
	}
	return profiles
}

func reportShares(b *testing.B, workload string, profiles []string) {
	arguments := []string{"tool", "pprof", "-top", "-cum", "-nodefraction=0", "-relative_percentages", `-ignore=^runtime/pprof\.`}
	top, err := exec.CommandContext(b.Context(), "go", append(arguments, profiles...)...).Output()
	must(b, err)
	shareOf := func(function string) float64 {
		found := regexp.MustCompile(`(?m)([\d.]+)%\s+\S+/` + regexp.QuoteMeta(function) + `$`).FindSubmatch(top)
		if found == nil {
			b.Fatalf("the profiles have no sample of %s; raise -size or -repeats, unless it was renamed", function)
		}
		share, err := strconv.ParseFloat(string(found[1]), 64)
		must(b, err)
		return share
	}
	planner, committer := shareOf("producer.(*planner).run"), shareOf("commit.(*Committer).run")
	answers, requests := shareOf("kgo.(*producer).finishPromises"), shareOf("kgo.(*broker).handleReqs")
	for part, share := range map[string]float64{
		"planner": planner, "committer": committer, "answers": answers, "serial": planner + committer + answers, "requests": requests,
	} {
		b.ReportMetric(share, fmt.Sprintf("%s-%s-%%", workload, part))
	}
}

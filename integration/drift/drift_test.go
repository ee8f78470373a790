// Package drift_test changes the world around ctcast, one event at a time, and
// wants right rows or a hold whose remedy works. docs/internals/testing.md describes it.
package drift_test

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

func TestDriftEndsInRightRows(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs Unix signals")
	}
	kinds := chosenKinds(t)
	events := number(t, cmp.Or(os.Getenv("CTCAST_TEST_EVENTS"), strconv.Itoa(len(kinds))))
	outcomes := &summary{counts: map[string]map[outcome]int{}}
	t.Cleanup(func() { t.Log(outcomes) })
	for text := range strings.SplitSeq(cmp.Or(os.Getenv("CTCAST_TEST_SEED"), "1"), ",") {
		seed := number(t, text)
		for i, p := range makePlans(seed, kinds, int(events)) {
			t.Run(fmt.Sprintf("seed%d-world%d-%s", seed, i+1, p.format), func(t *testing.T) {
				t.Parallel()
				w := newWorld(t, p)
				for _, k := range p.kinds {
					outcomes.add(k.name, w.undergo(k))
				}
				w.checkNewTarget()
			})
		}
	}
}

func chosenKinds(t *testing.T) []kind {
	t.Helper()
	pattern, err := regexp.Compile(os.Getenv("CTCAST_TEST_KINDS"))
	if err != nil {
		t.Fatal(err)
	}
	kinds := slices.DeleteFunc(allKinds(), func(k kind) bool { return !pattern.MatchString(k.name) })
	if len(kinds) == 0 {
		t.Fatalf("no kind of event matches %q", pattern)
	}
	return kinds
}

func number(t *testing.T, text string) uint64 {
	t.Helper()
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		t.Fatal(err)
	}
	return n
}

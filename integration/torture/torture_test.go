// Package torture_test runs two copies of ctcast on three Kafka brokers under
// every fault at once, as docs/internals/testing.md describes.
package torture_test

import (
	"os"
	"runtime"
	"strconv"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

func TestMixedFaultsLoseAndRepeatNothing(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs Unix signals")
	}
	seed, faults := numberFrom(t, "CTCAST_TEST_SEED", 1), numberFrom(t, "CTCAST_TEST_FAULTS", 0)
	t.Logf("seed %d", seed)
	r := newRig(t, seed)
	s := newSchedule(r, seed, int(faults))
	s.run()
	r.settle()
	s.report()
	r.verify()
}

func numberFrom(t *testing.T, variable string, otherwise uint64) uint64 {
	t.Helper()
	text := os.Getenv(variable)
	if text == "" {
		return otherwise
	}
	number, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		t.Fatalf("%s: %v", variable, err)
	}
	return number
}

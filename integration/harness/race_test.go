//go:build race

package harness_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

// forgiving notes the errors that would have failed its test.
type forgiving struct {
	testing.TB
	errors []string
}

func (f *forgiving) Errorf(format string, args ...any) {
	f.errors = append(f.errors, fmt.Sprintf(format, args...))
}

func TestARaceInAKilledProgramFailsTheTest(t *testing.T) {
	test := &forgiving{}
	t.Run("racy", func(t *testing.T) {
		test.TB = t
		program := harness.New(test).StartProgram(harness.Build(t, "integration/harness/testdata/racy"))
		program.AwaitOutput("raced to")
		program.Kill()
	})
	if len(test.errors) != 1 || !strings.Contains(test.errors[0], "has a data race") || !strings.Contains(test.errors[0], "racy/main.go") {
		t.Errorf("the test's errors were %q", test.errors)
	}
}

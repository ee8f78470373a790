package operate_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

// One reachable template, or other lookup of a method by a variable name, makes
// the linker keep every exported method, and the executable counts as memory.
func TestTheLinkerDropsMethodsThatNothingCalls(t *testing.T) {
	t.Parallel()
	program, err := os.ReadFile(harness.Build(t, "cmd/ctcast"))
	if err != nil {
		t.Fatal(err)
	}
	has := func(method string) bool {
		return bytes.Contains(program, []byte("github.com/spf13/cobra.(*Command)."+method))
	}
	if !has("ExecuteC") {
		t.Fatal("the executable does not name its methods as this test expects")
	}
	if has("GenFishCompletionFile") {
		t.Error("unused methods are linked in; find the cause with: go build -ldflags=-dumpdep ./cmd/ctcast 2>&1 | grep ReflectMethod")
	}
}

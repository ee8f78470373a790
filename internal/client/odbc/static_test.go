package odbc

import (
	"os"
	osexec "os/exec"
	"strings"
	"testing"
)

// Importing purego is what makes a binary without cgo link to the C library.
func TestTheStaticBuildLeavesOutTheLoaderAndSaysSo(t *testing.T) {
	goTool := func(args ...string) string {
		command := osexec.CommandContext(t.Context(), "go", args...)
		command.Env = append(os.Environ(), "GOFLAGS=-tags=noodbc -buildvcs=false")
		output, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("go %s: %v\n%s", args[0], err, output)
		}
		return string(output)
	}
	if linked := goTool("list", "-deps", "github.com/ctcast/ctcast/cmd/ctcast"); strings.Contains(linked, "purego") {
		t.Error("the static build links purego")
	}
	if said := goTool("run", "./testdata/available"); !strings.Contains(said, "built without ODBC") {
		t.Errorf("the static build says %q", said)
	}
}

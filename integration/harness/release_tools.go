package harness

import (
	"path/filepath"
	"testing"
)

// ReleaseTool returns the path of goreleaser, helm or kubernetes-validate.
func ReleaseTool(t testing.TB, name string) string {
	t.Helper()
	return filepath.Join(peerVariable(t, "CTCAST_TEST_RELEASE_TOOLS", name), name)
}

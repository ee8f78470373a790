package child

import (
	"os"
	"testing"
)

// Installed returns the path of a peer that a variable names. Without it the test
// is skipped, or fails where every peer should be present.
func Installed(t testing.TB, variable, peer string) string {
	t.Helper()
	path := os.Getenv(variable)
	if path != "" {
		return path
	}
	stop := t.Skipf
	if os.Getenv("CTCAST_TEST_REQUIRE_PEERS") != "" {
		stop = t.Fatalf
	}
	stop(`needs %s, but %s is not set; run: eval "$(.ci/install-peers)"`, peer, variable)
	return ""
}

package harness

import "testing"

// Promtool returns the path of Prometheus's checker of rules and metrics.
func Promtool(t testing.TB) string {
	t.Helper()
	return peerVariable(t, "CTCAST_TEST_PROMTOOL", "promtool")
}

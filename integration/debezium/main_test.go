// Package debezium_test tests that ctcast publishes what Debezium does, and can
// take over from a connector.
package debezium_test

import (
	"os"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

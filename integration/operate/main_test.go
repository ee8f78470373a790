// Package operate_test tests what an operator uses: check, status, metrics,
// alerts, purge, the deployment files, and upgrades from earlier releases.
package operate_test

import (
	"os"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

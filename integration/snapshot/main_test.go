// Package snapshot_test tests the load of a table's existing rows, while they
// change, are locked or are hidden from the login.
package snapshot_test

import (
	"os"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

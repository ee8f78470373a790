// Package gap_test tests that lost changes and damaged topics hold a table, and
// that the requests which mend it end in right rows.
package gap_test

import (
	"os"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

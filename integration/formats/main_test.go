// Package formats_test tests what consumers read: the value of each type, the
// formats, the schemas in the registry, and the example programs.
package formats_test

import (
	"os"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

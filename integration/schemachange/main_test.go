// Package schemachange_test tests altered, renamed and replaced tables, and the
// switch between capture instances.
package schemachange_test

import (
	"os"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

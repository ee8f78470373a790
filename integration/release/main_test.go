// Package release_test builds a release from a tag, installs it in each way that
// the manual offers, and runs what was installed.
package release_test

import (
	"os"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// Package replay_test tests the readers of the topics: `ctcast replay` into
// each kind of target, and `ctcast audit`.
package replay_test

import (
	"os"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// Package crash_test tests that nothing is lost or repeated when processes are
// killed, frozen or cut off, alone and in groups. All of it runs on Apache
// Kafka.
package crash_test

import (
	"os"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

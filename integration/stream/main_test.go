// Package stream_test tests that committed changes reach Kafka once and in
// order, whatever the tables' names and sizes, and through faults of the source
// and of Kafka.
package stream_test

import (
	"os"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

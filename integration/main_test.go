// Package integration_test tests the ctcast binary from outside, as
// docs/internals/testing.md describes.
package integration_test

import (
	"os"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

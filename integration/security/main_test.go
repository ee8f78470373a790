// Package security_test tests logins, rights and secrets on both servers, and
// columns that must not be published.
package security_test

import (
	"os"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

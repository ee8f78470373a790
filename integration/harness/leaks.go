package harness

import (
	"fmt"
	"os"
	"testing"

	"go.uber.org/goleak"
)

// MainWithoutLeaks is Main for tests that run the product in their own process.
// It fails if a goroutine is left after them.
func MainWithoutLeaks(m *testing.M) int {
	// testcontainers-go stays connected to its reaper until the process ends.
	if code := Main(m); code != 0 || inContainers() {
		return code
	}
	if err := goleak.Find(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

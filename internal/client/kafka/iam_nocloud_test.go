//go:build nocloud

package kafka

import (
	"strings"
	"testing"
)

func TestABuildWithoutCloudsSaysWhyItHasNoIAM(t *testing.T) {
	if _, err := (Access{SASL: MSKIAM}).Options(); err == nil || !strings.Contains(err.Error(), "nocloud") {
		t.Error(err)
	}
}

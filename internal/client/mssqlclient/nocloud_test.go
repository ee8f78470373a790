//go:build nocloud

package mssqlclient

import (
	"strings"
	"testing"
)

func TestABuildWithoutCloudsSaysWhatItLacks(t *testing.T) {
	_, err := New(settingsOf("Server=db;Database=shop;Authentication=Active Directory Managed Identity"))
	if err == nil || !strings.Contains(err.Error(), "lacks the Azure SDK") || !strings.Contains(err.Error(), "--source-token-file") {
		t.Errorf("got %v", err)
	}
}

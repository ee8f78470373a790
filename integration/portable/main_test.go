package main

import (
	"strings"
	"testing"
)

func TestCodeForUnixAloneFailsForWindows(t *testing.T) {
	if err := check(t.Context(), "darwin/arm64", "./testdata/unixonly"); err != nil {
		t.Error(err)
	}
	if err := check(t.Context(), "windows/amd64", "./testdata/unixonly"); err == nil || !strings.Contains(err.Error(), "undefined: syscall.SIGSTOP") {
		t.Errorf("got %v", err)
	}
}

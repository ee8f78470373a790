package mssqlclient

import (
	"testing"
	"time"

	"github.com/go-krb5/krb5/service"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	// The tests' Kerberos service has a cache whose sweeper cannot be stopped.
	service.GetReplayCache(5 * time.Minute)
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent())
}

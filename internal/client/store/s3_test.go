//go:build !nocloud

package store

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ctcast/ctcast/integration/peer/s3"
)

func setAWSVariables(t *testing.T) {
	for name, value := range s3.Environment() {
		t.Setenv(name, value)
	}
}

// uploadHeader returns the header of an upload to a location with more parameters.
func uploadHeader(t *testing.T, parameters string) http.Header {
	var header atomic.Pointer[http.Header]
	server := s3.Start(t, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			header.Store(new(r.Header.Clone()))
			next.ServeHTTP(w, r)
		})
	})
	s, err := Open(t.Context(), server.Location("lake")+"&"+parameters)
	must(t, err)
	must(t, Put(t.Context(), s, "file", []byte("text")))
	return *header.Load()
}

func TestS3ParametersReachTheRequests(t *testing.T) {
	setAWSVariables(t)
	for _, c := range []struct{ parameters, header, want string }{
		{"region=eu-west-1", "Authorization", "/eu-west-1/s3/"},
		{"anonymous=true", "Authorization", ""},
		{"ssetype=AWS:KMS", "X-Amz-Server-Side-Encryption", "aws:kms"},
		{"kmskeyid=mine", "X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id", "mine"},
		{"", "X-Amz-Checksum-Crc32", "O4unxw=="},
		{"request_checksum_calculation=when_required", "X-Amz-Checksum-Crc32", ""},
	} {
		if got := uploadHeader(t, c.parameters).Get(c.header); !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("with %q, %s is %q, want %q", c.parameters, c.header, got, c.want)
		}
	}
}

func TestS3AssumesTheRoleOfALocation(t *testing.T) {
	setAWSVariables(t)
	sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>a</AccessKeyId><SecretAccessKey>b</SecretAccessKey>
<SessionToken>%s %s %s %s</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`,
			r.FormValue("RoleArn"), r.FormValue("RoleSessionName"), r.FormValue("ExternalId"), r.FormValue("DurationSeconds"))
	}))
	defer sts.Close()
	t.Setenv("AWS_ENDPOINT_URL_STS", sts.URL)
	t.Setenv("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "false")
	header := uploadHeader(t, "role=arn:aws:iam::1:role/r&role_session_name=s&role_external_id=x&role_duration=1h")
	if got, want := header.Get("X-Amz-Security-Token"), "arn:aws:iam::1:role/r s x 3600"; got != want {
		t.Errorf("the token is %q, want %q", got, want)
	}
}

func TestWrongS3ParametersAreNamed(t *testing.T) {
	setAWSVariables(t)
	for parameters, want := range map[string]string{
		"regoin=eu-west-1":    `unknown parameter "regoin"; it takes accelerate,`,
		"use_path_style=yes":  "use_path_style must be true or false",
		"ssetype=rot13":       "ssetype must be AES256 or",
		"role_session_name=s": "add the parameter role",
	} {
		if _, err := Open(t.Context(), "s3://b?"+parameters); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", parameters, err, want)
		}
	}
}

func TestAMissingTemporaryDirectoryIsNotAMissingFile(t *testing.T) {
	setAWSVariables(t)
	s, err := Open(t.Context(), s3.Start(t, nil).Location("lake"))
	must(t, err)
	must(t, Put(t.Context(), s, "file", nil))
	missing := t.TempDir() + "/missing"
	t.Setenv("TMPDIR", missing)
	t.Setenv("TMP", missing)
	if _, err := s.Open(t.Context(), "file"); err == nil || errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "set TMPDIR") {
		t.Errorf("got %v", err)
	}
}

// Package s3 runs an S3-compatible server (gofakes3) on loopback, for tests.
package s3

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
)

// Bucket is the name of the server's one bucket.
const Bucket = "lake"

// Server is a running server.
type Server struct{ endpoint string }

// Start serves an empty bucket until the test ends. Requests pass through wrap
// first, unless that is nil.
func Start(t testing.TB, wrap func(http.Handler) http.Handler) Server {
	t.Helper()
	backend := s3mem.New()
	if err := backend.CreateBucket(Bucket); err != nil {
		t.Fatal(err)
	}
	handler := gofakes3.New(backend).Server()
	if wrap != nil {
		handler = wrap(handler)
	}
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return Server{server.URL}
}

// Location returns a folder of the bucket, as ctcast takes it after "delta:".
func (s Server) Location(folder string) string {
	return "s3://" + Bucket + "/" + folder + "?" + url.Values{"endpoint": {s.endpoint}, "use_path_style": {"true"}}.Encode()
}

// Storage returns the options that lead delta-rs to the server.
func (s Server) Storage() map[string]string {
	options := credentials()
	options["AWS_ENDPOINT_URL"], options["AWS_ALLOW_HTTP"] = s.endpoint, "true"
	return options
}

// Environment returns the variables that give a client its credentials, and keep
// it from looking for any others in files or at a metadata service.
func Environment() map[string]string {
	variables := credentials()
	variables["AWS_EC2_METADATA_DISABLED"], variables["AWS_PROFILE"], variables["AWS_SESSION_TOKEN"] = "true", "", ""
	variables["AWS_CONFIG_FILE"], variables["AWS_SHARED_CREDENTIALS_FILE"] = os.DevNull, os.DevNull
	return variables
}

func credentials() map[string]string {
	return map[string]string{"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_REGION": "us-east-1"}
}

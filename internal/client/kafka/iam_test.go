//go:build !nocloud

package kafka

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

// isolateAWS leaves the SDK no place to look for credentials but the file that it returns.
func isolateAWS(t *testing.T) string {
	t.Helper()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	file := filepath.Join(t.TempDir(), "credentials")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_CONFIG_FILE", filepath.Join(t.TempDir(), "config"))
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", file)
	t.Setenv("AWS_REGION", "eu-west-1")
	return file
}

// checkSignature signs the same request with the SDK's signer, not the client's.
func checkSignature(t *testing.T, known aws.Credentials) func(string) string {
	return func(sent string) string {
		var login map[string]string
		if err := json.Unmarshal([]byte(sent), &login); err != nil {
			return err.Error()
		}
		at, _ := time.Parse("20060102T150405Z", login["x-amz-date"])
		request, err := http.NewRequest(http.MethodGet, "https://"+login["host"]+"/?Action=kafka-cluster%3AConnect&X-Amz-Expires="+login["x-amz-expires"], nil)
		if err != nil {
			return err.Error()
		}
		const emptyBodyHash = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
		signed, _, err := signer.NewSigner().PresignHTTP(t.Context(), known, request, emptyBodyHash, "kafka-cluster", "eu-west-1", at)
		if err != nil || !strings.HasSuffix(signed, "X-Amz-Signature="+login["x-amz-signature"]) {
			return "Access denied"
		}
		return ""
	}
}

func TestMSKLoginsAreSignedWithTheSDKsCredentials(t *testing.T) {
	file := isolateAWS(t)
	judge := checkSignature(t, aws.Credentials{AccessKeyID: "id", SecretAccessKey: "hunter2", SessionToken: "session"})
	for keys, want := range map[string]string{
		"aws_access_key_id=id\naws_secret_access_key=hunter2\naws_session_token=session":  "",
		"aws_access_key_id=id\naws_secret_access_key=hunter22\naws_session_token=session": "kafka-cluster:Connect",
		"": "found no AWS credentials",
	} {
		writeFile(t, file, "[default]\n"+keys)
		err := use(t, standIn(t, Access{SASL: MSKIAM}, judge))
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

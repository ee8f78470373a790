package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAFailureIsOneLineOfJSONHoweverThatWasAskedFor(t *testing.T) {
	file := filepath.Join(t.TempDir(), "ctcast.yaml")
	if err := os.WriteFile(file, []byte("log-format: json\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ environ, args, says string }{
		{"", "status --log-format json", "--brokers"},
		{"", "run --no-such-flag --LOG_FORMAT=JSON", "--no-such-flag"},
		{"", "run --listen 9464 --log-format json", "host:port"},
		{"CTCAST_LOG_FORMAT=json", "tail --config " + file + ".missing", "missing"},
		{"CTCAST_LOG_FORMAT=json CTCAST_LOG_LEVEL=error", "stat", "no command"},
		{"", "purge --config " + file, "--source"},
	} {
		code, _, stderr := ctcast(t, strings.Fields(c.environ), strings.Fields(c.args)...)
		var line struct {
			Level, Msg string
			Code       int `json:"exit_code"`
		}
		err := json.Unmarshal([]byte(stderr), &line)
		if err != nil || code != exitUsage || line.Code != code || line.Level != "ERROR" || !strings.Contains(line.Msg, c.says) {
			t.Errorf("%s %s: exit code %d, %s", c.environ, c.args, code, stderr)
		}
	}
	if _, _, stderr := ctcast(t, []string{"CTCAST_LOG_FORMAT=json"}, "status", "--log-format=text"); !strings.HasPrefix(stderr, "ctcast: ") {
		t.Errorf("the flag should override the variable: %s", stderr)
	}
}

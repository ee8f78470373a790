package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func writeTwoPipelines(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "ctcast.yaml")
	if err := os.WriteFile(path, []byte("brokers: 127.0.0.1:1\npipelines: [{name: shop}, {name: crm}]"), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestShellsAreOfferedValuesAndFilesWhereTheyFit(t *testing.T) {
	// The last line of an answer tells the shell whether to add file names.
	const files, noFiles = ":0", ":4"
	environ := []string{"CTCAST_CONFIG=" + writeTwoPipelines(t)}
	for typed, want := range map[string]string{
		"run --on-gap ":               "hold snapshot " + noFiles,
		"run --format=":               "avro debezium-avro debezium-json " + noFiles,
		"offsets show --log-level ":   "debug info warn error " + noFiles,
		"tail --name ":                "shop crm " + noFiles,
		"completion ":                 "bash fish powershell zsh " + noFiles,
		"run --config ":               files,
		"run --source-password-file ": files,
		"import-debezium ":            files,
		"run --batch-rows ":           noFiles,
		"run --on-g":                  "--on-gap " + noFiles,
		"snap":                        "snapshot " + noFiles,
	} {
		_, stdout, stderr := ctcast(t, environ, append([]string{cobra.ShellCompNoDescRequestCmd}, strings.Split(typed, " ")...)...)
		if got := strings.Join(strings.Fields(stdout+stderr), " "); got != want {
			t.Errorf("ctcast %s: got %q, want %q", typed, got, want)
		}
	}
}

func TestEachShellGetsItsOwnScript(t *testing.T) {
	for shell, want := range map[string]string{
		"bash": "-F __start_ctcast", "zsh": "#compdef ctcast", "fish": "complete -c ctcast", "PowerShell": "Register-ArgumentCompleter",
	} {
		if code, stdout, _ := ctcast(t, nil, "completion", shell); code != exitDone || !strings.Contains(stdout, want) {
			t.Errorf("%s: exit %d, and no %q", shell, code, want)
		}
	}
	if code, _, stderr := ctcast(t, nil, "completion", "csh"); code != exitUsage || !strings.Contains(stderr, "bash, fish") {
		t.Errorf("csh: exit %d, %s", code, stderr)
	}
}

func TestVersionAnswersWhateverTheSettings(t *testing.T) {
	environ := []string{"CTCAST_CONFIG=absent.yaml"}
	_, byCommand, _ := ctcast(t, environ, "version")
	_, byFlag, _ := ctcast(t, environ, "--version")
	_, asJSON, _ := ctcast(t, environ, "version", "--json")
	if byCommand != byFlag || !strings.Contains(byFlag, "(commit ") || !strings.HasPrefix(asJSON, `{"version":"`) {
		t.Errorf("got %q, %q and %q", byCommand, byFlag, asJSON)
	}
}

package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/ctcast/ctcast/internal/cli/config"
)

func help(t *testing.T, subject string) string {
	t.Helper()
	code, stdout, stderr := ctcast(t, nil, strings.Fields("help "+subject)...)
	if code != exitDone || stderr != "" {
		t.Fatalf("help %s: exit %d, %s", subject, code, stderr)
	}
	return stdout
}

func subjectOf(command *cobra.Command) string {
	return strings.TrimPrefix(command.CommandPath(), "ctcast")
}

func TestEveryHelpPageFitsIn100Columns(t *testing.T) {
	eachCommand(func(command *cobra.Command) {
		page := help(t, subjectOf(command))
		for line := range strings.Lines(page) {
			if width := utf8.RuneCountInString(line) - 1; width > 100 {
				t.Errorf("help%s has a line of %d columns: %s", subjectOf(command), width, line)
			}
		}
		if _, flagged, _ := ctcast(t, nil, strings.Fields(subjectOf(command)+" --help")...); flagged != page {
			t.Errorf("help%s differs from --help:\n%s\n%s", subjectOf(command), page, flagged)
		}
	})
}

func TestEverySettingIsOnSomeHelpPage(t *testing.T) {
	var pages string
	eachCommand(func(command *cobra.Command) { pages += help(t, subjectOf(command)) })
	for _, setting := range config.Describe() {
		if !regexp.MustCompile(`(?m)^  --` + setting.Flag + `( |$)`).MatchString(pages) {
			t.Errorf("no help lists --%s", setting.Flag)
		}
	}
}

func TestHelpIsInGroupsWithACommandsOwnFlagsFirst(t *testing.T) {
	for subject, inOrder := range map[string][]string{
		"":            {"\nSet up and publish:", "\n  run ", "\n  status ", "\n  snapshot ", "\nHelp topics", "\n  connections "},
		"status":      {"\nFlags:", "\n  --watch ", "\nGeneral flags:", "\n  --config ", "--source", "ctcast help connections"},
		"run":         {"\nWhat is published:", "\n  --tables ", "\nNew topics:", "\n  --partitions N ", "\nGeneral flags:"},
		"connections": {"\nSource database:", "\n  --source URL", "\nConnecting to Kafka:", "\n  --brokers ", "\n  --kafka-password "},
	} {
		page := help(t, subject)
		rest := page
		for _, want := range inOrder {
			_, after, found := strings.Cut(rest, want)
			if !found {
				t.Fatalf("help %s lacks %q in its place:\n%s", subject, want, page)
			}
			rest = after
		}
		if subject != "connections" && strings.Contains(page, "--kafka-") {
			t.Errorf("help %s lists connection flags:\n%s", subject, page)
		}
	}
}

func TestTheExampleOfASettingsFileIsValid(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ctcast.yaml")
	if err := os.WriteFile(path, []byte(settingsExample), 0o600); err != nil {
		t.Fatal(err)
	}
	if code, _, stderr := ctcast(t, nil, "setup-sql", "--config", path); code != exitDone {
		t.Errorf("exit %d: %s", code, stderr)
	}
}

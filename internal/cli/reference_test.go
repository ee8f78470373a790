package cli

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ctcast/ctcast/internal/cli/config"
)

const (
	referencePath = "../../docs/reference/settings.md"
	regenerate    = "CTCAST_TEST_UPDATE=1 go test ./internal/cli -run TestTheSettingsReferenceIsUpToDate"
)

const referenceHead = "<!-- Generated from the table in internal/cli/config. Edit that, and run:\n     " + regenerate + " -->\n" + `
# Settings

Each setting can be given as a flag (~--batch-rows~), an environment variable (~CTCAST_BATCH_ROWS~) or a key in the YAML file (~batch-rows~). [Commands and configuration](configuration.md) explains which one wins, and how to write durations, sizes and table names.
`

const outboxHead = `
These are the keys of a table's [~outbox~](../consume/outbox.md).

| Key | Meaning |
|---|---|
`

const tableSettingsHead = `
## Table settings

These exist only in the file, under ~table-settings~ and a [table name or glob](configuration.md#table-names). All entries that match a table are [merged](../operate/hiding-columns.md#entries-that-overlap).

| Key | Meaning |
|---|---|
`

// referenceSection is a config.Section and its introduction, in which ~ stands for a backquote.
type referenceSection struct{ title, intro string }

func referenceSections() []referenceSection {
	return []referenceSection{
		{"General", ""},
		{"Source database", "See [Connecting to SQL Server](../sources/sqlserver-connections.md) for the forms of ~--source~."},
		{"SQL Server connection", "These replace the [options in the connection string](../sources/sqlserver-connections.md#tls)."},
		{"Qlik Replicate", "See [Qlik Replicate](../sources/qlik.md)."},
		{"Db2", "See [Db2](../sources/db2.md)."},
		{"OpenEdge", "See [OpenEdge](../sources/openedge.md)."},
		{"Connecting to Kafka", "[Security](../operate/security.md#kafka) has examples and the ACLs."},
		{"Connecting to the registry", "The connection is encrypted if ~--registry~ starts with ~https://~. [Security](../operate/security.md#the-schema-registry) has examples."},
		{"What is published", "See [Snapshots](../concepts/snapshots.md), [Hiding columns](../operate/hiding-columns.md) and [Purge](../operate/purge.md)."},
		{"New topics", "These do not change a topic that already exists."},
		{"Batches and polling", "[Performance](performance.md#tuning) says which to change, and when."},
		{"Several processes", "See [Groups](../operate/deployment.md#groups)."},
		{"Event format", "See [the envelope](envelope.md) and [flattened rows](debezium-format.md#flattened-rows)."},
		{"Debezium's formats", "[Debezium's formats](debezium-format.md#settings) maps the connector's properties to these."},
		{"Output and requests", "~snapshot~ and the ~offsets~ commands that change something send a [request](configuration.md#requests) to the pipeline."},
		{"Replay", "See [Replay](../consume/replay.md)."},
		{"Audit", "See [Audit](../operate/audit.md)."},
		{"Wait", "See [Waiting for changes](../consume/wait.md)."},
		{"Importing from Debezium", "See [Migrating from Debezium](../start/from-debezium.md)."},
		{"Monitoring", "See [Monitoring](../operate/monitoring.md)."},
		{"Set-up script", "See [Setting up SQL Server](../sources/sqlserver.md#setup-sql). The script also follows ~exclude~ under ~table-settings~."},
	}
}

func TestTheSettingsReferenceIsUpToDate(t *testing.T) {
	want := settingsReference(t)
	if os.Getenv("CTCAST_TEST_UPDATE") == "1" {
		if err := os.WriteFile(referencePath, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got, err := os.ReadFile(referencePath)
	if err != nil {
		t.Fatal(err)
	}
	if string(got) != want {
		t.Errorf("docs/reference/settings.md is out of date; run:\n\t%s", regenerate)
	}
}

// A flag that is declared anywhere else would be missing from the reference.
func TestEveryFlagComesFromTheTableOfSettings(t *testing.T) {
	settings := config.Describe()
	eachCommand(func(command *cobra.Command) {
		command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if !slices.ContainsFunc(settings, func(s config.Description) bool { return describes(s, flag) }) {
				t.Errorf("%s has --%s, which internal/cli/config does not declare", command.CommandPath(), flag.Name)
			}
		})
	})
}

// describes compares the usage too, since two settings can share a flag's name.
func describes(setting config.Description, flag *pflag.Flag) bool {
	return flag.Name == setting.Flag && flag.Usage == setting.Usage
}

func settingsReference(t *testing.T) string {
	t.Helper()
	sections := referenceSections()
	members := make([][]config.Description, len(sections))
	for _, setting := range config.Describe() {
		i := slices.IndexFunc(sections, func(s referenceSection) bool { return s.title == string(setting.Section) })
		if i < 0 {
			t.Fatalf("referenceSections lacks the section %q", setting.Section)
		}
		members[i] = append(members[i], setting)
	}

	var page strings.Builder
	page.WriteString(backquoted(referenceHead))
	for i, section := range sections {
		if len(members[i]) == 0 {
			t.Fatalf("no setting is in the section %q; correct referenceSections", section.title)
		}
		writeSection(&page, section, members[i])
	}
	page.WriteString(backquoted(tableSettingsHead))
	for _, setting := range config.DescribeTableSettings() {
		fmt.Fprintf(&page, "| `%s` | %s |\n", setting.Key, asMarkdown(setting.Usage))
	}
	page.WriteString(backquoted(outboxHead))
	for _, setting := range config.DescribeOutboxSettings() {
		fmt.Fprintf(&page, "| `%s` | %s |\n", setting.Key, asMarkdown(setting.Usage))
	}
	return page.String()
}

// writeSection names the commands once if they are the same for all its
// settings, and otherwise in a column.
func writeSection(page *strings.Builder, section referenceSection, settings []config.Description) {
	commands := make([]string, len(settings))
	for i, setting := range settings {
		commands[i] = commandsThatTake(setting)
	}
	sameCommands := len(slices.Compact(slices.Clone(commands))) == 1

	intro, header := backquoted(section.intro), "| Flag | Default | Meaning | Commands |\n|---|---|---|---|"
	if sameCommands {
		intro = strings.TrimSpace("Commands: " + commands[0] + ". " + intro)
		header = "| Flag | Default | Meaning |\n|---|---|---|"
	}
	fmt.Fprintf(page, "\n## %s\n\n%s\n\n%s\n", section.title, intro, header)
	for i, setting := range settings {
		cells := referenceCells(setting)
		if !sameCommands {
			cells = append(cells, commands[i])
		}
		fmt.Fprintf(page, "| %s |\n", strings.Join(cells, " | "))
	}
}

// commandsThatTake lists the commands whose help shows a setting's flag.
func commandsThatTake(setting config.Description) string {
	var names []string
	eachCommand(func(command *cobra.Command) {
		flag := command.LocalFlags().Lookup(setting.Flag)
		if flag != nil && !flag.Hidden && describes(setting, flag) {
			names = append(names, strings.TrimPrefix(command.CommandPath(), "ctcast "))
		}
	})
	if slices.Contains(names, "ctcast") {
		return "all"
	}
	return "`" + strings.Join(names, "`, `") + "`"
}

// referenceCells returns a setting's flag, default and meaning.
func referenceCells(setting config.Description) []string {
	usage, defaultInWords, hasDefaultInWords := strings.Cut(setting.Usage, " (default: ")
	flag, meaning := "--"+setting.Flag, asMarkdown(usage)
	switch {
	case strings.Contains(setting.Type, "|"):
		flag += " CHOICE"
		meaning += ". Choices: `" + strings.ReplaceAll(setting.Type, "|", "`, `") + "`"
	case setting.Type != "bool":
		flag += " " + strings.ToUpper(setting.Type)
	}
	if setting.Key != setting.Flag {
		meaning += ". In the file and the environment, its name is `" + setting.Key + "`"
	}

	var standard string
	switch {
	case hasDefaultInWords:
		standard = asMarkdown(strings.TrimSuffix(defaultInWords, ")"))
	case setting.Default == "false":
		standard = "off"
	case setting.Default != "":
		standard = "`" + setting.Default + "`"
	}
	return []string{"`" + flag + "`", standard, meaning}
}

// codeWord matches a flag, or a word with a character that Markdown would interpret.
var codeWord = regexp.MustCompile(`--[a-z][a-z=-]*|[^ ]*[_*<\[][^ ]*[^ ,;]|\[\]`)

func asMarkdown(help string) string {
	return strings.ReplaceAll(codeWord.ReplaceAllString(help, "`$0`"), "|", `\|`)
}

func backquoted(text string) string { return strings.ReplaceAll(text, "~", "`") }

package cli

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ctcast/ctcast/internal/cli/config"
)

// connectionsTopic takes the flags that all commands accept.
func connectionsTopic(shared *pflag.FlagSet) *cobra.Command {
	var page helpPage
	page.WriteString(`These flags say how to reach the source database, Kafka and the schema registry. Every command
accepts them, so one --config file or one set of variables serves all. Give a secret as a variable,
such as CTCAST_SOURCE_PASSWORD, or in a file, since other users can see a command line.
`)
	var flags []*pflag.Flag
	shared.VisitAll(func(flag *pflag.Flag) { flags = append(flags, flag) })
	page.sections(flags, config.ConnectionSections())
	return &cobra.Command{
		Use:   "connections",
		Short: "The flags for the source, Kafka and the registry: addresses, TLS and logins",
		Long:  strings.TrimSpace(page.String()),
		Example: `  ctcast check --source 'sqlserver://ctcast@db:1433?database=shop' --source-ca company-ca.pem \
    --brokers kafka:9093 --kafka-tls --kafka-sasl scram-sha-512 --kafka-user ctcast \
    --kafka-password-file /run/secrets/kafka --registry https://registry:8081`,
	}
}

func settingsTopic() *cobra.Command {
	var page helpPage
	page.WriteString(`Each setting is a flag (--batch-rows), an environment variable (CTCAST_BATCH_ROWS) and a key in the
YAML file of --config (batch-rows). A flag overrides a variable, and a variable overrides the file.
` + "`ctcast help COMMAND` lists a command's flags, and `ctcast help connections` those that all share.\n")
	page.heading("Values")
	page.entry("duration", "a number with its unit: 250ms, 30s, 15m, 12h or 7d", commandColumn)
	page.entry("size", "bytes, or a number with its unit: 512KiB, 4MiB or 1MB", commandColumn)
	page.entry("table", "schema.table, a glob such as 'sales.*', or a /regular expression/", commandColumn)
	page.entry("position", "as ctcast prints it, such as 0000002a:00000b58:0003, or in hex, with or without 0x", commandColumn)
	page.heading("Keys that only the file has")
	page.entry("table-settings", "settings for some tables, each entry under a table's name or a glob", commandColumn)
	page.entry("pipelines", "a list of pipelines, each with its name and the settings in which it differs", commandColumn)
	page.entry("databases", "in an entry of pipelines: the databases of its server that each get a pipeline", commandColumn)
	list := func(title string, settings []config.Description) {
		page.heading(title)
		for _, setting := range settings {
			page.entry(setting.Key, setting.Usage, commandColumn)
		}
	}
	list("Keys of an entry under table-settings", config.DescribeTableSettings())
	list("Keys under a table's outbox", config.DescribeOutboxSettings())
	return &cobra.Command{
		Use:     "settings",
		Short:   "Flags, variables and the YAML file, with the settings for single tables",
		Long:    strings.TrimSpace(page.String()),
		Example: settingsExample,
	}
}

const settingsExample = `  # ctcast.yaml
  source: sqlserver://ctcast@db:1433?database=shop
  brokers: kafka:9092
  registry: http://registry:8081
  tables: [dbo.orders, dbo.users]
  table-settings:
    dbo.users:
      exclude: [password_hash]`

func termsTopic() *cobra.Command {
	var page helpPage
	page.WriteString("ctcast's help and messages use these words.\n\n")
	for _, term := range [][2]string{
		{"pipeline", "The publishing of one database to Kafka, under one --name. It keeps its state in Kafka."},
		{"capture", "The database's own job that copies committed changes into change tables, which ctcast reads."},
		{"cleanup", "The database's own job that removes old rows from the change tables."},
		{"position", "How far a table has been published. For SQL Server it is an LSN (log sequence number)."},
		{"lag", "The age of a table's oldest change that has not been published yet."},
		{"snapshot, load", "Publishing all the rows that a table has now, while its changes go on being published."},
		{"sweep", "The last step of a snapshot, which publishes a delete for each key that the table no longer has."},
		{"generation", "A table's counter that rises when its rows are published again, so that newer events sort last."},
		{"hold", "ctcast holds a table that it cannot publish correctly. The table keeps its position, the others go on, " +
			"and `ctcast status` gives the cause and the remedy."},
		{"gap", "Changes that were lost before they were published, as when cleanup removed them. A new snapshot repairs the topic."},
		{"request", "What commands such as snapshot and pause leave in Kafka, for the pipeline to carry out."},
		{"tombstone", "A record with a key and no value, which lets Kafka's compaction remove that key."},
		{"target", "The database or Delta Lake in which `ctcast replay` keeps copies of the tables."},
	} {
		page.entry(term[0], term[1], commandColumn)
	}
	return &cobra.Command{Use: "terms", Short: "What pipeline, position, hold, gap and other words mean", Long: strings.TrimSpace(page.String())}
}

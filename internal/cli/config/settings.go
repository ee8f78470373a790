// Package config reads ctcast's settings from flags, the environment and a YAML
// file, in that order of precedence. One table declares each setting for all
// three, and one file serves every command.
package config

import (
	"log/slog"
	"math"
	"time"

	"github.com/spf13/pflag"

	"github.com/ctcast/ctcast/internal/client/credential"
	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/producer"
	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/openedge"
	"github.com/ctcast/ctcast/source/qlik"
	"github.com/ctcast/ctcast/source/qlik/files"
	"github.com/ctcast/ctcast/source/sqlserver"
)

// Settings holds the value of every setting. Make one with New.
type Settings struct {
	Brokers  []string
	Registry string
	LogLevel slog.Level
	Source   SourceSettings
	// SQLServer has only the options that other sources lack; see SQLServerConnection.
	SQLServer        sqlserver.Config
	Db2ControlSchema string
	Db2Exempt        []string
	// OpenEdge lacks its connection.
	OpenEdge openedge.Config
	// SourceKind is empty for the database's own change tables. Qlik lacks its connection and keys.
	SourceKind string
	Qlik       qlik.Config
	// qlikFiles has only the settings that Qlik lacks; see QlikFiles.
	qlikFiles files.Config
	// Pipeline lacks what is not a setting: connections, logger and progress.
	Pipeline producer.Config

	Kafka         kafka.Access
	KafkaWrites   kafka.Writes
	RegistryLogin credential.HTTP

	JSON     bool
	TailFrom Start
	UntilEnd bool
	// RowKey and Transaction are what tail looks for, if anything.
	RowKey        []string
	Transaction   *source.Position
	SchemaChanges bool

	To           string
	AcceptSchema bool
	Where        string
	DryRun       bool
	Wait         time.Duration

	Group   GroupSettings
	Replay  ReplaySettings
	Audit   AuditSettings
	WaitFor WaitSettings
	Import  ImportSettings
	Monitor MonitorSettings
	// Setup lacks what Pipeline has: the tables and the needs.
	Setup source.Setup

	// Databases is nil unless these are the settings of an entry that stands for several pipelines.
	Databases *Databases
	// Revision covers what the file says of a listed pipeline, or else of the whole process.
	Revision Revision

	file  string
	table []setting
	// data, flags and environ are what Load has read.
	data    []byte
	flags   *pflag.FlagSet
	environ []string
	// flagTexts has what each flag was given, by key.
	flagTexts map[string][]string
	// listed are the file's pipelines, less those that --name leaves out.
	// suffixes has the variables' suffix of them all.
	listed   []*Settings
	suffixes []string
	// named says that a flag, a variable or the file has given the name.
	named bool
	// picked says that --name has chosen among them, and fleets are the Databases of them all.
	picked bool
	fleets []*Databases
}

// Group is a set of settings that commands take together.
type Group int

// The groups of settings.
const (
	Common Group = iota
	Source
	Run
	Report
	Tail
	Request
	Snapshot
	SetOffsets
	Replay
	// Naming is how replay names tables, and where audit looks for them.
	Naming
	// Until is --until-end.
	Until
	Audit
	Wait
	Import
	Status
	UI
	Setup
)

// setting is one row of the table.
type setting struct {
	group Group
	// key is the name in the file and, in capitals, in the environment.
	key   string
	value pflag.Value
	usage string
}

// tailFromKey keeps tail's --from apart from run's, which decides what is published.
const tailFromKey = "tail-from"

func (s setting) flagName() string {
	switch s.key {
	case tailFromKey:
		return "from"
	case uiPortKey:
		return "port"
	case replayToKey:
		return "to"
	}
	return s.key
}

// New returns the default settings.
func New() *Settings {
	s := &Settings{
		Source:   SourceSettings{Timeout: time.Minute, Connections: 8},
		Pipeline: producer.Defaults(),
		Wait:     5 * time.Second,
	}
	s.KafkaWrites = kafka.Writes{Compression: kafka.Snappy, MaxRequestBytes: kafka.DefaultRequestBytes}
	s.Pipeline.PurgeMargin = day
	s.flagTexts = make(map[string][]string)
	s.table = append(s.table, s.connectionSettings()...)
	s.table = append(s.table, s.sqlServerSettings()...)
	s.table = append(s.table, s.qlikSettings()...)
	s.table = append(s.table, s.qlikFileSettings()...)
	s.table = append(s.table, s.db2Settings()...)
	s.table = append(s.table, s.openEdgeSettings()...)
	s.table = append(s.table, s.securitySettings()...)
	s.table = append(s.table, s.writeSettings()...)
	s.table = append(s.table, s.runSettings()...)
	s.table = append(s.table, s.groupSettings()...)
	s.table = append(s.table, s.formatSettings()...)
	s.table = append(s.table, s.operatorSettings()...)
	s.table = append(s.table, s.replaySettings()...)
	s.table = append(s.table, s.auditSettings()...)
	s.table = append(s.table, s.waitSettings()...)
	s.table = append(s.table, s.importSettings()...)
	s.table = append(s.table, s.monitorSettings()...)
	s.table = append(s.table, s.setupSettings()...)
	s.table = withSecretFiles(s.table)
	return s
}

func (s *Settings) connectionSettings() []setting {
	return []setting{
		{Common, fileKey, text(&s.file, "file"), "YAML file to read settings from"},
		{Common, "name", text(&s.Pipeline.Name, "name"), "name of the pipeline, under which its state is kept in Kafka; each database needs its own. If the --config file lists several pipelines, this picks one"},
		{Common, "brokers", &list{target: &s.Brokers, kind: "hosts", check: checkBroker}, "Kafka brokers, as host:port,host:port"},
		{Common, "registry", text(&s.Registry, "url"), "Confluent-compatible schema registry, as http://host:8081"},
		{Common, "log-level", choice(&s.LogLevel, []option[slog.Level]{
			{"debug", slog.LevelDebug}, {"info", slog.LevelInfo}, {"warn", slog.LevelWarn}, {"error", slog.LevelError},
		}), "least severe kind of message to log"},

		{Source, "source", text(&s.Source.URL, "url"), "source database, as sqlserver://user@host:1433?database=shop, an ADO.NET, JDBC or ODBC string, a db2:// or openedge:// URL, or Qlik Replicate's target folder"},
		{Source, "source-password", secret(&s.Source.Password), "password of the database login; prefer CTCAST_SOURCE_PASSWORD or a file"},
		{Source, "source-timezone", zone(&s.Source.TimeZone), "time zone of the database server's clock, as Europe/Berlin, since commit times are stored without one (default: ask the server)"},
		{Source, "source-timeout", duration(&s.Source.Timeout), "how long the database may be silent during a statement before ctcast gives that statement up"},
		{Source, "source-connections", count(&s.Source.Connections, 1, maxWorkers), "most connections to the database; a snapshot of a table without a key takes one more"},
		{Source, "source-decoder", choice(&s.SQLServer.Decoder, []option[sqlserver.Decoder]{
			{"direct", sqlserver.DirectDecoder}, {"driver", sqlserver.DriverDecoder},
		}), "SQL Server: whether ctcast (direct) or go-mssqldb (driver) decodes rows; driver is slower, and takes over by itself if the two disagree"},
	}
}

func (s *Settings) runSettings() []setting {
	p := &s.Pipeline
	return []setting{
		{Run, "tables", patterns(&p.Tables), "tables to publish, as names, globs or /regular expressions/, such as dbo.*,sales.[a,b]; may be repeated (default: all with CDC)"},
		{Run, "exclude-tables", patterns(&p.ExcludeTables), "tables to leave out although --tables selects them, as names, globs or /regular expressions/"},
		{Run, "snapshot", either(&p.SkipSnapshot, "initial", "never"), "whether a new table starts with a snapshot (initial load) of its rows, or only its changes are published"},
		{Run, "from", either(&p.FromEarliest, "now", "earliest"), "where a new table's changes start: now, or at the earliest that the source still has"},
		{Run, "on-gap", either(&p.SnapshotOnGap, "hold", "snapshot"), "what to do when a table's changes were removed before they were published: stop publishing the table (hold), or take a new snapshot of it"},
		{Run, "on-oversize", either(&p.OmitOversized, "hold", "omit"), "what to do with a row that is too large for its topic: stop publishing the table (hold), or omit the largest values and list them as unavailable"},
		{Run, "invalid-text", either(&p.ReplaceInvalidText, "hold", "replace"), "what to do with text that is not valid Unicode, or that a replay target cannot store: stop (hold), or replace the character with U+FFFD"},
		{Run, "time-precision", either(&p.MicrosecondTimes, "exact", "micros"), "how to write time(7) and datetime2(7): as text with all seven digits (exact), or outside keys as an Avro logical type with six (micros)"},
		{Run, "hash-key", secret(&p.HashKey), "secret key, of at least 16 bytes, for the columns under hash in table-settings"},
		{Run, "hash-salt", secret(&p.HashSalt), "secret salt for the columns under salted-hash in table-settings, or several salts, one on each line"},
		{Run, "manage-capture", toggle(&p.ManageCapture), "create and drop SQL Server's capture instances when a table's columns change, so that new columns are published; needs db_owner"},
		{Run, "adopt-topics", toggle(&p.AdoptTopics), "let a table that is new to the pipeline use a topic that already has records; ctcast takes a snapshot, and deletes the keys that the table lacks"},
		{Run, "purge", toggle(&p.Purge), "remove changes from the change tables once they are published, so that no other program can read them either; on SQL Server this needs db_owner"},
		{Run, "purge-margin", durationOrZero(&p.PurgeMargin), "how old a published change must be before a purge removes it from its change table; may be 0"},
		{Run, "until-caught-up", toggle(&p.UntilCaughtUp), "exit once all snapshots are done and everything committed until then is published"},
		{Run, "catch-up-timeout", duration(&p.CatchUpTimeout), "how long --until-caught-up and audit wait without progress before they give up"},

		{Run, "topic-prefix", text(&p.TopicPrefix, "name"), "first part of new topics' names, which are <prefix>.<database>.<schema>.<table> (default: the pipeline's name)"},
		{Run, "partitions", count(&p.Partitions, 1, math.MaxInt32), "number of partitions of a new topic"},
		{Run, "replication-factor", count(&p.ReplicationFactor, 0, math.MaxInt16), "number of replicas of a new topic (default: the broker's)"},
		{Run, "keep-history", duration(&p.KeepHistory), "how long a new topic keeps every change and tombstone before compaction may remove them; the topic of a table without a key keeps them for good"},
		{Run, "max-message-bytes", size(&p.MaxMessageBytes, 0), "largest record that a new topic accepts (default: the broker's)"},
		{Run, "topic-config", &pairs{target: &p.TopicConfig}, "one of Kafka's settings for the tables' new topics, such as min.insync.replicas=2; may be repeated"},

		{Run, "batch-rows", count(&p.BatchRows, 1, math.MaxInt32), "number of changes to send to Kafka in one batch; a batch goes on to the end of a source transaction, unless that alone is larger"},
		{Run, "batch-bytes", size(&p.BatchBytes, 1), "size of the changes to send to Kafka in one batch; a batch goes on to the end of a source transaction, unless that alone is larger"},
		{Run, "batches-per-commit", count(&p.BatchesPerCommit, 1, math.MaxInt32), "most batches in one Kafka transaction; they share one only while a backlog is read faster than Kafka answers"},
		{Run, "chunk-rows", count(&p.ChunkRows, 1, math.MaxInt32), "number of rows that a snapshot reads with one statement"},
		{Run, "snapshot-workers", count(&p.SnapshotWorkers, 1, maxWorkers), "number of statements that snapshots run at once"},
		{Run, "snapshot-rate", count(&p.SnapshotRate, 0, math.MaxInt32), "most rows a second that all snapshots together may read (default: no limit)"},
		{Run, "poll-interval", duration(&p.PollInterval), "pause between two looks for new changes; it is shorter, down to a quarter, just after a light flow of changes"},
		{Run, "refresh-interval", duration(&p.RefreshInterval), "how often to look for new tables, verify tables and topics, and retry held tables"},
		{Run, "idle-slowdown", count(&p.IdleSlowdown, 0, math.MaxInt32), "factor by which an idle pipeline lengthens --poll-interval (up to 1.5s), and --refresh-interval and --status-interval (up to 1m) (default: 1 for every 20 pipelines of the process, at most 15)"},
		{Run, "transaction-timeout", duration(&p.TransactionTimeout), "how long a Kafka transaction may stay open"},
	}
}

func (s *Settings) operatorSettings() []setting {
	return []setting{
		{Report, "json", toggle(&s.JSON), "print JSON in place of text"},
		{Tail, tailFromKey, start(&s.TailFrom), "the first events to print: now, earliest, an age such as 15m, or a publish time such as 2026-03-01T09:00:00Z (local time if it has no zone)"},
		{Tail, rowKeyKey, (*terms)(&s.RowKey), "print the history of the row with this key, and exit; repeat it for each column of the key; no variable or file can set this"},
		{Tail, transactionKey, commitLSN(&s.Transaction), "print the changes of the source transaction with this commit LSN, and exit; no variable or file can set this"},
		{Tail, schemaChangesKey, toggle(&s.SchemaChanges), "print the tables' records in the pipeline's --schema-change-topic, in place of their events; no variable or file can set this"},
		{Until, "until-end", toggle(&s.UntilEnd), "exit after the events that the topics have now, and wait for no more"},
		{SetOffsets, "to", position(&s.To), "where publishing continues: now, earliest, or after an LSN such as 0000002a:00000b58:0003"},
		{Snapshot, "accept-schema", toggle(&s.AcceptSchema), "agree to a change for which the table is held: another decimal scale or logical type, other hidden columns, or a row filter that was removed"},
		{Snapshot, whereKey, conditionText(&s.Where), "take the snapshot of only the rows that match this SQL condition, such as \"id BETWEEN 100 AND 199\"; no variable or file can set this"},
		{Request, "dry-run", toggle(&s.DryRun), "say what would happen, and change nothing"},
		{Request, "wait", durationOrZero(&s.Wait), "how long to wait for a running pipeline to carry this command out; 0 does not wait"},
	}
}

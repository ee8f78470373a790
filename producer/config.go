package producer

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/producer/internal/load"
	"github.com/ctcast/ctcast/producer/internal/schemas"
	"github.com/ctcast/ctcast/producer/internal/selection"
	"github.com/ctcast/ctcast/schema"
)

// Config describes a pipeline. A zero field takes its value from Defaults.
type Config struct {
	// Name identifies the pipeline, and names its offsets and requests topics.
	Name string
	// Kafka holds the options that reach the cluster: brokers, TLS and SASL.
	Kafka    []kgo.Opt
	Registry Registry
	Logger   *slog.Logger

	// Tables are names, globs such as dbo.*, or regular expressions between slashes; none
	// selects every captured table. ExcludeTables are left out of those.
	Tables, ExcludeTables []string
	// TableSettings is keyed by names or globs. The entries that match a table merge
	// field by field, and the most specific one that sets a field decides it.
	TableSettings map[string]TableSettings
	// HashKey is the secret with which TableSettings.Hash is applied.
	HashKey string
	// HashSalt has the salts of TableSettings.SaltedHash, one on each line.
	HashSalt string

	// SkipSnapshot streams new tables without loading their present rows.
	SkipSnapshot bool
	// FromEarliest starts new tables at the oldest change retained, not at now.
	FromEarliest bool
	// SnapshotOnGap loads a table again when changes were lost, instead of holding it.
	SnapshotOnGap bool
	// ManageCapture lets the pipeline create and drop capture instances.
	ManageCapture bool
	// Purge removes changes from the source once they are published and older
	// than PurgeMargin, which may be zero.
	Purge       bool
	PurgeMargin time.Duration
	// AdoptTopics lets a table without stored state take over a topic that has
	// records: the table is loaded, and keys that it lacks are deleted.
	AdoptTopics bool
	// UntilCaughtUp makes Run return once every load is done and every commit
	// made before then is published, or after CatchUpTimeout without progress.
	UntilCaughtUp  bool
	CatchUpTimeout time.Duration

	// Format decides what records look like. With JSON, Registry may be nil.
	Format schema.Format
	// MicrosecondTimes drops the seventh digit of times, except in keys.
	MicrosecondTimes bool
	// ReplaceInvalidText writes U+FFFD for what UTF-8 cannot hold, instead of holding the table.
	ReplaceInvalidText bool
	// OmitOversized leaves out the largest values of a row that is too large
	// for its topic, and lists them as unavailable, instead of holding the table.
	OmitOversized bool

	// These apply to new topics. TopicPrefix defaults to Name, and
	// a zero ReplicationFactor or MaxMessageBytes leaves it to the broker.
	TopicPrefix       string
	Partitions        int
	ReplicationFactor int
	KeepHistory       time.Duration
	MaxMessageBytes   int
	// TopicConfig has Kafka's settings for the tables' new topics, such as min.insync.replicas.
	TopicConfig map[string]string
	// Neighbours name other pipelines in the same cluster. A new table is held
	// while one of them has its topic, even if that is still empty.
	Neighbours []string

	// A batch ends at the first source commit after BatchRows changes or
	// BatchBytes bytes, or inside one that is itself that large.
	BatchRows, BatchBytes int
	// BatchesPerCommit is the most batches that share a Kafka transaction, as
	// they do when a backlog is read faster than Kafka answers.
	BatchesPerCommit int
	// ChunkRows is the size of one read of a load, and SnapshotWorkers the
	// number of such reads at once.
	ChunkRows, SnapshotWorkers int
	// SnapshotRate caps the rows that loads read each second; zero does not.
	SnapshotRate int

	// PollInterval is the pause when the source has nothing new.
	PollInterval time.Duration
	// RefreshInterval is how often tables and topics are checked for changes,
	// and held tables tried again.
	RefreshInterval time.Duration
	// TransactionTimeout is how long a Kafka transaction may stay open.
	TransactionTimeout time.Duration
	// StatusInterval is how often the source's health is checked, and the
	// pipeline's condition written to its offsets topic.
	StatusInterval time.Duration
	// IdleSlowdown is how many times longer those of polls, refreshes and status get while the
	// pipeline is idle: up to 1.5 seconds for polls, and a minute for the others. Zero goes by the size of the Fleet.
	IdleSlowdown int
	// Fleet, if set, is shared with the process's other pipelines.
	Fleet *Fleet

	// Progress, if set, is told how each load advances. It must not block.
	Progress func(LoadProgress)
	// Monitor, if set, is kept informed of how the pipeline is doing.
	Monitor *Monitor
	// Started, if set, is called once Run has claimed the pipeline. It must not block.
	Started func()
}

// TableSettings overrides the defaults for some tables. Its fields are the keys
// of table-settings in a configuration file.
type TableSettings = selection.TableSettings

// SaltedHash is Debezium's hash of some columns of text.
type SaltedHash = selection.SaltedHash

// SourceTypes selects the columns whose schemas name their declared types, in Debezium's formats.
type SourceTypes = selection.SourceTypes

// Uniqueness says what keeps two rows from having the same key.
type Uniqueness = selection.Uniqueness

// The values of TableSettings.KeyUniqueness.
const (
	UniqueByIndex = selection.UniqueByIndex
	VouchedKey    = selection.Vouched
	SharedKey     = selection.Shared
)

// NeedsRegistry reports whether the keys or values of any table refer to schemas in a registry.
func (c Config) NeedsRegistry() bool {
	for _, settings := range c.TableSettings {
		if settings.KeyFormat.NeedsRegistry() {
			return true
		}
	}
	return c.Format.NeedsRegistry()
}

// LoadProgress reports on the load of one table.
type LoadProgress = load.Progress

// Registry stores Avro schemas. A *schema.Registry implements it.
type Registry = schemas.Registry

// Defaults returns the settings that apply where a Config has zero values.
func Defaults() Config {
	return Config{
		Name:               "ctcast",
		CatchUpTimeout:     15 * time.Minute,
		Partitions:         6,
		KeepHistory:        7 * 24 * time.Hour,
		BatchRows:          10_000,
		BatchBytes:         4 << 20,
		BatchesPerCommit:   8,
		ChunkRows:          5_000,
		SnapshotWorkers:    4,
		PollInterval:       100 * time.Millisecond,
		RefreshInterval:    5 * time.Second,
		TransactionTimeout: 40 * time.Second,
		StatusInterval:     10 * time.Second,
	}
}

func (c Config) withDefaults() Config {
	d := Defaults()
	c.Name = cmp.Or(c.Name, d.Name)
	c.TopicPrefix = cmp.Or(c.TopicPrefix, c.Name)
	c.Format = codec.WithDefaults(c.Format)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.CatchUpTimeout = cmp.Or(c.CatchUpTimeout, d.CatchUpTimeout)
	c.Partitions = cmp.Or(c.Partitions, d.Partitions)
	c.KeepHistory = cmp.Or(c.KeepHistory, d.KeepHistory)
	c.BatchRows = cmp.Or(c.BatchRows, d.BatchRows)
	c.BatchBytes = cmp.Or(c.BatchBytes, d.BatchBytes)
	c.BatchesPerCommit = cmp.Or(c.BatchesPerCommit, d.BatchesPerCommit)
	c.ChunkRows = cmp.Or(c.ChunkRows, d.ChunkRows)
	c.SnapshotWorkers = cmp.Or(c.SnapshotWorkers, d.SnapshotWorkers)
	c.PollInterval = cmp.Or(c.PollInterval, d.PollInterval)
	c.RefreshInterval = cmp.Or(c.RefreshInterval, d.RefreshInterval)
	c.TransactionTimeout = cmp.Or(c.TransactionTimeout, d.TransactionTimeout)
	c.StatusInterval = cmp.Or(c.StatusInterval, d.StatusInterval)
	c.Kafka = c.clientOptions()
	c.Monitor = cmp.Or(c.Monitor, &Monitor{})
	if c.Started == nil {
		c.Started = func() {}
	}
	if c.Progress == nil {
		c.Progress = func(LoadProgress) {}
	}
	return c
}

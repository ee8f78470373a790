package config

import (
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/ctcast/ctcast/producer"
)

// input is what a user gives one command.
type input struct {
	file          string
	environ, args []string
	// groups default to those of run.
	groups []Group
}

func (in input) load(t *testing.T) (*Settings, error) {
	t.Helper()
	s := New()
	flags := pflag.NewFlagSet("test", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	if in.groups == nil {
		in.groups = []Group{Common, Source, Run}
	}
	s.AddFlags(flags, in.groups...)
	if in.file != "" {
		path := filepath.Join(t.TempDir(), "ctcast.yaml")
		if err := os.WriteFile(path, []byte(in.file), 0o600); err != nil {
			t.Fatal(err)
		}
		in.environ = append(slices.Clip(in.environ), "CTCAST_CONFIG="+path)
	}
	if err := flags.Parse(in.args); err != nil {
		return s, err
	}
	return s, s.Load(flags, in.environ)
}

func (in input) mustLoad(t *testing.T) *Settings {
	t.Helper()
	s, err := in.load(t)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func (in input) mustFail(t *testing.T, want string) string {
	t.Helper()
	_, err := in.load(t)
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("%.200v: got error %v, want one with %q", in, err, want)
	}
	return err.Error()
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func TestFlagBeatsEnvironmentBeatsFile(t *testing.T) {
	s := input{
		file:    "batch-rows: 1\nchunk-rows: 1\npartitions: 1\ntables: [a, b]\nbrokers: [file:1]\nmanage-capture: true",
		environ: []string{"CTCAST_BATCH_ROWS=2", "CTCAST_CHUNK_ROWS=2", "CTCAST_PARTITIONS=", "CTCAST_BROKERS=env:1\r", "CTCAST_TABLES=c"},
		args:    []string{"--batch-rows=3", "--tables=d", "--tables=e,f", "--manage-capture=false"},
	}.mustLoad(t)
	equal(t, []int{s.Pipeline.BatchRows, s.Pipeline.ChunkRows, s.Pipeline.Partitions}, []int{3, 2, 1})
	equal(t, s.Pipeline.Tables, []string{"d", "e", "f"})
	equal(t, s.Brokers, []string{"env:1"})
	equal(t, s.Pipeline.ManageCapture, false)
}

func TestEveryRunSettingReachesThePipelineByEachRoute(t *testing.T) {
	values := map[string]string{
		"name": "n", "tables": "a,b", "snapshot": "never", "from": "Earliest", "on-gap": "snapshot", "on-oversize": "omit",
		"invalid-text": "replace", "time-precision": "micros", "format": "avro", "manage-capture": "yes", "adopt-topics": "TRUE",
		"until-caught-up": "1", "catch-up-timeout": "1h", "topic-prefix": "p", "partitions": "2", "replication-factor": "3",
		"keep-history": "1d12h", "max-message-bytes": "2 MB", "batch-rows": "1_000", "batch-bytes": "512KiB", "batches-per-commit": "5", "chunk-rows": "010",
		"snapshot-workers": "7", "snapshot-rate": "8", "poll-interval": "9ms", "refresh-interval": "10s", "transaction-timeout": "11s",
		"purge": "on", "purge-margin": "12m", "status-interval": "13s",
	}
	want := producer.Config{
		Name: "n", Tables: []string{"a", "b"}, SkipSnapshot: true, FromEarliest: true, SnapshotOnGap: true, OmitOversized: true,
		ReplaceInvalidText: true, MicrosecondTimes: true, ManageCapture: true, AdoptTopics: true, UntilCaughtUp: true,
		CatchUpTimeout: time.Hour, TopicPrefix: "p", Partitions: 2, ReplicationFactor: 3, KeepHistory: 36 * time.Hour,
		MaxMessageBytes: 2_000_000, BatchRows: 1000, BatchBytes: 512 << 10, BatchesPerCommit: 5, ChunkRows: 10, SnapshotWorkers: 7, SnapshotRate: 8,
		PollInterval: 9 * time.Millisecond, RefreshInterval: 10 * time.Second, TransactionTimeout: 11 * time.Second,
		Purge: true, PurgeMargin: 12 * time.Minute, StatusInterval: 13 * time.Second,
	}
	var byFlag, byEnvironment, byFile input
	for key, value := range values {
		byFlag.args = append(byFlag.args, "--"+key+"="+value)
		byEnvironment.environ = append(byEnvironment.environ, envName(key)+"="+value)
		byFile.file += key + ": " + value + "\n"
	}
	for _, in := range []input{byFlag, byEnvironment, byFile} {
		equal(t, in.mustLoad(t).Pipeline, want)
	}
}

func TestRunAndTailKeepTheirOwnFrom(t *testing.T) {
	tail := []Group{Common, Tail}
	equal(t, input{groups: tail, file: "from: earliest", environ: []string{"CTCAST_FROM=earliest"}}.mustLoad(t).TailFrom, Start{})
	equal(t, input{groups: tail, file: "tail-from: earliest"}.mustLoad(t).TailFrom, Start{Earliest: true})
	equal(t, input{groups: tail, file: "tail-from: earliest", args: []string{"--from=now"}}.mustLoad(t).TailFrom, Start{})
	equal(t, input{file: "tail-from: 15m", environ: []string{"CTCAST_TAIL_FROM=earliest"}}.mustLoad(t).Pipeline.FromEarliest, false)
}

func TestTailTakesAKeyExactlyAndOnlyAsAFlag(t *testing.T) {
	tail := []Group{Common, Tail}
	equal(t, input{groups: tail, args: []string{"--key=a=x, y ", "--key", "b="}}.mustLoad(t).RowKey, []string{"a=x, y ", "b="})
	equal(t, input{groups: tail, environ: []string{"CTCAST_KEY=a=1"}}.mustLoad(t).RowKey, nil)
}

func TestTailStartsAtATime(t *testing.T) {
	for text, want := range map[string]time.Time{
		"2026-03-01T09:00:00.5+01:00": time.Date(2026, 3, 1, 8, 0, 0, 5e8, time.UTC),
		"2026-03-01 09:00z":           time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC),
		"2026-03-01 09:00":            time.Date(2026, 3, 1, 9, 0, 0, 0, time.Local),
		"2026-03-01":                  time.Date(2026, 3, 1, 0, 0, 0, 0, time.Local),
	} {
		if got, err := parseStart(text); err != nil || !got.Since.Equal(want) {
			t.Errorf("%s: got %v, %v, want %v", text, got, err, want)
		}
	}
	before := time.Now()
	got, err := parseStart("2d")
	if moment := got.Since.Add(2 * day); err != nil || moment.Before(before) || moment.After(time.Now()) {
		t.Errorf("2d: got %v, %v", got, err)
	}
}

func TestTableNamesMayHoldCommasAndSpaces(t *testing.T) {
	s := input{args: []string{"--tables", "dbo.Order Details, dbo.[a,b],[x]],y].z,dbo.odd[name,last,"}}.mustLoad(t)
	equal(t, s.Pipeline.Tables, []string{"dbo.Order Details", "dbo.[a,b]", "[x]],y].z", "dbo.odd[name", "last"})
	s = input{args: []string{"--exclude-tables", `/BIC/A,/BIC/B, /t\d{1,2}[,.]\// ,/x/`}}.mustLoad(t)
	equal(t, s.Pipeline.ExcludeTables, []string{"/BIC/A", "/BIC/B", `/t\d{1,2}[,.]\//`, "/x/"})
	equal(t, input{file: "tables:\n- dbo.a, b\n- 007"}.mustLoad(t).Pipeline.Tables, []string{"dbo.a, b", "007"})
}

func TestBadValuesAreRefused(t *testing.T) {
	for variable, want := range map[string]string{
		"BATCH_ROWS=0":             "from 1 to",
		"BATCH_ROWS=1,000":         "whole number",
		"BATCH_BYTES=1,5MB":        "a size",
		"BATCH_BYTES=500.000":      "a size",
		"BATCH_BYTES=4GiB":         "under 2GiB",
		"REPLICATION_FACTOR=40000": "to 32767",
		"KEEP_HISTORY=7":           "with its unit",
		"KEEP_HISTORY=0":           "at least 1ms",
		"KEEP_HISTORY=999999d":     "with its unit",
		"KEEP_HISTORY=1d-1h":       "with its unit",
		"POLL_INTERVAL=-1s":        "at least 1ms",
		"SNAPSHOT=nevr":            `the nearest is "never"`,
		"ADOPT_TOPICS=maybe":       "true or false",
		"SOURCE_TIMEZONE=Berlin":   "IANA",
		"BROKERS=PLAINTEXT://k:1":  "no scheme",
		"BROKERS=:9092":            "host:port",
		"BROKERS=a:1 b:1":          "commas",
		"TABLES=,":                 "empty",
		"TABLES=dbo.[a,b":          "a ]",
		"TAIL_FROM=01/02/2026":     "a time such as",
		"TO=start":                 "an LSN",
	} {
		name, _, _ := strings.Cut(variable, "=")
		if message := (input{environ: []string{envPrefix + variable}}).mustFail(t, want); !strings.HasPrefix(message, envPrefix+name+": ") {
			t.Errorf("%q does not name the variable", message)
		}
	}
}

func TestServersHaveNoDefault(t *testing.T) {
	for _, key := range []string{"source", "brokers", "registry"} {
		if err := New().Require(key); err == nil || !strings.Contains(err.Error(), "missing --"+key) {
			t.Errorf("%s: got %v", key, err)
		}
	}
}

func TestOnlyNearlyRightVariablesAreWarnedOf(t *testing.T) {
	environ := []string{"CTCAST_BROKER=k", "CTCAST_NAME=n", "CTCAST_PORT=tcp", "CTCAST_SERVICE_HOST=h", "CTCAST_TEST_SQLSERVER=s", "PATH=/"}
	equal(t, New().Misspelt(environ), []string{"CTCAST_BROKER is not a setting and is ignored; did you mean CTCAST_BROKERS?"})
}

func TestSecretsAreHiddenInMessages(t *testing.T) {
	for message, want := range map[string]string{
		"no sqlserver://sa:p@ss/w@db:1433 here": "no sqlserver://sa:xxxxx@db:1433 here",
		"server=db;Password=hunter2;user=sa":    "server=db;Password=xxxxx;user=sa",
		"sqlserver://db?pwd=hunter2&database=a": "sqlserver://db?pwd=xxxxx&database=a",
		"sqlserver://user@host:1433":            "sqlserver://user@host:1433",
	} {
		equal(t, HideSecrets(message), want)
	}
}

package txlog

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/ctcast/ctcast/internal/client/store"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *Log {
	t.Helper()
	s, err := store.Open(t.Context(), dir)
	must(t, err)
	l := New(s, "")
	must(t, l.Refresh(t.Context()))
	return l
}

func create(t *testing.T, properties map[string]string) (*Log, string) {
	t.Helper()
	dir := t.TempDir()
	l, protocol := open(t, dir), Protocol{}.Allowing(true)
	commit(t, l, Action{Protocol: &protocol}, Action{Metadata: &Metadata{
		ID: "id", Format: Format{Provider: "parquet", Options: map[string]string{}}, Schema: "{}", Partitions: []string{}, Properties: properties, Created: 5,
	}})
	return l, dir
}

func commit(t *testing.T, l *Log, actions ...Action) {
	t.Helper()
	must(t, l.Commit(t.Context(), CommitInfo{}, actions))
}

func add(path string) Action {
	return Action{Add: &Add{Path: path, Partition: map[string]string{}, Size: 3, Modified: 4, Stats: "{}", Tags: map[string]string{"a": "1", "b": ""}}}
}

func remove(path string, at time.Time) Action {
	return Action{Remove: &Remove{Path: path, Deleted: at.UnixMilli(), Size: 3}}
}

func names(t *testing.T, dir string) string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	var found []string
	for _, entry := range entries {
		found = append(found, strings.TrimPrefix(entry.Name(), strings.Repeat("0", 19)))
	}
	return strings.Join(found, " ")
}

func TestACheckpointHoldsTheWholeState(t *testing.T) {
	l, dir := create(t, map[string]string{"x": "1", "y": "2"})
	for i := range 200 {
		l.apply(add(fmt.Sprint("part-", i)))
	}
	commit(t, l, remove("part-1", time.Now()), remove("part-2", time.Now().Add(-8*day)),
		Action{Txn: &Txn{AppID: "zero"}}, Action{Txn: &Txn{AppID: "big", Version: 1<<56 - 1, LastUpdated: 9}})
	must(t, l.Checkpoint(t.Context()))
	read := open(t, dir)
	if !reflect.DeepEqual(read, l) || len(read.Files) != 198 || len(read.removed) != 1 {
		t.Errorf("read %+v\nwant %+v", read, l)
	}
}

func TestACheckpointInPartsCountsOnlyOnceComplete(t *testing.T) {
	l, dir := create(t, nil)
	part := func(n int, actions ...Action) {
		must(t, parquet.WriteFile(filepath.Join(dir, logFolder, fmt.Sprintf("%020d.checkpoint.%010d.%010d.parquet", 0, n, 2)), actions))
	}
	part(1, add("one"))
	if files := open(t, dir).Files; len(files) != 0 {
		t.Errorf("half a checkpoint was read: %v", files)
	}
	part(2, append(l.state(time.Now()), add("two"))...)
	if files := open(t, dir).Files; len(files) != 2 {
		t.Errorf("files %v, want two", files)
	}
}

func TestTheSecondWriterOfAVersionLoses(t *testing.T) {
	first, dir := create(t, nil)
	second := open(t, dir)
	commit(t, first, add("same"))
	if err := second.Commit(t.Context(), CommitInfo{}, []Action{add("same")}); !errors.Is(err, ErrConflict) {
		t.Errorf("error %v", err)
	}
}

func TestVacuumDeletesOnlyWhatHasOutlivedItsRetention(t *testing.T) {
	l, dir := create(t, nil)
	now := time.Now()
	for name, age := range map[string]time.Duration{
		"part-live 1.parquet": 90 * day, "part-just-removed.parquet": 90 * day, "part-long-removed.parquet": 90 * day,
		"part-old-orphan.parquet": 8 * day, "part-new-orphan.parquet": 6 * day, ".old.draft": 8 * day, "notes.txt": 90 * day,
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
		must(t, os.Chtimes(filepath.Join(dir, name), now, now.Add(-age)))
	}
	commit(t, l, add("part-live%201.parquet"),
		remove("part-just-removed.parquet", now.Add(-6*day)), remove("part-long-removed.parquet", now.Add(-8*day)))
	must(t, l.Checkpoint(t.Context()))
	must(t, open(t, dir).Vacuum(t.Context(), now))
	if got, want := names(t, dir), "_delta_log notes.txt part-just-removed.parquet part-live 1.parquet part-new-orphan.parquet"; got != want {
		t.Errorf("left %q, want %q", got, want)
	}
}

func TestAWriterThatSleptBeforeItsVacuumSparesNewerFiles(t *testing.T) {
	l, dir := create(t, nil)
	sleeper := open(t, dir)
	must(t, os.WriteFile(filepath.Join(dir, "part-live.parquet"), nil, 0o600))
	commit(t, l, add("part-live.parquet"))
	must(t, sleeper.Vacuum(t.Context(), time.Now().Add(8*day)))
	if got, want := names(t, dir), "_delta_log part-live.parquet"; got != want {
		t.Errorf("left %q, want %q", got, want)
	}
}

func TestAShortRetentionSparesTheFilesOfACommitUnderWay(t *testing.T) {
	l, dir := create(t, map[string]string{"delta.deletedFileRetentionDuration": "interval 0 hours"})
	for _, name := range []string{"part-removed.parquet", "part-uncommitted.parquet"} {
		must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	commit(t, l, remove("part-removed.parquet", time.Now()))
	must(t, l.Vacuum(t.Context(), time.Now().Add(time.Hour)))
	if got, want := names(t, dir), "_delta_log part-uncommitted.parquet"; got != want {
		t.Errorf("left %q, want %q", got, want)
	}
}

func TestTheLogIsTrimmedToACheckpointAndASleeperNotices(t *testing.T) {
	l, dir := create(t, nil)
	sleeper := open(t, dir)
	for version := 1; version <= 3; version++ {
		if commit(t, l, add(fmt.Sprint(version))); version == 2 {
			must(t, l.Checkpoint(t.Context()))
		}
	}
	const kept = "2.checkpoint.parquet 2.json 3.json _last_checkpoint"
	for i, want := range []string{"0.json 1.json " + kept, kept} {
		must(t, l.Vacuum(t.Context(), time.Now().Add(time.Duration(29+2*i)*day)))
		if got := names(t, filepath.Join(dir, logFolder)); got != want {
			t.Errorf("left %q, want %q", got, want)
		}
	}
	must(t, sleeper.Refresh(t.Context()))
	if sleeper.Version != 3 || len(sleeper.Files) != 3 {
		t.Errorf("the sleeper is at version %d with %d files", sleeper.Version, len(sleeper.Files))
	}
}

func TestALogWithAProtectedCheckpointIsNotTrimmed(t *testing.T) {
	l, dir := create(t, map[string]string{"delta.requireCheckpointProtectionBeforeVersion": "1"})
	commit(t, l, add("1"))
	must(t, l.Checkpoint(t.Context()))
	must(t, l.Vacuum(t.Context(), time.Now().Add(31*day)))
	if got := names(t, filepath.Join(dir, logFolder)); !strings.HasPrefix(got, "0.json") {
		t.Errorf("left %q", got)
	}
}

func TestFilesOutsideTheFolderAreRefused(t *testing.T) {
	for _, path := range []string{"../other/part-1", "%2e%2e/part-1", "/part-1", "s3://other/part-1", "%zz"} {
		if name, err := New(nil, "t").Locate(path); err == nil {
			t.Errorf("%s is at %s", path, name)
		}
	}
}

func TestUnknownProtocolsAreRefused(t *testing.T) {
	l, _ := create(t, nil)
	must(t, l.CheckWritable())
	for cause, protocol := range map[string]Protocol{
		"reader version 4": {Reader: 4, Writer: 7},
		"writer version 8": {Reader: 1, Writer: 8},
		"catalogManaged":   {Reader: 3, Writer: 7, ReaderFeatures: []string{"catalogManaged"}},
		"future":           {Reader: 1, Writer: 7, WriterFeatures: []string{"future"}},
	} {
		l.Protocol = protocol
		if err := l.CheckWritable(); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("error %v, want %q", err, cause)
		}
	}
}

func TestAFeatureIsRefusedOnlyWhileItIsOn(t *testing.T) {
	l, _ := create(t, nil)
	for _, protocol := range []Protocol{{Reader: 2, Writer: 6}, {Reader: 3, Writer: 7, ReaderFeatures: knownFeatures, WriterFeatures: knownFeatures}} {
		l.Protocol = protocol
		for name, values := range map[string][2]string{
			"delta.appendOnly": {"false", "TRUE"}, "delta.enableChangeDataFeed": {"false", "true"}, "delta.columnMapping.mode": {"none", "name"},
			"delta.enableRowTracking": {"false", "true"}, "delta.enableInCommitTimestamps": {"false", "true"}, "delta.enableIcebergCompatV2": {"false", "true"},
		} {
			l.Metadata.Properties = map[string]string{name: values[0]}
			must(t, l.CheckWritable())
			l.Metadata.Properties[name] = values[1]
			if err := l.CheckWritable(); err == nil || !strings.Contains(err.Error(), name) {
				t.Errorf("error %v, want %q", err, name)
			}
		}
	}
}

func TestAnUpgradedProtocolListsWhatItsVersionsImplied(t *testing.T) {
	got := fmt.Sprint(Protocol{Reader: 2, Writer: 5}.Allowing(true))
	if want := "{3 7 [columnMapping timestampNtz] [appendOnly invariants checkConstraints changeDataFeed generatedColumns columnMapping timestampNtz]}"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestAPathStaysWhenOnlyItsDeletionVectorChanges(t *testing.T) {
	l, dir := create(t, map[string]string{})
	plain, marked := add("p"), add("p")
	marked.Add.Vector, marked.Add.BaseRowID = &DeletionVector{Storage: "u", Place: "x", Offset: new(int32(1)), Size: 2, Rows: 3}, new(int64(0))
	commit(t, l, plain, Action{Domain: &Domain{Name: "kept", Configuration: "{}"}}, Action{Domain: &Domain{Name: "gone"}})
	commit(t, l, marked, Action{Remove: plain.Add.Removal(time.Now(), false)}, Action{Domain: &Domain{Name: "gone", Removed: true}})
	must(t, l.Checkpoint(t.Context()))
	if read := open(t, dir); !reflect.DeepEqual(read, l) || read.Files["p"].Vector == nil || len(read.domains) != 1 {
		t.Errorf("read %+v\nwant %+v", read, l)
	}
}

func TestIntervalsAreReadAsSparkWritesThem(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"interval 1 week": 7 * day, "INTERVAL 2 days 3 hours": 51 * time.Hour, "30 days": 30 * day,
		"": -1, "7": -1, "1 month": -1, "-1 days": -1, "1 day more": -1, "99999999 weeks": -1,
	} {
		if got, ok := parseInterval(text); ok != (want >= 0) || ok && got != want {
			t.Errorf("%q is %v, %t; want %v", text, got, ok, want)
		}
	}
}

func FuzzParseInterval(f *testing.F) {
	f.Add("interval 15000 weeks 15000 weeks")
	f.Fuzz(func(t *testing.T, text string) {
		if interval, ok := parseInterval(text); ok && interval < 0 {
			t.Errorf("%q is %v", text, interval)
		}
	})
}

func TestACommitByAnotherEngineIsRead(t *testing.T) {
	actions, err := parseCommit([]byte(`{"commitInfo":{"operationMetrics":{"n":1},"timestamp":"x"}}` + "\r\n" +
		`{"cdc":{"path":"c"}}` + "\n\n" + `{"add":{"path":"p","partitionValues":{"a":null},"tags":null,"stats":null}}`))
	must(t, err)
	if slices.IndexFunc(actions, func(a Action) bool { return a.Add != nil && a.Add.Path == "p" }) != 2 {
		t.Errorf("actions %+v", actions)
	}
}

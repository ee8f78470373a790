package statelog

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
)

const (
	formatVersion = 1
	// mappedVersion is that of a table whose revisions have the second mapping. A release that
	// knows only the first would read their milliseconds as microseconds, so it must refuse the record.
	mappedVersion = 2
	// shapedVersion is that of a table with a setting which an earlier release would ignore,
	// and so publish or read it wrongly.
	shapedVersion = 3
	pipelineKey   = "pipeline"
	reportKey     = "report"
	// A table's key ends in its ID, which stays the same when the table is renamed.
	tableKeyPrefix = "table/"
	// maxRecordBytes is a little over the Kafka client's limit, so ctcast never writes a
	// larger record.
	maxRecordBytes = 1 << 20
)

// PipelineRecord returns the Kafka record that stores p.
func PipelineRecord(pipeline string, p offsets.Pipeline) (*kgo.Record, error) {
	p.Version = formatVersion
	value, err := encode(p)
	return &kgo.Record{Topic: offsets.Topic(pipeline), Key: []byte(pipelineKey), Value: value}, err
}

// TableRecord returns the Kafka record that stores t. With a nil Value it removes t.
func TableRecord(pipeline string, t offsets.Table) (*kgo.Record, error) {
	t.Version = versionOf(&t)
	value, err := encode(t)
	return &kgo.Record{Topic: offsets.Topic(pipeline), Key: []byte(tableKeyPrefix + t.ID()), Value: value}, err
}

// versionOf returns the oldest version whose readers act rightly on all of a table's record.
func versionOf(t *offsets.Table) int {
	switch {
	case isShaped(t):
		return shapedVersion
	case len(t.Revisions) > 0 && t.Mapping.Version >= schema.SecondMapping:
		return mappedVersion
	}
	return formatVersion
}

func isShaped(t *offsets.Table) bool {
	withholds := t.Paused || t.Where != "" || len(t.Masked) > 0 || len(t.Skipped) > 0
	routesOrKeys := t.IsOutbox() || t.Share.Shared() || t.VouchedKey || t.SharedKey
	// A load that skips rows would pass for a whole one, whose sweep may delete them.
	loadsSomeRows := t.Load != nil && (t.Load.Only != "" || t.Load.Except != "")
	return withholds || routesOrKeys || loadsSomeRows || slices.ContainsFunc(t.Revisions, isShapedRevision)
}

func isShapedRevision(r offsets.Revision) bool {
	hasReleasesDefaults := r.Format.Encoding != schema.NativeAvro && r.Mapping >= schema.SecondMapping
	return hasReleasesDefaults || r.Format.Key != schema.KeyFormat{} || len(r.Parameters) > 0
}

// ReportRecord returns the Kafka record that stores r.
func ReportRecord(pipeline string, r offsets.Report) (*kgo.Record, error) {
	r.Version = formatVersion
	value, err := encode(r)
	if errors.Is(err, ErrTooLarge) {
		r.Estimates = nil // everything else in it has a limited size
		value, err = encode(r)
	}
	return &kgo.Record{Topic: offsets.Topic(pipeline), Key: []byte(reportKey), Value: value}, err
}

// latest keeps the last record of each key, as compaction would.
type latest map[string]*kgo.Record

// newerKey is the key under which latest keeps a record that has an unknown key and a
// newer version. Such a record is ignored if there is a pipeline record. Without one, it
// shows that a newer ctcast owns the topic, so the pipeline must not start afresh.
const newerKey = "newer"

func isNewer(value []byte) bool {
	var record struct {
		Version int `json:"version"`
	}
	return json.Unmarshal(value, &record) == nil && record.Version > formatVersion
}

func (l latest) add(record *kgo.Record) error {
	key := string(record.Key)
	if key != pipelineKey && key != reportKey && !strings.HasPrefix(key, tableKeyPrefix) {
		if !isNewer(record.Value) {
			return nil // not ours
		}
		key = newerKey
	}
	l[key] = record
	return nil
}

// state takes, by key, the tables whose records need not be decoded again.
func (l latest) state(decoded map[string]*offsets.Table) (*offsets.State, error) {
	state := &offsets.State{Tables: make([]offsets.Table, 0, len(decoded))}
	if record := l[pipelineKey]; record == nil || record.Value == nil {
		if newer := l[newerKey]; newer != nil {
			return nil, fmt.Errorf("record %.100q at offset %d: %w", newer.Key, newer.Offset, errNewer)
		}
		return nil, errors.New("its pipeline record is missing")
	}
	for _, key := range slices.Sorted(maps.Keys(l)) {
		if key == newerKey {
			continue
		}
		if table := decoded[key]; table != nil {
			state.Tables = append(state.Tables, *table)
		} else if err := addRecord(state, l[key]); err != nil {
			return nil, fmt.Errorf("record %q at offset %d: %w", key, l[key].Offset, err)
		}
	}
	return state, nil
}

func addRecord(s *offsets.State, record *kgo.Record) error {
	if string(record.Key) == reportKey {
		s.Report = decodeReport(record.Value)
		return nil
	}
	id, isTable := strings.CutPrefix(string(record.Key), tableKeyPrefix)
	if !isTable {
		return decode(record.Value, &s.Pipeline, "owner", "source", "watermark")
	}
	if record.Value == nil {
		return nil
	}
	var table offsets.Table
	if err := decode(record.Value, &table, "name", "generation", "topic"); err != nil {
		return err
	}
	if table.ID() != id {
		return fmt.Errorf("it describes topic %q", table.ID())
	}
	s.Tables = append(s.Tables, table)
	return nil
}

var errNewer = errors.New("a newer ctcast wrote it; run that version")

// decode fails if a required member is missing, because its zero value would look like a real one.
func decode[T offsets.Pipeline | offsets.Table | offsets.Report | offsets.Request](value []byte, into *T, required ...string) error {
	if len(value) > maxRecordBytes {
		return fmt.Errorf("it is over the limit of %d MiB, so ctcast did not write it", maxRecordBytes>>20)
	}
	var fields members
	if err := json.Unmarshal(value, &fields); err != nil {
		return fmt.Errorf("it is not a JSON object: %w", err)
	}
	var version int
	if err := json.Unmarshal(fields["version"], &version); err != nil || version < 1 {
		return errors.New("it has no version")
	}
	newest := formatVersion
	if _, isTable := any(into).(*offsets.Table); isTable {
		newest = shapedVersion
	}
	if version > newest {
		return fmt.Errorf("it has version %d, and this ctcast reads up to %d: %w", version, newest, errNewer)
	}
	for _, name := range required {
		if raw := fields[name]; raw == nil || string(raw) == "null" {
			return fmt.Errorf("it has no %s", name)
		}
	}
	plain, err := unpack(value, fields)
	if err != nil {
		return err
	}
	return json.Unmarshal(plain, into)
}

func decodeReport(value []byte) *offsets.Report {
	var r offsets.Report
	if decode(value, &r) != nil || r.Condition == "" {
		return nil
	}
	return &r
}

// StateOf returns the state that some records of an offsets topic make, oldest first.
func StateOf(records []*kgo.Record) (*offsets.State, error) {
	kept := latest{}
	for _, record := range records {
		if err := kept.add(record); err != nil {
			return nil, err
		}
	}
	return kept.state(nil)
}

// ParseRequest reads the value of a record in the requests topic.
func ParseRequest(value []byte) (offsets.Request, error) {
	var request offsets.Request
	if err := decode(value, &request, "action", "topics"); err != nil {
		return offsets.Request{}, fmt.Errorf("the request cannot be read: %w", err)
	}
	return request, nil
}

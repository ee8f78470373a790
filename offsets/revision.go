package offsets

import (
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// Revision is the stored form of a schema.Table, whose fields it shares. In every
// format but ctcast's own envelope, the schemas do not say enough to decode a
// record. So the state keeps each description with which the topic was written.
type Revision struct {
	Connector string `json:"connector"`
	Pipeline  string `json:"pipeline"`
	Database  string `json:"database"`
	Schema    string `json:"schema"`
	Name      string `json:"name"`
	Topic     string `json:"topic"`
	Share     Share  `json:"share,omitzero"`

	Format  schema.Format  `json:"format"`
	Mapping schema.Mapping `json:"mapping,omitempty"`
	// Number is how a record's header names its revision.
	Number int `json:"revision"`

	Columns          []source.Column   `json:"columns"`
	Computed         []source.Computed `json:"computed,omitempty"`
	Fields           map[string]string `json:"fields,omitempty"`
	Key              []RevisionKey     `json:"key,omitempty"`
	Identity         []RevisionKey     `json:"identity,omitempty"`
	MicrosecondTimes bool              `json:"microsecond_times,omitempty"`

	Parameters map[string][]schema.Parameter `json:"parameters,omitempty"`
}

// RevisionKey is the stored form of a schema.KeyField.
type RevisionKey struct {
	Column   int  `json:"column"`
	Nullable bool `json:"nullable,omitempty"`
}

// RevisionOf returns what is stored of a table. It leaves out the fields that
// belong to one run.
func RevisionOf(t schema.Table) Revision {
	r := Revision{
		Connector: t.Connector, Pipeline: t.Pipeline, Database: t.Database, Schema: t.Schema, Name: t.Name, Topic: t.Topic,
		Share:  Share{Origin: t.Origin, Field: t.OriginField},
		Format: t.Format, Mapping: t.Mapping, Number: t.Revision,
		Columns: t.Columns, Computed: t.Computed, Fields: t.Fields, MicrosecondTimes: t.MicrosecondTimes,
		Parameters: t.Parameters,
	}
	for _, key := range t.Key {
		r.Key = append(r.Key, RevisionKey(key))
	}
	for _, key := range t.Identity {
		r.Identity = append(r.Identity, RevisionKey(key))
	}
	return r
}

// Table is the inverse of RevisionOf.
func (r Revision) Table() schema.Table {
	t := schema.Table{
		Connector: r.Connector, Pipeline: r.Pipeline, Database: r.Database, Schema: r.Schema, Name: r.Name, Topic: r.Topic,
		Origin: r.Share.Origin, OriginField: r.Share.Field,
		Format: r.Format, Mapping: r.Mapping, Revision: r.Number,
		Columns: r.Columns, Computed: r.Computed, Fields: r.Fields, MicrosecondTimes: r.MicrosecondTimes,
		Parameters: r.Parameters,
	}
	for _, key := range r.Key {
		t.Key = append(t.Key, schema.KeyField(key))
	}
	for _, key := range r.Identity {
		t.Identity = append(t.Identity, schema.KeyField(key))
	}
	return t
}

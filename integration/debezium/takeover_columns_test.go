package debezium_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

const (
	maskedTable = "dbo.people"
	maskedSalt  = "pepper"
)

// maskedWrites is a table with masks, which the connectors of a takeover publish beside the workload's.
type maskedWrites struct {
	env  *harness.Env
	rows int
}

// withMaskedTable also turns the topic of schema changes on.
func withMaskedTable(config map[string]string) {
	config["table.include.list"] += "," + maskedTable
	maps.Copy(config, map[string]string{
		"column.mask.with.4.chars": maskedTable + ".card", "column.truncate.to.2.chars": maskedTable + ".note",
		"column.mask.hash.v2.SHA-256.with.salt." + maskedSalt: maskedTable + ".name", "include.schema.changes": "true",
	})
}

func newMaskedWrites(env *harness.Env) *maskedWrites {
	env.Exec("CREATE TABLE " + maskedTable + " (id int PRIMARY KEY, name varchar(64), card varchar(16), note varchar(9))")
	m := &maskedWrites{env: env}
	m.insert()
	env.EnableCDC(maskedTable)
	env.Set("hash-salt", maskedSalt)
	return m
}

func (m *maskedWrites) insert() {
	m.rows++
	m.env.Exec("INSERT "+maskedTable+" (id, name, card, note) VALUES (@p1, @p2, '4111', 'abc')", m.rows, fmt.Sprint("name", m.rows))
}

// addColumn has the connectors publish a schema change, for which they store no offset.
func (m *maskedWrites) addColumn(connectors []*predecessor) {
	m.env.Exec("ALTER TABLE " + maskedTable + " ADD added int")
	m.env.EnableCDC(maskedTable, "@capture_instance = N'people_v2'")
	m.insert()
	for _, p := range connectors {
		p.await(p.topic(maskedTable), int64(m.rows))
		p.env.Await("the schema change", func() bool { return m.schemaChanges(p) == 2 })
	}
}

func (m *maskedWrites) schemaChanges(p *predecessor) int {
	return len(slices.DeleteFunc(m.env.Records(p.name), func(r *kgo.Record) bool {
		return !bytes.Contains(r.Value, []byte(`"."people"`)) && !bytes.Contains(r.Value, []byte(`\".\"people\"`))
	}))
}

// verify wants each row once with the same masks, whoever published it, and each schema change once.
func (m *maskedWrites) verify(t *testing.T, p *predecessor, log []harness.Event) {
	t.Helper()
	var got, want []string
	for _, e := range log {
		got = append(got, fmt.Sprint(e.After.Int("id"), e.After.Text("name"), e.After.Text("card"), e.After.Text("note")))
	}
	for id := 1; id <= m.rows; id++ {
		want = append(want, fmt.Sprintf("%d%x****ab", id, sha256.Sum256(fmt.Append(nil, maskedSalt, "name", id))))
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Errorf("%s has the rows %q, want %q", p.name, got, want)
	}
	if n := m.schemaChanges(p); n != 2 {
		t.Errorf("%s has %d schema changes of %s, want a CREATE and an ALTER", p.name, n, maskedTable)
	}
}

func TestATakeoverDoesNotMissWhatTheConnectorSkipped(t *testing.T) {
	c := rig.NewConnector(t, newSeamEnv(t), "x", "dbo.seats", 2)
	c.Properties["skipped.operations"] = "d"
	c.Publish(2, "c1 c2 c3 c1' c2' c3' c2''")
	c.Produce(c.OffsetAt("c3", ""))
	c.Env.MustRun(c.ImportArgs()...)
	c.CatchUp()
	if got, want := c.Histories(), "1:cc 2:ccc 3:cccu 4:cu 5:c"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

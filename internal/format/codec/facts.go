package codec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// A fact is any field of an envelope other than the two row images, such as op or source.ts_ms.

func fixedText(field, text string) node {
	return node{field: field, kind: "string", fixed: append([]byte{}, text...)}
}

func eventText(field string, text func(*Event) []byte) node {
	return node{field: field, kind: "string", text: text}
}

func eventNumber(field string, number func(*Event) int64) node {
	return node{field: field, kind: "int64", number: number}
}

func (n node) orNull() node {
	n.optional = true
	return n
}

func (n node) only(when func(*Event) bool) node {
	n.when = when
	return n
}

func commitMillis(e *Event) int64  { return e.CommitMillis }
func publishMillis(e *Event) int64 { return e.PublishMillis }
func commitLSN(e *Event) []byte    { return e.CommitLSN }
func changeLSN(e *Event) []byte    { return e.ChangeLSN }
func streamed(e *Event) bool       { return e.TotalOrder != 0 || e.TransactionID != nil }

func transactionID(e *Event) []byte {
	if e.TransactionID != nil {
		return e.TransactionID
	}
	return e.CommitLSN
}

// finerTimes returns a time in the two units that came with Debezium 2.6.
func finerTimes(r release, millis func(*Event) int64) []node {
	if !r.atLeast(2, 6, 0) {
		return nil
	}
	return []node{
		eventNumber("ts_us", func(e *Event) int64 { return millis(e) * 1e3 }).orNull(),
		eventNumber("ts_ns", func(e *Event) int64 { return millis(e) * 1e6 }).orNull(),
	}
}

// envelopeFacts returns the fields that follow the row images. The native format uses
// them only as the fields that can be added to a flattened row.
func envelopeFacts(table *schema.Table) []node {
	r, ops := releaseOf(table.Format.Debezium.Version), []byte("cudr")
	own := slices.Concat([]node{
		eventText("op", func(e *Event) []byte { return ops[slices.Index(ops, byte(e.Op)):][:1] }),
		eventNumber("ts_ms", publishMillis).orNull(),
	}, finerTimes(r, publishMillis))
	switch {
	case r.atLeast(2, 7, 0):
		return append([]node{sourceFacts(table, r), transactionFacts(table.Format)}, own...)
	case !r.atLeast(1, 1, 0):
		return append([]node{sourceFacts(table, r)}, own...)
	}
	return slices.Concat([]node{sourceFacts(table, r)}, own, []node{transactionFacts(table.Format)})
}

func sourceFacts(table *schema.Table, r release) node {
	block := node{field: "source", kind: "struct", name: "io.debezium.connector." + table.Connector + ".Source"}
	if r.atLeast(3, 1, 0) {
		block.version = 1
	}
	var sequence []node
	if r.atLeast(1, 5, 0) {
		sequence = append(sequence, eventText("sequence", nil).orNull())
	}
	block.fields = slices.Concat([]node{
		fixedText("version", fmt.Sprintf("%d.%d.%d.ctcast", r[0], r[1], r[2])),
		fixedText("connector", table.Connector), fixedText("name", table.Pipeline), eventNumber("ts_ms", commitMillis),
		snapshotFact(r), fixedText("db", table.Database),
	}, sequence, finerTimes(r, commitMillis), []node{
		fixedText("schema", table.Schema), fixedText("table", table.Name),
		eventText("change_lsn", changeLSN).orNull(), eventText("commit_lsn", commitLSN).orNull(),
		eventNumber("event_serial_no", func(e *Event) int64 { return e.Serial }).orNull().only(streamed),
	})
	if table.Format.Encoding == schema.NativeAvro {
		block.fields = append(block.fields, eventText("position", func(e *Event) []byte { return e.Position }))
	}
	return block
}

func snapshotFact(r release) node {
	no := []byte("false")
	first, later := []byte("true"), []byte("incremental")
	n := eventText("snapshot", func(e *Event) []byte {
		switch {
		case streamed(e):
			return no
		case e.FirstLoad && e.Op == source.Read:
			return first
		}
		return later
	}).orNull()
	allowed := "true,last,false,incremental"
	switch {
	case r.atLeast(3, 0, 5):
		allowed = "true,first,first_in_data_collection,last_in_data_collection,last,false,incremental"
	case !r.atLeast(1, 8, 0):
		allowed, later = "true,last,false", first
	}
	n.name, n.version = "io.debezium.data.Enum", 1
	n.parameters = []parameter{{"allowed", allowed}}
	n.jsonDefault, n.avroDefault = `"false"`, `"false"`
	return n
}

func transactionFacts(format schema.Format) node {
	wanted := format.Debezium.Transactions || format.Encoding == schema.NativeAvro
	r := releaseOf(format.Debezium.Version)
	return node{
		field: "transaction", kind: "struct", optional: true, name: r.structName("event.block"), version: r.schemaVersion(),
		when: func(e *Event) bool { return wanted && streamed(e) },
		fields: []node{
			eventText("id", transactionID),
			eventNumber("total_order", func(e *Event) int64 { return e.TotalOrder }),
			eventNumber("data_collection_order", func(e *Event) int64 { return e.TableOrder }),
		},
	}
}

// addedFacts finds the parts of the envelope that are added to flattened rows.
func addedFacts(table *schema.Table, setting string, wanted []string, prefix *string) ([]node, error) {
	lead := "__"
	if prefix != nil {
		lead = *prefix
	}
	added := make([]node, len(wanted))
	for i, entry := range wanted {
		path, name, _ := strings.Cut(entry, ":")
		path = strings.TrimSpace(path)
		fact, found := findFact(envelopeFacts(table), path)
		if !found {
			return nil, fmt.Errorf("--%s: the envelope has no %.60q; name parts such as op, table, source.ts_ms or transaction.id", setting, path)
		}
		fact.field = lead + cmp.Or(strings.TrimSpace(name), strings.ReplaceAll(path, ".", "_"))
		fact.optional = true
		fact.jsonDefault, fact.avroDefault = "", ""
		added[i] = fact
	}
	return added, nil
}

// findFact finds a field by its path. A bare name, such as ts_ms, means the envelope's
// own field if there is one, and else that of a block such as source.
func findFact(facts []node, path string) (node, bool) {
	if i := slices.IndexFunc(facts, func(n node) bool { return n.field == path && n.fields == nil }); i >= 0 {
		return facts[i], true
	}
	for _, block := range facts {
		for _, fact := range block.fields {
			if path == fact.field || path == block.field+"."+fact.field {
				if block.when != nil {
					fact.when = block.when
				}
				return fact, true
			}
		}
	}
	return node{}, false
}

// flatFields returns the fields that follow the columns of a flattened row.
func flatFields(table *schema.Table) ([]node, error) {
	flat := table.Format.Flatten
	added, err := addedFacts(table, "flatten-fields", flat.Fields, flat.FieldPrefix)
	if err != nil || !strings.HasPrefix(flat.Deletes, "rewrite") {
		return added, err
	}
	no, yes := []byte("false"), []byte("true")
	deleted := eventText("__deleted", func(e *Event) []byte {
		if e.Op == source.Delete {
			return yes
		}
		return no
	}).orNull()
	if releaseOf(table.Format.Debezium.Version).atLeast(2, 5, 0) {
		return append([]node{deleted}, added...), nil
	}
	return append(added, deleted), nil
}

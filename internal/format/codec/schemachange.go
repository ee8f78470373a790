package codec

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// SchemaChange is a record of Debezium's topic of schema changes.
type SchemaChange struct {
	// Altered is false for a table's first record, which Debezium writes with its snapshot.
	Altered   bool
	Columns   []source.Declaration
	Millis    int64
	CommitLSN []byte
}

// NewSchemaChangeEncoder returns the schemas and keys of the topic of schema changes. A key
// is the database's name. Each table's Encoder writes its own values.
func NewSchemaChangeEncoder(format schema.Format, connector string) *SideEncoder {
	return schemaChangeEncoder(&schema.Table{Format: format, Connector: connector})
}

func schemaChangeEncoder(table *schema.Table) *SideEncoder {
	r := releaseOf(table.Format.Debezium.Version)
	fields := slices.Concat(
		[]node{sourceFacts(table, r)},
		since(r, 2, 0, node{field: "ts_ms", kind: "int64"}),
		optionalFields("string", "databaseName", "schemaName", "ddl"),
		[]node{arrayField("tableChanges", changeNode(r))},
	)
	family := "io.debezium.connector." + table.Connector + "."
	return newSideEncoder(table.Format, family+"SchemaChangeKey", "databaseName", family+"SchemaChangeValue", fields)
}

func changeNode(r release) node {
	record := func(name string, fields ...[]node) node {
		return node{kind: "struct", name: "io.debezium.connector.schema." + name, version: r.schemaVersion(), fields: slices.Concat(fields...)}
	}
	names, comment := node{kind: "string"}, since(r, 1, 8, optionalFields("string", "comment")...)
	column := record("Column",
		[]node{{field: "name", kind: "string"}, {field: "jdbcType", kind: "int32"}}, optionalFields("int32", "nativeType"),
		[]node{{field: "typeName", kind: "string"}}, optionalFields("string", "typeExpression", "charsetName"),
		optionalFields("int32", "length", "scale"), []node{{field: "position", kind: "int32"}},
		optionalFields("boolean", "optional", "autoIncremented", "generated"), comment,
		since(r, 2, 0, node{field: "defaultValueExpression", kind: "string", optional: true}, arrayField("enumValues", names).orNull()))
	table := record("Table", optionalFields("string", "defaultCharsetName"),
		[]node{arrayField("primaryKeyColumnNames", names).orNull(), arrayField("columns", column)}, comment)
	table.field, table.optional = "table", r.atLeast(2, 4, 0)
	return record("Change", []node{{field: "type", kind: "string"}, {field: "id", kind: "string"}, table})
}

// since returns fields that came with a release.
func since(r release, major, minor int, fields ...node) []node {
	if !r.atLeast(major, minor, 0) {
		return nil
	}
	return fields
}

func optionalFields(kind string, names ...string) []node {
	fields := make([]node, len(names))
	for i, name := range names {
		fields[i] = node{field: name, kind: kind, optional: true}
	}
	return fields
}

func arrayField(name string, item node) node {
	return node{field: name, kind: "array", fields: []node{item}}
}

// AppendSchemaChange appends the value of a schema change of the encoder's table to dst, and
// puts its headers in h.
func (e *Encoder) AppendSchemaChange(dst []byte, h *Headers, schemaID int, change SchemaChange) ([]byte, error) {
	h.List = append(h.List[:0], e.context...)
	side, table := schemaChangeEncoder(&e.table), &e.table
	event := Event{Op: source.Read, FirstLoad: true, CommitMillis: change.Millis, CommitLSN: change.CommitLSN}
	values := structDatum{"ts_ms": numberDatum(change.Millis), "databaseName": textDatum(table.Database), "schemaName": textDatum(table.Schema)}
	kind := "CREATE"
	if change.Altered {
		kind, values["ddl"] = "ALTER", textDatum("N/A")
		event.Op, event.TransactionID = source.Update, change.CommitLSN
	}
	values["tableChanges"] = arrayDatum{structDatum{"type": textDatum(kind), "id": textDatum(quotedID(table)), "table": describeTable(change.Columns)}}

	dst, err := side.value.open(dst, schemaID)
	w := side.value.converter
	dst = values.appendFields(appendFacts(dst, side.fields[:1], w, &event), w, side.fields[1:])
	return side.value.close(dst), err
}

// SchemaChangeParts returns two runs of the bytes of a schema change: those that identify
// the encoder's table, and those that describe its columns.
func (e *Encoder) SchemaChangeParts(columns []source.Declaration) (id, description []byte) {
	w := converter{json: e.table.Format.Encoding == schema.DebeziumJSON}
	change := changeNode(releaseOf(e.table.Format.Debezium.Version))
	change.placeFields(w)
	return w.text(nil, []byte(quotedID(&e.table))), describeTable(columns).append(nil, w, &change.fields[len(change.fields)-1])
}

func quotedID(table *schema.Table) string {
	return `"` + strings.Join([]string{table.Database, table.Schema, table.Name}, `"."`) + `"`
}

func describeTable(declared []source.Declaration) structDatum {
	var key, columns arrayDatum
	byKeyPart := func(a, b source.Declaration) int { return cmp.Compare(a.KeyPart, b.KeyPart) }
	for _, c := range slices.SortedFunc(slices.Values(declared), byKeyPart) {
		if c.KeyPart > 0 {
			key = append(key, textDatum(c.Name))
		}
	}
	for i, c := range declared {
		column := structDatum{
			"name": textDatum(c.Name), "jdbcType": numberDatum(c.JDBCType), "typeName": textDatum(c.TypeName), "typeExpression": textDatum(c.TypeName),
			"length": numberDatum(c.Length), "position": numberDatum(i + 1),
			"optional": boolDatum(c.Nullable), "autoIncremented": boolDatum(c.Identity), "generated": boolDatum(c.Computed),
		}
		if c.HasScale {
			column["scale"] = numberDatum(c.Scale)
		}
		if c.Default != "" {
			column["defaultValueExpression"] = textDatum(c.Default)
		}
		columns = append(columns, column)
	}
	return structDatum{"primaryKeyColumnNames": key, "columns": columns}
}

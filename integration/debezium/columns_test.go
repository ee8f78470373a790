package debezium_test

import (
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/peer/connect"
)

const peopleSchema = `
CREATE TABLE dbo.people (id int IDENTITY PRIMARY KEY, code int NOT NULL UNIQUE, card char(16), state varchar(9) NOT NULL DEFAULT 'new',
	name nvarchar(20), email nvarchar(100), story nvarchar(max), token uniqueidentifier, phone varchar(80),
	note nvarchar(30), padded char(6), brief varchar(2), photo varbinary(max), seen int)
CREATE TABLE dbo.visits (id int PRIMARY KEY, code int NOT NULL UNIQUE, n int)`

const peopleRows = `
INSERT dbo.people (code, card, name, email, story, token, phone, note, padded, brief, photo) VALUES
	(@p1, '4111111111111111', N'Zoë 😀', N'a@example.com', N'a' + NCHAR(0) + REPLICATE(CAST(N'語' AS nvarchar(max)), 22000),
		'6F9619FF-8B86-D011-B42D-00C04FC964FF', '555', N'語😀 and more', 'ab', 'ab', 0x0102030405),
	(@p1 + 1, NULL, NULL, N'', NULL, NULL, NULL, NULL, NULL, NULL, NULL)
INSERT dbo.visits VALUES (@p1, @p1, 0)`

// peopleChanges begin with three updates that change only hidden values.
const peopleChanges = `
UPDATE dbo.people SET seen = 1 WHERE code = 2
UPDATE dbo.people SET card = '1' WHERE code = 2
UPDATE dbo.people SET state = 'old' WHERE code = 2
UPDATE dbo.people SET name = 'Bo', note = 'abcdef', phone = '1' WHERE code = 2
DELETE dbo.people WHERE code = 1
UPDATE dbo.visits SET n = 1
UPDATE dbo.visits SET code = 99 WHERE id = 1
DELETE dbo.visits WHERE id = 11
INSERT dbo.visits VALUES (12, 12, 0)`

// maskPairs have each kind of mask, source types and schema changes, and skip different changes.
func maskPairs(registry string) []*peerPair {
	const (
		properties = `column.mask.with.5.chars=dbo.people.(card|state) column.truncate.to.3.chars=dbo.people.(note|padded|brief|photo) ` +
			`column.mask.hash.SHA-256.with.salt.pepper=dbo.people.(name|story|token) column.mask.hash.v2.SHA-256.with.salt.pepper=dbo.people.email ` +
			`column.mask.hash.v2.MD5.with.salt.other=dbo.people.phone column.exclude.list=dbo.people.seen ` +
			`column.propagate.source.type=dbo.(types|defaults|orders).* datatype.propagate.source.type=.+[.]int.identity,.+[.]char ` +
			`message.key.columns=dbo.visits:code provide.transaction.metadata=true ` +
			`include.schema.changes=true schema.history.internal.store.only.captured.tables.ddl=true `
		settings = `{dbo.people: {mask: {card: 5, state: 5}, truncate: {note: 3, padded: 3, brief: 3, photo: 3}, exclude: [seen], salted-hash: [
			{columns: [name, story, token], algorithm: SHA-256, version: 1}, {columns: [email], algorithm: SHA-256, version: 2},
			{columns: [phone], algorithm: MD5, version: 2, salt-line: 2}]},
			dbo.visits: {key: [code]}, dbo.types: &all {source-types: {columns: ['*']}}, dbo.defaults: *all, dbo.orders: *all,
			'*': {source-types: {types: [int identity, char]}, skip: `
		flags = "--null-as-default --transaction-metadata "
	)
	skipping := func(kinds string) string { return strings.Join(strings.Fields(settings), " ") + " [" + kinds + "]}}" }
	tables := []string{"dbo.defaults", "dbo.indexed", "dbo.keyless", "dbo.orders", "dbo.people", "dbo.types", "dbo.visits", "dbo.zz_marks"}
	return []*peerPair{
		{
			name: "masks-json", tables: tables, properties: properties + "skip.messages.without.change=true skipped.operations=d",
			flags: flags + "--format debezium-json", tableSettings: skipping("unchanged, delete"),
		},
		{
			name: "masks-avro", tables: tables, flags: flags + "--format debezium-avro --schema-names avro", tableSettings: skipping("update"),
			properties: properties + converters(rig.ConnectAvro, "schema.registry.url="+registry) + "schema.name.adjustment.mode=avro skipped.operations=u",
		},
	}
}

// compareColumns continues a database that has the tables of peerSchema, and some marks.
func compareColumns(t *testing.T, env *harness.Env, worker *connect.Worker, marks int) {
	t.Helper()
	env.Exec(peopleSchema)
	env.Exec(peopleRows, 1)
	env.EnableCDC("dbo.people")
	env.EnableCDC("dbo.visits")
	pairs := maskPairs(env.RegistryURL)
	var connectors errgroup.Group
	mark := func() {
		marks++
		env.Exec("INSERT dbo.zz_marks VALUES (@p1)", marks)
		env.Capture()
	}
	awaitAll := func() {
		for _, p := range pairs {
			p.awaitMark(t, marks)
		}
	}
	mark()
	for _, p := range pairs {
		config := p.join(t, env, worker)
		p.ours.Set("hash-salt", "pepper\nother")
		p.ours.Set("schema-change-topic", p.ours.Name)
		connectors.Go(func() error { return worker.Add(t.Context(), p.name, config) })
	}
	if err := connectors.Wait(); err != nil {
		t.Fatal(err)
	}
	awaitAll()

	env.Exec(peopleRows, 11)
	env.Exec(peopleChanges + "\nALTER TABLE dbo.visits ADD added decimal(5,2) DEFAULT 4")
	env.Capture()
	env.EnableCDC("dbo.visits", "@capture_instance = N'visits_v2'")
	env.Exec("INSERT dbo.visits VALUES (13, 13, 0, NULL)")
	mark()
	awaitAll()

	for _, p := range pairs {
		if err := worker.Stop(t.Context(), p.name); err != nil {
			t.Fatal(err)
		}
		t.Run(p.name, func(t *testing.T) {
			for _, table := range p.tables {
				topic, allow := p.topic(table), listedDifferences()
				wantSameHistories(t, table, p.histories(t, env, topic, allow), p.histories(t, p.ours, topic, allow))
			}
			wantSameHistories(t, "schema changes", schemaChanges(t, p, env), schemaChanges(t, p, p.ours))
		})
	}
}

// schemaChanges returns each table's history. Debezium lists tables in no fixed order.
func schemaChanges(t *testing.T, p *peerPair, env *harness.Env) map[string][]string {
	t.Helper()
	histories := map[string][]string{}
	for key, records := range p.histories(t, env, p.ours.Name, listedDifferences()) {
		for _, record := range records {
			_, id, _ := strings.Cut(record, `"id":"\"`)
			id, _, _ = strings.Cut(id, ",")
			histories[key+id] = append(histories[key+id], withoutSourceOfAlter(record))
		}
	}
	return histories
}

// withoutSourceOfAlter hides where an ALTER was noticed, for which Debezium names whichever change came before it.
func withoutSourceOfAlter(record string) string {
	if !strings.Contains(record, `"ALTER"`) {
		return record
	}
	return peerRewrites(`"(change_lsn|commit_lsn|event_serial_no)":(null|\d+|"[^"]*"|\{[^}]*\})`, `"$1":0`, `"table":"\w+"`, `"table":""`)(record)
}

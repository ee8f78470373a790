package debezium_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

const peopleSchema = `
CREATE TABLE dbo.people (id int IDENTITY PRIMARY KEY, code int NOT NULL UNIQUE, card char(16), state varchar(9) NOT NULL DEFAULT 'new',
	name nvarchar(20), email nvarchar(100), story nvarchar(max), token uniqueidentifier, phone varchar(80),
	note nvarchar(30), padded char(6), brief varchar(2), photo varbinary(max), seen int)
CREATE TABLE dbo.visits (id int PRIMARY KEY, code int NOT NULL UNIQUE, n int)
CREATE TABLE dbo.rekeyed (id int PRIMARY KEY, code int NOT NULL UNIQUE)
INSERT dbo.rekeyed VALUES (1, 1)`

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
UPDATE dbo.visits SET id = 2 WHERE id = 1
UPDATE dbo.orders SET id = 100 WHERE id = 3
UPDATE dbo.rekeyed SET code = 2
DELETE dbo.visits WHERE id = 11
INSERT dbo.visits VALUES (12, 12, 0)`

// maskPairs have each kind of mask, source types and schema changes, and skip different changes.
func maskPairs(registry string) []*peerPair {
	const (
		properties = `column.mask.with.5.chars=dbo.people.(card|state) column.truncate.to.3.chars=dbo.people.(note|padded|brief|photo) ` +
			`column.mask.hash.SHA-256.with.salt.pepper=dbo.people.(name|story|token) column.mask.hash.v2.SHA-256.with.salt.pepper=dbo.people.email ` +
			`column.mask.hash.v2.MD5.with.salt.other=dbo.people.phone column.exclude.list=dbo.people.seen ` +
			`column.propagate.source.type=dbo.(types|defaults|orders).* datatype.propagate.source.type=.+[.]int.identity,.+[.]char ` +
			`message.key.columns=dbo.(visits|rekeyed):code provide.transaction.metadata=true include.schema.changes=true ` +
			`schema.history.internal.store.only.captured.tables.ddl=true database.history.store.only.captured.tables.ddl=true `
		settings = `{dbo.people: {mask: {card: 5, state: 5}, truncate: {note: 3, padded: 3, brief: 3, photo: 3}, exclude: [seen], salted-hash: [
			{columns: [name, story, token], algorithm: SHA-256, version: 1}, {columns: [email], algorithm: SHA-256, version: 2},
			{columns: [phone], algorithm: MD5, version: 2, salt-line: 2}]},
			dbo.visits: {key: [code]}, dbo.rekeyed: {key: [code]}, dbo.types: &all {source-types: {columns: ['*']}}, dbo.defaults: *all, dbo.orders: *all,
			'*': {source-types: {types: [int identity, char]}, skip: `
		json, avro = "--format debezium-json", "--format debezium-avro --schema-names avro"
	)
	pair := func(name, more, flags, skipped string) *peerPair {
		return &peerPair{
			name: name, properties: properties + more, flags: "--null-as-default --transaction-metadata " + flags,
			tables:        []string{"dbo.defaults", "dbo.indexed", "dbo.keyless", "dbo.orders", "dbo.people", "dbo.rekeyed", "dbo.types", "dbo.visits", "dbo.zz_marks"},
			tableSettings: strings.Join(strings.Fields(settings), " ") + " [" + skipped + "]}}", prepare: announceSchemasAndSalt,
		}
	}
	// This release publishes a binary value whole, and still calls it truncated.
	legacy := pair("masks-legacy", "column.truncate.to.3.chars=dbo.people.(note|padded|brief)", json, "")
	legacy.legacy, legacy.tableSettings = true, strings.Replace(legacy.tableSettings, ", photo: 3", "", 1)
	return []*peerPair{
		pair("masks-json", "skip.messages.without.change=true skipped.operations=d", json, "unchanged, delete"),
		pair("masks-avro", converters(rig.ConnectAvro, "schema.registry.url="+registry)+"schema.name.adjustment.mode=avro skipped.operations=u", avro, "update"),
		legacy,
	}
}

func announceSchemasAndSalt(p *peerPair) {
	p.ours.Set("hash-salt", "pepper\nother")
	p.ours.Set("schema-change-topic", p.ours.Name)
}

// compareColumns compares masks, skipped changes, source types and the topic of schema changes.
func compareColumns(r *peerRound) {
	env := r.env
	r.createTables()
	env.Exec(peopleSchema)
	env.Exec(peopleRows, 1)
	for _, table := range []string{"dbo.people", "dbo.rekeyed", "dbo.visits"} {
		env.EnableCDC(table)
	}
	r.mark()
	r.start(maskPairs(env.RegistryURL))
	r.awaitMark()

	env.Exec(peopleRows, 11)
	env.Exec(peopleChanges)
	r.mark()
	r.awaitMark()

	// No delete comes with the ALTER, or ctcast would doubt the key's index and might load the table again.
	env.Exec("ALTER TABLE dbo.visits ADD added decimal(5,2) DEFAULT 4")
	env.Capture()
	env.EnableCDC("dbo.visits", "@capture_instance = N'visits_v2'")
	env.Exec("INSERT dbo.visits VALUES (13, 13, 0, NULL)")
	r.mark()
	r.awaitMark()

	r.finish(func(t *testing.T, p *peerPair) {
		t.Helper()
		if want, differs := rekeyedOperations()[p.name]; differs {
			wantRekeyed(t, p, want)
			p.tables = slices.DeleteFunc(p.tables, func(table string) bool { return table == "dbo.rekeyed" })
		}
		p.wantSameTables(t)
		wantSameHistories(t, "schema changes", schemaChanges(t, p, env), schemaChanges(t, p, p.ours))
	})
}

// rekeyedOperations are those of Debezium and ctcast where they differ on purpose. For an update
// that changes a record's key, Debezium skips by the source's operation, and ctcast by each event's.
func rekeyedOperations() map[string][2]string {
	return map[string][2]string{"masks-json": {"cdr", "cr"}, "masks-avro": {"r", "cdr"}}
}

func wantRekeyed(t *testing.T, p *peerPair, want [2]string) {
	t.Helper()
	operation := regexp.MustCompile(`"op":"(\w)"`)
	for i, env := range []*harness.Env{p.theirs, p.ours} {
		var got []string
		for _, record := range env.Records(p.topic("dbo.rekeyed")) {
			if found := operation.FindStringSubmatch(p.valueText(t, record.Value)); found != nil {
				got = append(got, found[1])
			}
		}
		slices.Sort(got)
		if strings.Join(got, "") != want[i] {
			t.Errorf("dbo.rekeyed: got the operations %q, want %q", got, want[i])
		}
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

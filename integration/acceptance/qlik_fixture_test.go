package acceptance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

// replicateSQL numbers changes and builds masks as Replicate does. Its one writer
// commits in the order of the numbers, which the lock stands in for. The changes of
// a transaction share their time.
const replicateSQL = `
CREATE SEQUENCE change_number;
CREATE FUNCTION next_change_seq() RETURNS varchar LANGUAGE plpgsql AS $$ BEGIN
  PERFORM pg_advisory_xact_lock(1);
  IF COALESCE(current_setting('replicate.moment', true), '') = '' THEN
    PERFORM set_config('replicate.moment', to_char(clock_timestamp() AT TIME ZONE 'UTC', 'YYYYMMDDHH24MISSFF2'), true);
  END IF;
  RETURN current_setting('replicate.moment') || lpad(nextval('change_number')::text, 19, '0');
END $$;
CREATE FUNCTION change_mask(headers int, VARIADIC flags boolean[]) RETURNS bytea LANGUAGE plpgsql AS $$
DECLARE mask bytea := decode(repeat('00', 128), 'hex');
BEGIN
  FOR i IN 1..cardinality(flags) LOOP
    mask := set_bit(mask, headers + i - 1, flags[i]::int);
  END LOOP;
  RETURN rtrim(mask, '\x00');
END $$`

// replicate is a PostgreSQL target of a Replicate task, whose writes triggers stand in for.
type replicate struct {
	server
	url     string
	columns map[string][]column

	// The task's settings, for tables that are yet to be enabled.
	suffix, prefix string
	headersOff     []string
	afterImageOnly bool
	// wholeRows is a source that logs every column. By default an update has only the key and what it changed.
	wholeRows bool
}

func openReplicate(t testing.TB, env *harness.Env) fixture {
	r := &replicate{url: harness.Postgres(t), columns: map[string][]column{}, suffix: "__ct", prefix: "header__"}
	r.server = connectPostgres(t, r.url)
	r.exec(replicateSQL)
	env.Set("source", r.url)
	env.Set("source-kind", "qlik")
	env.Set("qlik-settle", "20ms")
	return r
}

func (r *replicate) SQLName(table string) string { return `public."` + table + `"` }
func (r *replicate) Name(table string) string    { return "public." + table }
func (r *replicate) Capture()                    {}
func (r *replicate) OrdersCommits() bool         { return false }
func (r *replicate) Expire(table string)         { r.exec("DELETE FROM %s", r.SQLName(table+r.suffix)) }

func (r *replicate) Retained(table string) int {
	return r.number("SELECT COUNT(*) FROM " + r.SQLName(table+r.suffix))
}

func (r *replicate) Create(table string, columns []column) {
	r.columns[table] = columns
	r.exec(`CREATE TABLE %s (%s, PRIMARY KEY ("%s"))`, r.SQLName(table), definitions(columns), columns[0].name)
}

// reload is a full load with "Keep old changes". The table is made anew, or only emptied.
func (r *replicate) reload(table, values string, drop bool) {
	r.t.Helper()
	if drop {
		r.exec("DROP TABLE %s", r.SQLName(table))
		r.Create(table, r.columns[table])
		r.Enable(table)
	} else {
		r.apply("TRUNCATE " + r.SQLName(table))
	}
	r.apply("INSERT INTO " + r.SQLName(table) + " VALUES " + values)
}

// apply changes tables and stores no change, as a full load does, or Apply Changes after store.
func (r *replicate) apply(statements string) {
	r.t.Helper()
	r.exec("SET LOCAL session_replication_role = replica; %s", statements)
}

// report adds a row to the optional attrep_status, as with "Insert only".
func (r *replicate) report(task, status string) {
	r.t.Helper()
	r.exec(`CREATE SCHEMA IF NOT EXISTS control; CREATE TABLE IF NOT EXISTS control.attrep_status (server_name varchar(128), task_name varchar(128),
		task_status varchar(32), status_time timestamp, pending_changes bigint);
		INSERT INTO control.attrep_status VALUES ('server', '%s', '%s', clock_timestamp(), 0)`, task, status)
}

func (r *replicate) Enable(table string) {
	type header struct{ name, sqlType, value string }
	headers := slices.DeleteFunc([]header{
		{"change_seq", "varchar(35) NOT NULL", "seq"},
		{"change_oper", "varchar(1) NOT NULL", "left('{operation}', 1)"},
		{"change_mask", "bytea", "{mask}"},
		{"stream_position", "varchar(128) NOT NULL", "pg_current_wal_lsn()"},
		{"operation", "varchar(12) NOT NULL", "'{operation}'"},
		{"transaction_id", "varchar(32) NOT NULL", "lpad(to_hex(txid_current()), 32, '0')"},
		{"timestamp", "timestamp NOT NULL", "now()"},
	}, func(h header) bool { return slices.Contains(r.headersOff, h.name) })
	var columns []column
	var values []string
	for _, h := range headers {
		columns, values = append(columns, column{r.prefix + h.name, h.sqlType}), append(values, h.value)
	}
	changes := r.SQLName(table + r.suffix)
	changed := func(_ int, name string) string { return fmt.Sprintf("OLD.%[1]s IS DISTINCT FROM NEW.%[1]s", name) }
	store := func(operation, image string, flag func(i int, name string) string) string {
		row, mask := slices.Clone(values), fmt.Sprintf("change_mask(%d", len(headers))
		for i, c := range r.columns[table] {
			name := `"` + c.name + `"`
			value := strings.ReplaceAll(image, "*", name)
			if partial := !r.wholeRows && (operation == "UPDATE" || operation == "BEFOREIMAGE"); partial && i > 0 {
				value = fmt.Sprintf("CASE WHEN %s THEN %s END", changed(i, name), value)
			}
			row, mask = append(row, value), mask+", "+flag(i, name)
		}
		list := strings.NewReplacer("{operation}", operation, "{mask}", mask+")").Replace(strings.Join(row, ", "))
		return fmt.Sprintf("INSERT INTO %s VALUES (%s);", changes, list)
	}
	all, none := func(int, string) string { return "true" }, func(int, string) string { return "false" }
	key := func(i int, _ string) string { return fmt.Sprint(i == 0) }
	update := store("UPDATE", "NEW.*", changed)
	if !r.afterImageOnly {
		update += store("BEFOREIMAGE", "OLD.*", none) // nothing promises that it is stored first
	}
	r.exec(`CREATE TABLE IF NOT EXISTS %[1]s (%[2]s); CREATE INDEX IF NOT EXISTS "%[4]s_seq" ON %[1]s ("%[3]s");
CREATE OR REPLACE FUNCTION "store_%[4]s"() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE seq varchar := next_change_seq();
BEGIN
  CASE TG_OP WHEN 'INSERT' THEN %[6]s WHEN 'UPDATE' THEN %[7]s WHEN 'DELETE' THEN %[8]s ELSE %[9]s END CASE;
  RETURN NULL;
END $$;
CREATE OR REPLACE TRIGGER store AFTER INSERT OR UPDATE OR DELETE ON %[5]s FOR EACH ROW EXECUTE FUNCTION "store_%[4]s"();
CREATE OR REPLACE TRIGGER store_truncate AFTER TRUNCATE ON %[5]s EXECUTE FUNCTION "store_%[4]s"()`,
		changes, definitions(slices.Concat(columns, r.columns[table])), r.prefix+"change_seq", table, r.SQLName(table),
		store("INSERT", "NEW.*", all), update, store("DELETE", "OLD.*", key), store("TRUNCATE", "NULL", none))
}

func (r *replicate) Samples() []sample {
	nines := strings.Repeat("9", 38)
	return []sample{
		{"boolean", "true", "true"},
		{"smallint", "-32768", "-32768"},
		{"bigint", "-9223372036854775807", "-9223372036854775807"},
		{"real", "0.1", "0.1"},
		{"double precision", "1.7976931348623157e+308", "1.7976931348623157e+308"},
		{"numeric(38,0)", nines, nines},
		{"numeric(5,2)", "-0.01", "-0.01"},
		{"numeric", "1.10", "1.10"},
		{"text", "'Ελλάς 日本語 😀'", "Ελλάς 日本語 😀"},
		{"varchar(4)", "''", ""},
		{"bytea", `'\x002000ff'`, "0x002000ff"},
		{"uuid", "'00112233-4455-6677-8899-AABBCCDDEEFF'", "00112233-4455-6677-8899-aabbccddeeff"},
		{"date", "'0001-01-01'", "0001-01-01"},
		{"time", "'23:59:59.999999'", "23h59m59.999999s"},
		{"timestamp", "'9999-12-31 23:59:59.999999'", "253402300799999999"},
		{"timestamptz", "'2031-03-04 01:02:03.456789-08'", "2031-03-04T09:02:03.4567890+00:00"},
	}
}

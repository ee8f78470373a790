package acceptance

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
)

// neverSelectsTheSecret gives ctcast a login that may read every column but those
// named secret, so that the server refuses any statement that selects one.
func (r *rig) neverSelectsTheSecret(address string) {
	r.t.Helper()
	r.system.Create("people", []column{{"id", integer}, {"secret", text}, {"name", text}})
	r.exec(`INSERT INTO {people} VALUES (1, 'hush', 'Ada')`)
	r.system.Enable("people")

	login := "narrow_" + strings.ToLower(r.Name)
	_, err := r.system.DB().ExecContext(r.t.Context(), fmt.Sprintf(`CREATE USER %[1]s PASSWORD 'test';
DO $$ DECLARE t record; BEGIN
  FOR t IN SELECT table_schema AS owner, table_name AS name, string_agg(quote_ident(column_name), ', ') AS columns FROM information_schema.columns
    WHERE table_schema NOT IN ('pg_catalog', 'information_schema') AND column_name NOT LIKE '%%secret' GROUP BY 1, 2 LOOP
    EXECUTE format('GRANT USAGE ON SCHEMA %%1$I TO %[1]s; GRANT SELECT (%%3$s), UPDATE, DELETE ON %%1$I.%%2$I TO %[1]s', t.owner, t.name, t.columns);
  END LOOP;
END $$`, login))
	r.must(err)
	narrow, err := url.Parse(address)
	r.must(err)
	narrow.User = url.UserPassword(login, "test")
	r.Set("source", narrow.String())
	r.Start("run", "--until-caught-up", "--name", r.Name+"-all").WantExit(3, "permission denied")

	r.Set("config", r.WriteFile("ctcast.yaml", fmt.Sprintf("table-settings: {%s: {exclude: [secret]}}", r.system.Name("people"))))
	r.MustRun("check", "--purge")
	r.publish(0)
	r.exec(`UPDATE {people} SET "id" = 2, "secret" = 'hush!'`, `INSERT INTO {people} VALUES (3, 'hush', 'Bo')`)
	r.publish(0)
	r.loadAgain("people")
	r.wantRows("people", 2)
	r.MustRun("audit")
	r.MustRun("purge", "--purge-margin", "0")
}

func TestQlikNeverSelectsAnExcludedColumn(t *testing.T) {
	r, q := newQlikRig(t)
	r.neverSelectsTheSecret(q.url)
}

func TestDb2NeverSelectsAnExcludedColumnOrItsBeforeImage(t *testing.T) {
	r, d := newDb2Rig(t, db2Layout{beforeImages: true})
	r.neverSelectsTheSecret(d.readerURL)
}

func TestOpenEdgeNeverSelectsAnExcludedColumn(t *testing.T) {
	r := newOpenEdgeRig(t)
	r.neverSelectsTheSecret(r.server.url)
}

func TestDb2AdviceKeepsAnExcludedColumnOutOfTheCDTable(t *testing.T) {
	r, d := newDb2Rig(t, db2Layout{})
	r.people("people")
	r.exec(`ALTER TABLE {people} ADD COLUMN "secret" INTEGER`, `ALTER TABLE {people} ADD COLUMN "age" INTEGER`)
	r.Set("config", r.WriteFile("ctcast.yaml", fmt.Sprintf("table-settings: {%s: {exclude: [secret]}}", d.Name("people"))))
	if advice := strings.ReplaceAll(r.publish(0).Stderr, `\`, ""); !strings.Contains(advice, `ADD COLUMN "age"`) || strings.Contains(advice, "secret") {
		t.Errorf("want the statement for age alone:\n%s", advice)
	}
}

package acceptance

import (
	"fmt"
	"strings"
	"testing"
)

func TestDb2SetupKeepsAnExcludedColumnOutOfTheCDTable(t *testing.T) {
	r, d := newDb2Rig(t, db2Layout{})
	d.exec(`CREATE TABLE ` + d.SQLName("people") + ` ("id" INTEGER NOT NULL PRIMARY KEY, "secret" VARCHAR(9), "secret_2" INTEGER)`)
	r.Set("config", r.WriteFile("ctcast.yaml", fmt.Sprintf("table-settings: {%s: {exclude: [SECRET, '*_2']}}", d.Name("people"))))
	script := r.MustRun("setup-sql", "--source", d.adminURL, "--login", d.login, "--tables", d.Name("people")).Stdout
	if strings.Contains(script, "secret") {
		t.Errorf("the script captures the column:\n%s", script)
	}
	d.setUp("people", nil)
	r.publish(0)
	d.exec(`INSERT INTO ` + d.SQLName("people") + ` VALUES (1, 'hush', 2)`)
	r.publish(0)
	r.wantRows("people", 1)
}

package security_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

const (
	salt = "SECRET-salt"
	// saltedAda is what `printf %s SECRET-saltAda | sha256sum` prints, cut to the length of its column.
	saltedAda = "a90d11e223568c4a2fb8"
	allMasks  = "{mask: {card: 4}, truncate: {note: 3}, salted-hash: {columns: [name], algorithm: sha-256, version: 2}}"
)

func newMaskingRig(t *testing.T) *rig.Rig {
	r := rig.New(t)
	r.Set("hash-salt", salt)
	r.Create("dbo.users", "id int PRIMARY KEY, name nvarchar(20), card char(16), note varchar(max), pin int")
	r.Exec(`INSERT dbo.users VALUES (1, 'Ada', 'SECRET', 'abcSECRET', 7)`)
	return r
}

func TestMaskedValuesAreTheSameInLoadsChangesAndAudits(t *testing.T) {
	for _, format := range []string{"avro", "debezium-avro"} {
		t.Run(format, func(t *testing.T) {
			r := newMaskingRig(t)
			r.Set("format", format)
			r.Set("schema-names", map[string]string{"debezium-avro": "avro"}[format])
			r.Set("log-level", "debug")
			r.Configure("dbo.users", allMasks)
			output := r.CatchUp().Stderr
			r.Exec(`UPDATE dbo.users SET name = NULL, card = NULL, note = 'xySECRET' + REPLICATE(CAST('a' AS varchar(max)), 2000000)`)
			output += r.CatchUp().Stderr
			ada := "{card=**** id=1 name=" + saltedAda + " note=abc pin=7}"
			r.WantEvents("dbo.users", "r "+ada, "u "+ada+" {card=**** id=1 name=NULL note=xyS pin=7}")
			rig.Audit(t, r.Env, 0)["dbo.users"].Want(t, "equal")

			rig.SkipChanges(r.Env, `UPDATE dbo.users SET name = 'Ada', card = 'SECRET2', note = 'xzSECRET'`, "dbo.users")
			running := r.Stream()
			rig.Audit(t, r.Env, 3)["dbo.users"].Want(t, "differs", "different id=1 [name note]")
			r.WantText(rig.Audit(t, r.Env, 3, "--hash-salt", "other")["dbo.users"].Reason, "--hash-salt")
			output += running.Stop().Stderr + r.MustRun("offsets", "show", "--json").Stdout
			for _, topic := range []string{r.Topic("dbo.users"), r.OffsetsTopic()} {
				for _, record := range r.UncommittedRecords(topic) {
					output += fmt.Sprintf("%s %s\n", record.Key, record.Value)
				}
			}
			r.WantNoText(output, "SECRET")
		})
	}
}

func TestAChangeOfAMaskHoldsTheTable(t *testing.T) {
	r := newMaskingRig(t)
	r.Configure("dbo.users", allMasks)
	r.CatchUp()
	r.Exec(`UPDATE dbo.users SET pin = 8`)
	r.WantText(r.CatchUpWithHold("dbo.users", "--hash-salt", "other"), "--hash-salt", `"name"`, "--accept-schema")
	for change, reason := range map[[2]string]string{
		{"mask: {card: 4}, ", ""}:    `"card" was excluded, masked or hashed`,
		{"note: 3", "note: 9"}:       "was truncated to a length of 3, and would now be truncated to a length of 9",
		{"version: 2", "version: 1"}: "would now be hashed to 20 digits of SHA-256 in version 1",
	} {
		r.Configure("dbo.users", strings.Replace(allMasks, change[0], change[1], 1))
		r.WantText(r.CatchUpWithHold("dbo.users"), reason)
	}
	r.WantOps("dbo.users", "r=1")
	r.Configure("dbo.users", allMasks)
	r.CatchUp()
	r.WantOps("dbo.users", "r=1 u=1")
}

func TestOlderEventsDoNotBringMaskedValuesIntoANewTarget(t *testing.T) {
	r := newMaskingRig(t)
	r.Exec(`INSERT dbo.users VALUES (2, 'SECRET', 'SECRET', 'abcSECRET', 7)`)
	r.CatchUp()
	r.Exec(`DELETE dbo.users WHERE id = 2`)
	r.CatchUp()
	r.Configure("dbo.users", allMasks)
	r.WantText(r.CatchUpWithHold("dbo.users"), "has its values")
	r.Queue("snapshot", "dbo.users", "--accept-schema")
	r.CatchUp()

	path := filepath.Join(t.TempDir(), "copy.db")
	r.MustRun("replay", "--to", "sqlite:"+path, "--history", "--until-end")
	copied, err := os.ReadFile(path)
	r.Must(err)
	r.WantText(string(copied), saltedAda, "****")
	r.WantNoText(string(copied), "SECRET", "Ada")
}

func TestANewColumnUnderAsterisksIsBackfilledIntoEveryRow(t *testing.T) {
	r := newMaskingRig(t)
	r.Configure("*", "{mask: {added: 2}}")
	r.CatchUp()
	r.Exec(`ALTER TABLE dbo.users ADD added varchar(9)`)
	r.AddInstance("dbo.users", "users_2")
	r.Exec(`INSERT dbo.users (id) VALUES (2)`)
	r.CatchUp()
	if got := harness.Rebuild(r.Log(r.Topic("dbo.users")))["{id=1}"].Text("added"); got != "**" {
		t.Errorf("the row whose value is NULL has %s", got)
	}
	rig.Audit(t, r.Env, 0)["dbo.users"].Want(t, "equal")
}

func TestAMaskThatWouldHideNothingIsRefused(t *testing.T) {
	r := newMaskingRig(t)
	for settings, reason := range map[string]string{
		"{mask: {pin: 4}}":                    "`mask` cannot hide column \"pin\"",
		"{truncate: {pin: 4}}":                "`truncate` cannot hide column \"pin\"",
		"{mask: {id: 4}}":                     `"id" is in its key`,
		"{mask: {crad: 4}}":                   `names column "crad"`,
		"{mask: {'/card(/': 4}}":              "no valid regular expression",
		"{truncate: {'/card(/': 4}}":          "no valid regular expression",
		"{source-types: {types: ['/var(/']}}": "no valid regular expression",
		"{salted-hash: {columns: ['/name(/'], algorithm: MD5, version: 1}}": "no valid regular expression",
		"{mask: [card]}":                   "each column with a length",
		"{salted-hash: {salt: SECRET}}":    "a salt is a secret",
		"{salted-hash: {columns: [name]}}": "needs columns, algorithm and version",
		"{salted-hash: {columns: [name], algorithm: MD5, version: 1, salt-line: 2}}": "a salt on line 2",
	} {
		r.Configure("dbo.users", settings)
		r.WantNoText(r.Start("run", "--until-caught-up").WantExit(2, reason).Stderr, "SECRET")
	}
}

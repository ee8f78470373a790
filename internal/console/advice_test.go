package console

import (
	"fmt"
	"slices"
	"testing"

	"github.com/ctcast/ctcast/internal/words"
)

func TestRemediesAreTheCommandsAndStatementsOfAMessage(t *testing.T) {
	const (
		flags   = " --config 'my file.yaml' --name p"
		enable  = "USE [a;]]b]; EXEC sys.sp_cdc_enable_table @source_name = N'it''s; `ctcast x`', @role_name = NULL;"
		oddName = "dbo.a`b'; $(c)"
	)
	for message, want := range map[string][]string{
		"run `ctcast snapshot dbo.a`, or `ctcast offsets set --to 01:02 dbo.a`": {"ctcast snapshot dbo.a" + flags, "ctcast offsets set --to 01:02 dbo.a" + flags},
		"run `ctcast snapshot " + words.ForShell(oddName) + "`":                 {`ctcast snapshot 'dbo.a` + "`" + `b'\''; $(c)'` + flags},
		"run `ctcast snapshot " + words.ForShell("a\nb") + "`":                  {`ctcast snapshot $'a\x0ab'` + flags},
		"a db_owner can run: " + enable + " then wait":                          {enable},
		"run `ctcast snapshot` for it, and again `ctcast snapshot`":             {"ctcast snapshot dbo.own" + flags},
		"set `topic`, and run `ctcast offsets reset` for that table":            nil,
		"skip it with `ctcast offsets set --to now`":                            nil,
		"the server said `ctcast status; echo`":                                 nil,
		"run EXEC sys.p N'\u202e';":                                             nil,
		fmt.Sprintf("column %q is new", "\"`ctcast pause dbo.a` EXEC sys.p;"):   nil,
	} {
		if got := adviceOnTable("dbo.own", message, []string{"--config", "my file.yaml", "--name", "p"}).Remedies; !slices.Equal(got, want) {
			t.Errorf("%s\ngot  %q\nwant %q", message, got, want)
		}
	}
}

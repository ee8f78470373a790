package operate_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

func TestStatusSaysWhyAPipelineFailsToStart(t *testing.T) {
	for name, flags := range map[string][]string{"in a list": nil, "in a group": {"--group", "g", "--group-timeout", "6s"}} {
		t.Run(name, func(t *testing.T) {
			r := rig.NewStreaming(t, harness.FakeKafka())
			r.CreateIDTables("dbo.a")
			r.Capture()
			second := r.Name + "-second"
			list := func(tables string) {
				r.Set("config", r.WriteFile("ctcast.yaml", fmt.Sprintf("pipelines: [{name: %s}, {name: %s, tables: %s}]", r.Name, second, tables)))
			}
			r.Set("name", "")
			status := func() string { return r.Run("status", "--name", second).Stdout }
			failToStart := func() {
				list("dbo.typo")
				running := r.Start(append([]string{"run"}, flags...)...)
				r.Await("a report, or many failures without one", func() bool {
					return strings.Count(running.Stderr(), "pipeline failed") > 5 || strings.Contains(status(), "failed to start")
				})
				r.WantText(status(), "not running", "failed to start", `"dbo.typo" matches no table`)
				running.Kill()
			}
			failToStart()

			// A report of failure does not count as state: the next start is a first run, and clears the report.
			list("dbo.a")
			r.WantText(r.CatchUp("--name", second).Stderr, "first_run=true")
			r.WantNoText(status(), "failed to start")
			if flags == nil {
				failToStart()
			}
		})
	}
}

func TestControlCharactersAreEscapedInAllOutput(t *testing.T) {
	const odd = "\u202e\u009b\x1b[31m\x7f\r\nforged"
	table := "dbo.t" + odd
	r := rig.NewStreaming(t)
	r.Set("snapshot", "initial")
	r.Set("log-level", "debug")
	r.Create(table, harness.QuoteName("k"+odd)+" nvarchar(30) PRIMARY KEY, n int", "@capture_instance = N't'")
	quoted := "dbo." + harness.QuoteName("t"+odd)
	r.Exec("INSERT "+quoted+" VALUES (@p1, 1)", odd)
	wantEscaped := func(args []string, result harness.Result) {
		t.Helper()
		output := result.Stdout + result.Stderr
		raw := strings.ContainsFunc(output, func(r rune) bool { return !unicode.IsGraphic(r) && r != '\n' })
		forged := slices.ContainsFunc(strings.Split(output, "\n"), func(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "forged") })
		if raw || forged || result.Code == 2 {
			t.Errorf("ctcast %s exits with %d and prints %q", args, result.Code, output)
		}
	}
	runAll := func() {
		t.Helper()
		r.Capture()
		target := "sqlite:" + filepath.Join(t.TempDir(), "copy.db")
		for _, args := range [][]string{
			{"run", "--until-caught-up"}, {"check"}, {"status"}, {"offsets", "show"}, {"tail", "--from", "earliest", "--until-end"},
			{"replay", "--to", target, "--until-end"}, {"audit", "--lag-timeout", "1s"}, {"purge", "--dry-run"}, {"snapshot", "*", "--dry-run"},
		} {
			wantEscaped(args, r.Run(args...))
			args = append(args, "--log-format", "json")
			if args[0] != "run" && args[0] != "snapshot" {
				args = append(args, "--json")
			}
			wantEscaped(args, r.Run(args...))
		}
	}
	runAll()
	var shown struct{ Tables []struct{ Name string } }
	r.Must(json.Unmarshal([]byte(r.MustRun("offsets", "show", "--json").Stdout), &shown))
	if shown.Tables[0].Name != table {
		t.Errorf("JSON reads the name back as %q", shown.Tables[0].Name)
	}

	// A gap puts the name into a reason and its remedies.
	r.DisableCDC(table, "t")
	r.Exec("UPDATE " + quoted + " SET n = 2")
	r.EnableCDC(table, "@capture_instance = N't'")
	runAll()
	_, remedy, _ := strings.Cut(r.Offsets().Tables[table].Text("hold.reason"), "`ctcast snapshot ")
	word, _, _ := strings.Cut(remedy, "`")
	pasted := r.StartProgram(harness.Program(t, "bash"), "-c", "printf %s "+word).WantExit(0).Stdout
	r.MustRun("snapshot", pasted, "--wait", "0")
	r.CatchUp()
}

func TestASettingThatWouldBeIgnoredIsRefused(t *testing.T) {
	r := rig.NewStreaming(t)
	r.CreateIDTables("dbo.a")
	// A refusal comes before any connection; were it missing, the proxy would turn that away.
	closed := r.ProxyRegistry()
	closed.Refuse()
	address := strings.TrimPrefix(closed.URL, "http://")
	db2, openEdge := "--source db2://u@"+address+"/shop ", "--source openedge://u@"+address+"/shop "
	qlik := "--source-kind qlik --source postgres://u@" + address + "/shop "
	for line, refused := range map[string]string{
		"run " + db2 + "--manage-capture":                  "--manage-capture",
		"run " + openEdge + "--manage-capture":             "--manage-capture",
		"check " + qlik + "--manage-capture":               "--manage-capture",
		"check " + qlik + "--source-encrypt strict":        "--source-encrypt",
		"check " + db2 + "--source-decoder driver":         "--source-decoder",
		"check " + openEdge + "--source-timezone UTC":      "--source-timezone",
		"setup-sql --tables a.b " + db2 + "--monitoring":   "--monitoring",
		"check --qlik-settle 1s":                           "--qlik-settle",
		"check --db2-control-schema X":                     "--db2-control-schema",
		"check --openedge-fixed-keys a":                    "--openedge-fixed-keys",
		"check --purge-margin 1h":                          "without --purge",
		"check --catch-up-timeout 1m":                      "without --until-caught-up",
		"check --group-timeout 7s":                         "without --group",
		"check --stuck-after 1m":                           "without --listen",
		"check --flatten-field-prefix x":                   "without --flatten",
		"check --format debezium-json --heartbeat-topic x": "without --heartbeat-interval",
		"audit --target-table x":                           "without --against",
		"replay --until-end --target-password x --to sqlite:" + filepath.Join(t.TempDir(), "a.db"): "--target-password",
	} {
		if result := r.Run(strings.Fields(line)...); result.Code != 2 || !strings.Contains(result.Stderr, refused) {
			t.Errorf("ctcast %s exits with %d: %s", line, result.Code, result.Stderr)
		}
	}

	// A file may have settings that only another command or another pipeline uses.
	r.Set("config", r.WriteFile("ctcast.yaml", fmt.Sprintf("purge-margin: 1h\nqlik-settle: 1s\npipelines: [{name: %s}, {name: q, source-kind: qlik}]", r.Name)))
	r.CatchUp()
}

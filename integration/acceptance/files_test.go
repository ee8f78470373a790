package acceptance

import (
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	qlik "github.com/ctcast/ctcast/integration/peer/replicate"
)

func TestQlikFiles(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]opener{
		"CSVOnDisk": openFiles(qlik.CSV, false), "GzipCSVInS3": openFiles(qlik.GzipCSV, true),
		"JSONOnDisk": openFiles(qlik.JSON, false), "JSONInS3": openFiles(qlik.JSON, true),
		"ParquetOnDisk": openFiles(qlik.Parquet, false), "ParquetInS3": openFiles(qlik.Parquet, true),
	} {
		t.Run(name, func(t *testing.T) { accept(t, open) })
	}
}

func employees() qlik.Table {
	return qlik.Table{Name: "hr.employee", Columns: []qlik.Column{{Name: "id", Type: "INT4", Key: true}, {Name: "name", Type: "WSTRING", Size: 40}}}
}

func newFilesRig(t *testing.T, format qlik.Format) (*harness.Env, *qlik.Task) {
	t.Parallel()
	env := harness.New(t)
	env.Set("partitions", "1")
	return env, startTask(t, env, format, false)
}

func wantEmployees(t *testing.T, env *harness.Env, want ...string) {
	t.Helper()
	var got []string
	for _, row := range harness.Rebuild(env.Log(env.Offsets().Tables["hr.employee"].Text("topic"))) {
		got = append(got, row.String())
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Fatalf("the topic leads to %q, want %q", got, want)
	}
}

func wantOutput(t *testing.T, result harness.Result, text string) {
	t.Helper()
	if output := strings.Join(strings.Fields(result.Stdout+result.Stderr), " "); !strings.Contains(output, text) {
		t.Fatalf("the output lacks %q: %s", text, output)
	}
}

func TestQlikFilesCommandsFollowATableThroughPurgeAndReload(t *testing.T) {
	env, task := newFilesRig(t, qlik.GzipCSV)
	run := func(code int) harness.Result { return env.Start("run", "--until-caught-up").WantExit(code) }
	task.Reload(employees(), qlik.Row{"1", "Ada"}, qlik.Row{"2", "Bo"})
	task.Commit(employees(), qlik.Change{Before: qlik.Row{"2", "Bo"}})
	wantOutput(t, env.MustRun("check", "--json"), "the first rows of its files can be read")
	run(0)
	task.Commit(employees(), qlik.Change{After: qlik.Row{"3", "Cy"}})
	wantOutput(t, env.Run("status", "--json"), `"hr.employee"`)
	run(0)
	env.MustRun("audit")

	wantOutput(t, env.MustRun("purge", "--purge-margin", "0"), "change rows removed: 1")
	run(0)
	// The load alone would bring Bo back, also in another pipeline.
	const lacking = "no longer add up to the table"
	env.MustRun("snapshot", "hr.employee", "--wait", "0")
	wantOutput(t, env.Run("run", "--until-caught-up"), lacking)
	wantOutput(t, env.Start("run", "--until-caught-up", "--name", env.Name+"other").WantExit(3), lacking)
	audit := env.Run("audit")
	if wantOutput(t, audit, lacking); audit.Code == 0 {
		t.Error("an audit without the table's rows passed")
	}
	wantEmployees(t, env, "{id=1 name=Ada}", "{id=3 name=Cy}")

	task.Reload(employees(), qlik.Row{"3", "Cy"}, qlik.Row{"4", "Di"})
	wantOutput(t, run(3), "has a new full load")
	env.MustRun("snapshot", "hr.employee", "--wait", "0")
	run(0)
	wantEmployees(t, env, "{id=3 name=Cy}", "{id=4 name=Di}")
	env.MustRun("audit")
}

func TestQlikFilesLateFileIsPublishedByASnapshot(t *testing.T) {
	env, task := newFilesRig(t, qlik.JSON)
	task.Reload(employees(), qlik.Row{"1", "Ada"})
	late := task.Commit(employees(), qlik.Change{Before: qlik.Row{"1", "Ada"}})[0]
	task.Commit(employees(), qlik.Change{After: qlik.Row{"2", "Bo"}})
	held := map[string][]byte{late: nil, strings.TrimSuffix(late, "json") + "dfm": nil}
	for name := range held {
		held[name], _ = task.Store.Read(t.Context(), name) // an empty file would fail below
		task.Remove(name)
	}
	env.MustRun("run", "--until-caught-up")
	for name, data := range held {
		if err := task.Store.Replace(t.Context(), name, data); err != nil {
			t.Fatal(err)
		}
	}
	env.Start("run", "--until-caught-up").WantExit(3, "arrived after later ones were published")
	env.MustRun("run", "--until-caught-up", "--on-gap", "snapshot")
	wantEmployees(t, env, "{id=2 name=Bo}")
}

func TestQlikFilesAddedColumnIsPublishedWhileRunning(t *testing.T) {
	env, task := newFilesRig(t, qlik.Parquet)
	table := employees()
	task.Reload(table, qlik.Row{"1", "Ada"}, qlik.Row{"2", "Bo"})
	env.MustRun("run", "--until-caught-up")
	running, topic := env.Start("run", "--refresh-interval", "1h"), env.Offsets().Tables[table.Name].Text("topic")
	task.Commit(table, qlik.Change{After: qlik.Row{"3", "Cy"}})
	env.Await("the insert", func() bool { return len(env.Log(topic)) == 3 })
	table.Columns = append(table.Columns, qlik.Column{Name: "city", Type: "STRING", Size: 9})
	task.Commit(table, qlik.Change{Before: qlik.Row{"1", "Ada", qlik.Null}, After: qlik.Row{"1", "Ada", "Oslo"}})
	env.Await("the update", func() bool { return len(env.Log(topic)) == 4 })
	running.Stop()
	wantEmployees(t, env, "{city=Oslo id=1 name=Ada}", "{id=2 name=Bo}", "{id=3 name=Cy}")
	env.MustRun("run", "--until-caught-up")
	env.MustRun("audit")
}

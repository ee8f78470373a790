package acceptance

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/peer/spark"
)

// exampleStep is a fenced block, with the path that may stand on a line before it.
var exampleStep = regexp.MustCompile("(?ms)(?:^`(/data/[^`]+)`:\n\n)?^```(\\w+)\n(.*?)^```")

// TestQlikFilesExampleOfTheManual does what the manual's example says, block by block.
func TestQlikFilesExampleOfTheManual(t *testing.T) {
	t.Parallel()
	peer, env, data := spark.Start(t), harness.New(t), filepath.ToSlash(t.TempDir())
	env.Set("source", "")
	env.Set("qlik-settle", "20ms")
	manual, err := os.ReadFile("../../docs/sources/qlik-files.md")
	if err != nil {
		t.Fatal(err)
	}
	_, example, _ := strings.Cut(string(manual), "\n## From files to Delta Lake\n")
	example, _, _ = strings.Cut(example, "\n## ")
	var rows []spark.Row
	compared := 0
	for _, step := range exampleStep.FindAllStringSubmatch(example, -1) {
		path, language, text := strings.Replace(step[1], "/data", data, 1), step[2], strings.ReplaceAll(step[3], "/data/", data+"/")
		lines := strings.Split(strings.TrimSpace(text), "\n")
		switch {
		case path != "":
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
				t.Fatal(err)
			}
		case language == "sh":
			for _, command := range lines {
				env.MustRun(strings.Fields(command)[1:]...)
			}
		case language == "sql":
			for _, statement := range lines {
				rows = peer.SQL(strings.TrimSuffix(statement, ";"))
			}
		default:
			wantTable(t, rows, lines)
			compared++
		}
	}
	history := peer.SQL("DESCRIBE HISTORY " + spark.Table(data+"/lake/hr/employee"))
	optimized := slices.IndexFunc(history, func(commit spark.Row) bool { return commit["operation"] == "OPTIMIZE" })
	if compared != 2 || optimized < 1 {
		t.Errorf("%d results were compared, and ctcast must have written after Spark's OPTIMIZE: %v", compared, history)
	}
}

// wantTable compares rows with lines of values between bars, of which the first has the names.
func wantTable(t *testing.T, rows []spark.Row, lines []string) {
	t.Helper()
	cells := func(line string) []string { return regexp.MustCompile(` *\| *`).Split(line, -1) }
	var want []spark.Row
	for _, line := range lines[1:] {
		row := spark.Row{}
		for i, value := range cells(line) {
			if value != "NULL" {
				row[cells(lines[0])[i]] = value
			}
		}
		want = append(want, row)
	}
	if !reflect.DeepEqual(rows, want) {
		t.Fatalf("Spark reads %v, want %v", rows, want)
	}
}

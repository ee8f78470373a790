package drift_test

import (
	"database/sql"
	"path/filepath"
	"regexp"
	"strings"

	_ "modernc.org/sqlite"

	"github.com/ctcast/ctcast/integration/harness"
)

// target is a SQLite file, and the replay that follows the topics into it.
type target struct {
	w        *world
	url      string
	db       *sql.DB
	follower *harness.Process
}

func newTarget(w *world) *target {
	path := filepath.Join(w.t.TempDir(), "copy.db")
	db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(60000)")
	w.must(err)
	w.t.Cleanup(func() { w.must(db.Close()) })
	return &target{w: w, url: "sqlite:" + path, db: db}
}

func (t *target) follow() {
	if t.follower == nil {
		t.follower = t.w.Start("replay", "--to", t.url, "--batch-interval", "150ms")
	}
}

func (t *target) killFollower() {
	if t.follower == nil {
		return
	}
	if t.follower.Running() {
		t.follower.Kill()
	}
	t.follower.Wait()
	t.follower = nil
}

// compare returns how the target differs from the source, or "".
func (t *target) compare() string {
	for _, table := range t.w.tables() {
		rows, err := t.w.selectAll(t.db, table.firstName)
		if err != nil {
			return err.Error()
		}
		if difference := t.w.compare(table, "the target", rows); difference != "" {
			return difference
		}
	}
	return ""
}

// checkReplay wants the target equal to the source. The replay that follows must
// get there by itself, unless a table was held or records were lost.
func (e *event) checkReplay(result outcome) {
	if result == mended || e.is(losesRecords) {
		e.target.killFollower()
		e.replayToEnd()
		return
	}
	looks := 0
	e.Await("the replay to follow", func() bool {
		running, difference := e.target.follower.Running(), e.target.compare()
		looks++
		switch {
		case !running:
			e.failf("replay exited: %s", lastWords(e.target.follower.Wait()))
		case difference != "" && looks > 3*patience:
			e.failf("replay runs, but %s", difference)
		}
		return difference == ""
	})
}

var tableInFailure = regexp.MustCompile(`table "([^"]+)"`)

// replayToEnd wants right rows of the first replay that exits with 0. One that
// refuses must name a remedy.
func (e *event) replayToEnd() {
	args := []string{"replay", "--to", e.target.url, "--until-end"}
	result := e.Run(args...)
	for tries := 0; result.Code != 0; tries++ {
		reason := lastWords(result)
		e.logf("replay refuses: %s", reason)
		table := tableInFailure.FindStringSubmatch(reason)
		switch {
		case tries > len(e.tables()):
			e.failf("no remedy of replay's has helped: %s", reason)
		case strings.Contains(reason, "--rebuild"):
			args = append(args, "--rebuild")
		case strings.Contains(reason, "`ctcast snapshot`") && table != nil:
			e.runPrinted("snapshot " + table[1])
			e.settle()
		default:
			e.failf("replay exited with %d and no remedy: %s", result.Code, reason)
		}
		result = e.Run(args...)
	}
	if difference := e.target.compare(); difference != "" {
		e.failf("replay exited with 0 and said %q, but %s", result.Stdout, difference)
	}
}

// checkNewTarget replays all that the world's events have left in the topics.
func (w *world) checkNewTarget() {
	w.target.killFollower()
	w.target = newTarget(w)
	w.newEvent(kind{name: "new target"}).replayToEnd()
}

func killReplay(e *event) {
	e.begin()
	e.target.killFollower()
	e.target.follow()
}

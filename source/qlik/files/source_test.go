package files

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	task "github.com/ctcast/ctcast/integration/peer/replicate"
	"github.com/ctcast/ctcast/internal/client/store"
	"github.com/ctcast/ctcast/source"
)

func TestEachRowIsReadOnceThoughEveryPageHasANewProcess(t *testing.T) {
	for _, format := range []task.Format{task.CSV, task.GzipCSV, task.JSON, task.Parquet} {
		r := newRig(t, format)
		r.limit.Rows, r.FileRows = 1, 3
		var rows []task.Row
		var updates []task.Change
		var wantRows, wantChanges, got []string
		for i := range 35 {
			id := fmt.Sprint(i)
			rows, updates = append(rows, task.Row{id, "a"}), append(updates, task.Change{Before: task.Row{id, "a"}, After: task.Row{id, "b"}})
			wantRows, wantChanges = append(wantRows, id+"|a"), append(wantChanges, fmt.Sprintf("u %d|a>%[1]d|b", i))
		}
		r.Reload(people(), rows...)
		r.Commit(people(), updates...)
		r.must(r.checkHistory())
		for chunk := (source.Chunk{}); !chunk.Done; r.stop() {
			r.list()
			var err error
			chunk, err = r.src.ReadChunk(t.Context(), source.RowQuery{Capture: r.cursor.Capture, Range: source.Range{After: chunk.Next}, Limit: r.limit})
			r.must(err)
			r.must(r.collect(&got)(chunk))
		}
		for moved := true; moved; r.stop() {
			r.list()
			changes, more, err := r.page()
			r.must(err)
			got, moved = append(got, changes...), more
		}
		if want := slices.Concat(wantRows, wantChanges); !slices.Equal(got, want) {
			t.Errorf("%s: got %q", format, got)
		}
	}
}

// streaming returns a rig that has read one change file.
func streaming(t *testing.T) (r *rig, read string) {
	r = newRig(t, task.CSV)
	r.Reload(people(), task.Row{"0", "x"})
	read = r.insert(1)[0]
	r.wantChanges("c >1|x")
	return r, read
}

func TestIncompleteFileIsWaitedFor(t *testing.T) {
	r, _ := streaming(t)
	name := r.insert(2)[0]
	for _, part := range []string{name, metadataOf(name)} {
		restore := r.hide(part)
		r.wantChanges()
		restore()
	}
	draft := strings.TrimSuffix(name, "csv") + "tmp"
	r.write(draft, "")
	r.wantChanges()
	r.insert(3)
	r.wantFault(source.ErrUnreadable, "still being written")
	r.Remove(draft)
	restore := r.hide(metadataOf(name))
	r.wantFault(source.ErrUnreadable, "lacks its metadata file")
	restore()
	r.cfg.Settle = time.Hour
	r.wantChanges()
	r.stop()
	r.cfg.Settle = 0
	r.wantChanges("c >2|x", "c >3|x")
}

func TestLoadWaitsForItsFiles(t *testing.T) {
	r := newRig(t, task.CSV)
	r.FileRows = 1
	r.Reload(people(), task.Row{"1", "a"}, task.Row{"2", "b"}, task.Row{"3", "c"})
	restore := r.hide("hr.people/LOAD00000003.dfm")
	if r.wantChanges(); !r.cursor.Until.IsZero() {
		t.Error("the load may begin before its last file is complete")
	}
	restore()
	restore = r.hide("hr.people/LOAD00000002.csv", "hr.people/LOAD00000002.dfm")
	wantError(t, r.checkHistory(), source.ErrUnreadable, `before "hr.people/LOAD00000003" is missing`)
	r.wantChanges()
	restore()
	r.wantFault(source.ErrGap, "went on after ctcast had listed it")
	r.must(r.checkHistory())
}

func TestLoadFilesCountInDecimalOrHexAndInSegments(t *testing.T) {
	for names, whole := range map[string]bool{
		"1 2 3 4 5 6 7 8 9 A": true, "1 2 3 4 5 6 7 8 9 10": true, "_1_01 _1_02 _2_01": true, "2": false, "_1_01 _2_02": false,
		"_1_01 _3_01": false, "_2_01": false, "_10_1 _1_1 _2_1 _3_1 _4_1 _5_1 _6_1 _7_1 _8_1 _9_1": true, "_10_1 _1_1": false,
	} {
		var load []file
		for number := range strings.FieldsSeq(names) {
			load = append(load, file{stem: "LOAD" + number})
		}
		if err := checkNumbers(load); (err == nil) != whole {
			t.Errorf("%s: %v", names, err)
		}
	}
}

func TestLateFileIsAGap(t *testing.T) {
	for _, later := range []int{1, filesBehind + 5} {
		r, _ := streaming(t)
		late := r.insert(2)[0]
		restore := r.hide(late, metadataOf(late))
		r.insert(make([]int, later)...)
		_, err := r.drain()
		r.must(err)
		r.stop()
		restore()
		r.wantFault(source.ErrMissed, "after later ones were published")
		r.must(r.checkHistory())
		purged, err := r.src.Purge(t.Context(), source.Purge{Cursors: []source.Cursor{r.cursor}})
		r.must(err)
		wantError(t, purged[0].Err, source.ErrMissed, "after later ones were published")
	}
}

func TestReplacedFileIsAGapOnlyOnceItWasRead(t *testing.T) {
	r, read := streaming(t)
	r.stop()
	r.cfg.Settle = time.Hour
	unread := r.insert(2)[0]
	r.wantChanges()
	r.write(unread, strings.Replace(r.read(unread), `"x"`, `"yy"`, 1))
	r.stop()
	r.cfg.Settle = 0
	r.wantChanges("c >2|yy")
	for _, later := range []int{0, filesBehind} {
		r.insert(make([]int, later)...)
		_, err := r.drain()
		r.must(err)
		r.stop()
		restore := r.hide(read)
		r.write(read, "")
		r.wantFault(source.ErrMissed, "was replaced or written to")
		restore()
	}
}

func TestFileThatIsRemovedUnreadIsAGap(t *testing.T) {
	r, read := streaming(t)
	names := r.insert(2, 3)
	restore := r.hide(names[0])
	r.wantFault(source.ErrGap, "was removed before it was read")
	restore()
	restore = r.hide(read, metadataOf(read), names[0], metadataOf(names[0]))
	r.wantFault(source.ErrGap, "the last that was read")
	restore()

	r.cfg.Settle = time.Hour
	r.wantChanges()
	restore = r.hide(names[0], metadataOf(names[0]))
	r.wantFault(source.ErrGap, "20240131-230800002 was removed from")
	wantError(t, r.checkHistory(), source.ErrUnreadable, "no longer add up")
	restore()
	r.stop()
	r.cfg.Settle = 0
	r.wantChanges("c >2|x", "c >3|x")
}

func TestSettingThePositionGetsPastARemovedFileButAllowsNoLoad(t *testing.T) {
	r, read := streaming(t)
	r.Remove(read, metadataOf(read))
	r.insert(2)
	r.wantFault(source.ErrGap, "the last that was read")
	r.cursor.Memo = ""
	r.wantChanges("c >2|x")
	wantError(t, r.checkHistory(), source.ErrUnreadable, "no longer add up")
}

func TestPublishedFilesMayGoButThenNoLoadIsRight(t *testing.T) {
	r, read := streaming(t)
	r.insert(2)
	r.wantChanges("c >2|x")
	r.Remove(read, metadataOf(read))
	r.wantChanges()
	wantError(t, r.checkHistory(), source.ErrUnreadable, "no longer add up")
	r.Remove(r.Files("hr.people")...)
	r.insert(3)
	r.wantChanges("c >3|x")

	r.Load(people(), slices.Values([]task.Row{{"3", "x"}}))
	r.wantFault(source.ErrGap, "has a new full load")
	wantError(t, r.checkHistory(), source.ErrUnreadable, "from before the new full load")
	r.Reload(people(), task.Row{"3", "x"})
	r.must(r.checkHistory())
}

func TestChangesKeptFromAnEarlierLoadArePassedOver(t *testing.T) {
	r := newRig(t, task.CSV)
	r.insert(1, 2, 3)
	r.Clock = r.Clock.Add(time.Hour)
	r.insert(4) // closed a few minutes before the load, whose query may have begun by then
	r.Load(people(), slices.Values([]task.Row{{"3", "x"}}))
	r.insert(5)
	r.wantChanges("c >4|x", "c >5|x")
	var rows []string
	r.must(r.src.ScanPresent(t.Context(), source.RowQuery{Capture: r.cursor.Capture, Limit: r.limit}, r.collect(&rows)))
	if slices.Sort(rows); !slices.Equal(rows, []string{"3|x", "4|x", "5|x"}) {
		t.Errorf("the table has %q", rows)
	}
}

func TestFileThatRepeatsChangesHoldsItsTable(t *testing.T) {
	r, read := streaming(t)
	names := r.insert(2, 3)
	r.write(names[1], r.read(read))
	r.wantFault(source.ErrUnreadable, "out of order or were written twice")
}

func TestDataErrorsAndStrangeNamesHoldTheTable(t *testing.T) {
	r, _ := streaming(t)
	name := metadataOf(r.insert(2)[0])
	r.write(name, strings.Replace(r.read(name), `"errorCount": 0`, `"errorCount": 2`, 1))
	r.wantFault(source.ErrUnreadable, "met 2 data errors")
	r.write("hr.people__ct/more.csv", "")
	r.wantFault(source.ErrUnreadable, "is not named by a time")
}

func TestRenamedColumnDoesNotPassForNull(t *testing.T) {
	r, _ := streaming(t)
	renamed := people()
	renamed.Columns[1].Name = "title"
	r.Commit(renamed, task.Change{After: task.Row{"2", "x"}})
	_, _, err := r.page()
	wantError(t, err, source.ErrCatalogChanged, "other columns")
	_, err = r.loaded()
	wantError(t, err, source.ErrUnreadable, "may have been renamed")
}

func shift(names ...string) (changes []task.Change) {
	for i, name := range names {
		changes = append(changes, task.Change{Before: task.Row{fmt.Sprint(i + 1), name}, After: task.Row{fmt.Sprint(i + 2), name}})
	}
	return changes
}

func TestShiftedKeysKeepTheirRowsAcrossRestarts(t *testing.T) {
	for _, wholeRows := range []bool{false, true} {
		for _, names := range [][]string{{"a", "b", "c"}, {"a", "a", "a"}} {
			r := newRig(t, task.CSV)
			r.WholeRows, r.cfg.WholeRows, r.limit.Rows = wholeRows, wholeRows, 1
			r.Reload(people(), task.Row{"1", names[0]}, task.Row{"2", names[1]}, task.Row{"3", names[2]})
			r.Commit(people(), shift(names...)...)
			for _, want := range []string{"u 1|a>2|a", "c >3|" + names[1], "c >4|" + names[2]} {
				r.list()
				if got, _, err := r.page(); err != nil || !slices.Equal(got, []string{want}) {
					t.Fatalf("%q, whole rows %t: got %q, %v; want %q", names, wholeRows, got, err, want)
				}
				r.stop()
			}
		}
	}
}

func TestUpdateThatCannotBeCompletedHoldsItsTable(t *testing.T) {
	r := newRig(t, task.CSV)
	r.Reload(people(), task.Row{"1", task.Null})
	r.Commit(people(), shift(task.Null)...)
	r.Remove(r.Files("hr.people")...)
	r.cfg.Keys = map[string][]string{"people": {"id"}}
	r.wantFault(source.ErrUnreadable, "not all there; make Replicate's source log every column, and set --qlik-whole-rows")
	r.cfg.WholeRows = true
	r.wantChanges("u 1|NULL>2|NULL")
}

// countingStore counts the entries that it is asked to list.
type countingStore struct {
	store.Store
	listed *int
}

func (s countingStore) ListAfter(ctx context.Context, folder, after string, limit int) ([]store.Entry, error) {
	entries, err := s.Store.ListAfter(ctx, folder, after, limit)
	*s.listed += len(entries)
	return entries, err
}

func TestListingDoesNotGrowWithTheFilesThatWereRead(t *testing.T) {
	for _, flat := range []bool{true, false} {
		r := newRig(t, task.CSV)
		r.Flat = flat
		r.Reload(people())
		model := r.insert(1)[0]
		row, metadata := r.read(model), r.read(metadataOf(model))
		// measure adds files that count as read, and then returns what a new process and a poll list.
		measure := func(files int) (first, later int) {
			for range files {
				r.Clock = r.Clock.Add(10 * time.Minute)
				name := r.Clock.Format("20060102-150405000.csv")
				if hour := r.Clock.Format("20060102T150000"); !flat {
					name = hour + "_next/" + name
				}
				r.write("hr.people__ct/"+name, row)
				r.write(metadataOf("hr.people__ct/"+name), metadata)
			}
			r.list()
			heads, err := r.src.Heads(t.Context(), []*source.Capture{r.cursor.Capture})
			r.must(err)
			if got, want := pointAt(heads[0].End).file.String(), r.Clock.Format("20060102-150405000"); got != want {
				t.Fatalf("the head is file %s, not %s", got, want)
			}
			r.cursor.After, r.cursor.Memo = heads[0].End, ""
			r.wantChanges()
			r.stop()
			r.src, err = New(r.cfg)
			r.must(err)
			r.src.store = countingStore{r.src.store, &first}
			r.wantChanges()
			r.src.store, r.src.watches["hr.people"].census.due = countingStore{r.src.store.(countingStore).Store, &later}, time.Now().Add(time.Hour)
			r.wantChanges()
			return first, later
		}
		firstOfFew, laterOfFew := measure(200)
		first, later := measure(1000)
		t.Log(firstOfFew, laterOfFew, first, later)
		if later > laterOfFew+10 || first > 2*firstOfFew {
			t.Errorf("a start and a poll list %d and %d entries after 200 files, and %d and %d after 1,200", firstOfFew, laterOfFew, first, later)
		}
	}
}

func TestHealthGivesTheAgeOfTheOldestUnreadFile(t *testing.T) {
	r, _ := streaming(t)
	oldest := func() time.Time {
		health, err := r.src.Health(t.Context(), []source.Cursor{r.cursor})
		r.must(err)
		return *health.Backlogs[0].Oldest
	}
	if at := oldest(); !at.IsZero() {
		t.Errorf("a table without a backlog has one from %v", at)
	}
	written := time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)
	r.must(os.Chtimes(r.path(r.insert(2, 3)[0]), written, written))
	if at := oldest(); !at.Equal(written) {
		t.Errorf("the backlog is from %v", at)
	}
}

package sqlserver

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ctcast/ctcast/internal/widetext"
	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/rowspace"
	"github.com/ctcast/ctcast/source/sqlserver/internal/tds"
)

const pageRows = 4000

// pageReading returns a function that builds and releases a page of updates.
func pageReading(t testing.TB) func() {
	commit := lsn{9: 1}
	in := &instance{definition: &definition{changeColumns: []*column{{name: commandIDColumn}}}}
	var columns []*capturedColumn
	for i, systemType := range []int64{typeInt, typeDecimal, typeVarChar, typeNVarChar, typeGUID, typeDateTime2} {
		c := &column{columnType: &columnType{systemType: systemType, codePage: codePageLatin1, nullable: true}}
		columns = append(columns, &capturedColumn{ordinal: i + 1, inChange: c, inSource: c})
	}
	number := func(n int) tds.Cell { return tds.Cell{Type: tds.Integer, Int: int64(n)} }
	data := func(b []byte) tds.Cell { return tds.Cell{Type: tds.Bytes, Bytes: b} }
	rows := make([]cells, pageRows)
	for i := range rows {
		rows[i] = cells{
			data(commit[:]), number(i / 2), data(commit[:]), number(opBeforeUpdate + i%2), data([]byte{2 << (i / 2 % 3)}),
			number(i), data([]byte("12.50")), data([]byte("caf\xe9")), data(widetext.Encode([]byte("日本 and more"))), data(make([]byte, 16)), {Type: tds.Time},
		}
	}
	w := &window{source: &Source{}, end: commit, times: commitTimes{{lsn: commit}}}
	query := newChangeQuery(in, columns, &source.Capture{}, source.Limit{})
	return func() {
		b := newPageBuilder(w, query, source.Cursor{Capture: &source.Capture{}}, source.Limit{Rows: 2 * pageRows, Bytes: 64 << 20})
		for _, row := range rows {
			if !b.add(row) {
				t.Fatal(b.fault)
			}
		}
		page, err := b.finish()
		if err != nil || len(page.Changes) != pageRows/2 {
			t.Fatalf("got %d changes, %v", len(page.Changes), err)
		}
		if last := page.Changes[pageRows/2-1].After; last[0].Int != pageRows-1 || string(last[2].Bytes) != "café" {
			t.Fatalf("the last row is %v", last)
		}
		page.Release()
	}
}

func TestBuildingAPageAllocatesNothingForEachRow(t *testing.T) {
	const mostPerPage = 120 // about 60, and the slabs if a collection has emptied their pool
	if allocations := testing.AllocsPerRun(5, pageReading(t)); allocations > mostPerPage {
		t.Errorf("%d rows took %.0f allocations", pageRows, allocations)
	}
}

func BenchmarkBuildingAPage(b *testing.B) {
	read := pageReading(b)
	b.ReportAllocs()
	for b.Loop() {
		read()
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*pageRows), "ns/row")
}

func TestKeptValuesLastUntilTheirOwnRelease(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	type read struct {
		space      *rowspace.Space
		got, wants [][]byte
	}
	var spare rowspace.Spare
	var reads []read
	for range 40 {
		r := read{space: &rowspace.Space{Spare: &spare}}
		for range random.IntN(200) {
			// Text beyond ASCII grows as it is converted, at times past the end of a block.
			text := bytes.Repeat([]byte{byte(random.IntN(256))}, random.IntN(1<<random.IntN(16)))
			r.got, r.wants = append(r.got, r.space.Keep(text, appendFromLatin1)), append(r.wants, appendFromLatin1(nil, text))
			clear(text)
		}
		if reads = append(reads, r); len(reads) < 3 {
			continue
		}
		i := random.IntN(len(reads))
		if !slices.EqualFunc(reads[i].got, reads[i].wants, func(got, want []byte) bool { return got != nil && bytes.Equal(got, want) }) {
			t.Fatal("a value has changed")
		}
		reads[i].space.Release()
		reads = slices.Delete(reads, i, i+1)
	}
}

func TestAPageThatTopCutsShortNeverEndsItsRange(t *testing.T) {
	commit := lsn{9: 1}
	w := &window{source: &Source{}, end: commit, times: commitTimes{{lsn: commit}}}
	query := newChangeQuery(&instance{definition: &definition{}}, nil, &source.Capture{}, source.Limit{})
	b := newPageBuilder(w, query, source.Cursor{Capture: &source.Capture{}}, source.Limit{Rows: 2, Bytes: 1 << 20})
	selected := b.nextRange()
	for range selected.args[2].(int64) {
		selected.each(cells{{Bytes: commit[:]}, {Bytes: commit[:]}, {Int: opInsert}, {}})
	}
	if page, err := b.finish(); !errors.Is(err, source.ErrUnreadable) {
		t.Errorf("the same row over and over gave a page through %s, and %v", page.Through, err)
	}
}

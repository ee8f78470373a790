package sqlserver

import (
	"slices"
	"testing"
	"time"

	"github.com/ctcast/ctcast/source"
)

// The driver's own allocations, about two for each value, are not counted here.
func TestReadingAPageAllocatesAlmostNothingForEachRow(t *testing.T) {
	const rows, mostPerRow = 2000, 0.05
	commit := lsn{9: 1}
	in := &instance{definition: &definition{changeColumns: []*column{{name: commandIDColumn}}}}
	var columns []*capturedColumn
	for i, systemType := range []int64{typeInt, typeDecimal, typeVarChar, typeGUID, typeDateTime2} {
		c := &column{systemType: systemType, codePage: codePageLatin1, nullable: true}
		columns = append(columns, &capturedColumn{ordinal: i + 1, inChange: c, inSource: c})
	}
	records := make([]record, rows)
	for i := range records {
		records[i] = slices.Concat(record{commit[:], int64(i / 2), commit[:], int64(opBeforeUpdate + i%2), []byte{0x02}},
			record{int64(i), []byte("12.50"), []byte("placed"), make([]byte, 16), time.Unix(1e9, 0).UTC()})
	}
	w := &window{source: &Source{}, end: commit, times: commitTimes{{lsn: commit}}}
	allocations := testing.AllocsPerRun(5, func() {
		b := newPageBuilder(w, in, columns, source.Cursor{}, source.Limit{Rows: 2 * rows, Bytes: 64 << 20})
		for _, row := range records {
			if err := b.add(row); err != nil {
				t.Fatal(err)
			}
		}
		page, err := b.finish()
		if err != nil || len(page.Changes) != rows/2 || page.Changes[rows/2-1].After[0].Int != rows-1 {
			t.Fatalf("got %d changes, %v", len(page.Changes), err)
		}
		page.Release()
	})
	if allocations > mostPerRow*rows {
		t.Errorf("%d rows took %.0f allocations", rows, allocations)
	}
}

package sqlserver

import (
	"slices"
	"strings"
	"testing"
)

func TestIndexIsScatteredIfPartitionedOnALaterColumn(t *testing.T) {
	const id, created = int64(1), int64(2)
	// An index is its key's column ids, and then that of its partitioning column or 0.
	for name, test := range map[string]struct {
		indexes   [][]int64
		scattered []bool
		warns     bool
	}{
		"unpartitioned":          {[][]int64{{id, created, 0}}, []bool{false}, false},
		"on the first column":    {[][]int64{{created, id, created}}, []bool{false}, false},
		"on the second column":   {[][]int64{{id, created, created}}, []bool{true}, true},
		"beside a plain index":   {[][]int64{{id, created, created}, {id, 0}}, []bool{true, false}, false},
		"with no index of a key": {nil, nil, false},
	} {
		t.Run(name, func(t *testing.T) {
			in := &instance{definition: &definition{
				sourceColumns: []*column{{id: id, name: "id", columnType: &columnType{}}, {id: created, name: "created", columnType: &columnType{}}},
				capturedIDs:   []int64{id, created},
			}}
			for i, index := range test.indexes {
				key, partitioning := index[:len(index)-1], index[len(index)-1]
				for _, columnID := range key {
					var ordinal int64
					if columnID == partitioning {
						ordinal = 1
					}
					in.sourceIndexes = addIndexPart(in.sourceIndexes, in.sourceColumns, record{int64(7), int64(i + 1), "x", i == 0, columnID, false, ordinal})
				}
			}
			keys, _ := in.keys()
			var scattered []bool
			for _, key := range keys {
				scattered = append(scattered, key.Scattered)
			}
			if !slices.Equal(scattered, test.scattered) {
				t.Errorf("scattered: %v, want %v", scattered, test.scattered)
			}
			if warnings := strings.Join(in.warnings(), "\n"); strings.Contains(warnings, "one pass") != test.warns {
				t.Errorf("a warning of a load in one pass is wanted: %v; got %s", test.warns, warnings)
			}
		})
	}
}

package lookup

import "slices"

// interleaver puts the hits of partitions that are read one after another in the order of
// their ages. Each partition's keep their own order. It holds at most mergeBytes.
type interleaver struct {
	each func(Hit) error
	// held has a list for each partition, and none that is empty.
	held  [][]Hit
	bytes int
	last  Hit
	// disordered says that it had to pass a hit on before it had read an older one.
	disordered bool
}

func (v *interleaver) add(hit Hit) error {
	if len(v.held) == 0 || v.held[len(v.held)-1][0].Record.Partition != hit.Record.Partition {
		v.held = append(v.held, nil)
	}
	v.held[len(v.held)-1] = append(v.held[len(v.held)-1], hit)
	v.bytes += hit.Bytes()
	if v.bytes < mergeBytes {
		return nil
	}
	return v.flush()
}

// flush passes on all that is held.
func (v *interleaver) flush() error {
	v.bytes = 0
	for len(v.held) > 0 {
		oldest := 0
		for i := range v.held {
			if compareAge(v.held[i][0], v.held[oldest][0].Record) < 0 {
				oldest = i
			}
		}
		hit := v.held[oldest][0]
		v.held[oldest] = v.held[oldest][1:]
		v.held = slices.DeleteFunc(v.held, func(hits []Hit) bool { return len(hits) == 0 })
		switched := v.last.Record != nil && v.last.Record.Partition != hit.Record.Partition
		v.disordered = v.disordered || switched && compareAge(v.last, hit.Record) > 0
		v.last = hit
		if err := v.each(hit); err != nil {
			return err
		}
	}
	return nil
}

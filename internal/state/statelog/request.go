package statelog

import "github.com/ctcast/ctcast/offsets"

// HasPassed reports whether the pipeline has handled the request at an offset since before was read.
func HasPassed(now, before offsets.Pipeline, offset int64) bool {
	// A requests topic that was made again or restored may be behind the stored offset.
	stale := before.NextRequest > offset && now.RequestsID == before.RequestsID && now.LastRequest == before.LastRequest
	return now.NextRequest > offset && !stale
}

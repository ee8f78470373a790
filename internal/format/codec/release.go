package codec

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// release is a version of Debezium: major, minor and patch.
type release [3]int

const newestRelease = "3.6"

func parseRelease(version string) (release, error) {
	var r release
	parts := strings.Split(cmp.Or(version, newestRelease), ".")
	valid := len(parts) >= 2
	for i := 0; valid && i < min(len(parts), len(r)); i++ {
		n, err := strconv.ParseUint(parts[i], 10, 8)
		r[i], valid = int(n), err == nil
	}
	if !valid || r[0] < 1 || r[0] > 3 {
		return r, fmt.Errorf("--debezium-version %.40q is not a release from 1.0 to 3.x; write it as 2.7 or 3.0.8", version)
	}
	return r, nil
}

// releaseOf parses a version that Validate has accepted.
func releaseOf(version string) release {
	r, _ := parseRelease(version)
	return r
}

func (r release) atLeast(major, minor, patch int) bool {
	return slices.Compare(r[:], []int{major, minor, patch}) >= 0
}

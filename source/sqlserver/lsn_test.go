package sqlserver

import (
	"errors"
	"testing"

	"github.com/ctcast/ctcast/source"
)

func TestTheLowEndMayTouchThePositionButNotPassIt(t *testing.T) {
	read, next, beyond := lsn{8: 0x01, 9: 0xFF}, lsn{8: 0x02}, lsn{8: 0x02, 9: 0x01}
	inside := (&place{commit: read, command: 1, operation: opInsert}).position()
	for _, tc := range []struct {
		name   string
		after  source.Position
		lowEnd lsn
		want   error
	}{
		{"whole commit read, low end next", read.end(), next, nil},
		{"whole commit read, one LSN between", read.end(), beyond, source.ErrGap},
		{"inside a commit that is kept", inside, read, nil},
		{"inside a commit that is gone", inside, next, source.ErrGap},
		{"zero is unknown", read.end(), lsn{}, source.ErrUnreadable},
	} {
		if err := checkLowEnd(source.Cursor{Capture: &source.Capture{}, After: tc.after}, tc.lowEnd); !errors.Is(err, tc.want) {
			t.Errorf("%s: got %v, want %v", tc.name, err, tc.want)
		}
	}
}

func TestMaskBitsCountFromTheLastByte(t *testing.T) {
	mask := []byte{0x01, 0x02}
	for ordinal := 1; ordinal <= 24; ordinal++ {
		if got, want := maskHas(mask, ordinal), ordinal == 2 || ordinal == 9; got != want {
			t.Errorf("column %d: got %v, want %v", ordinal, got, want)
		}
	}
}

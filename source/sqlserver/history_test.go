package sqlserver

import (
	"strings"
	"testing"
	"time"

	"github.com/ctcast/ctcast/source"
)

const storedMark = "0000002a:00000b58:0003 2026-01-02T03:04:05.007/00ff 6F9619FF-8B86-D011-B42D-00C04FC964FF"

func TestAMarkKeepsItsStoredForm(t *testing.T) {
	const fork = "6F9619FF-8B86-D011-B42D-00C04FC964FF"
	seen := commit{lsn: lsn{3: 0x2a, 6: 0x0b, 7: 0x58, 9: 3}, ended: time.Date(2026, 1, 2, 3, 4, 5, 7e6, time.UTC), transactionID: []byte{0, 0xff}}
	if written, err := (&conn{recovery: &recovery{fork: fork}}).markOf(seen); err != nil || written != storedMark {
		t.Errorf("it is written as %q, %v", written, err)
	}
	if read, err := parseMark(storedMark); err != nil || read != (mark{lsn: seen.lsn, fingerprint: seen.fingerprint(), fork: fork}) {
		t.Errorf("it is read as %+v, %v", read, err)
	}
}

func FuzzAMarkIsDamagedOrNamesACommit(f *testing.F) {
	for _, seed := range []string{storedMark, "0x0000002A00000B580003/01\tx", "start x", "00 x", " "} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		m, err := parseMark(source.Mark(text))
		if err != nil || text == "" {
			if m != (mark{}) {
				t.Errorf("%q gives %+v, %v", text, m, err)
			}
			return
		}
		written := strings.Join([]string{m.lsn.String(), m.fingerprint, m.fork}, " ")
		if again, err := parseMark(source.Mark(written)); err != nil || again != m || m.fingerprint == "" {
			t.Errorf("%q, written as %q, came back as %+v, %v", text, written, again, err)
		}
	})
}

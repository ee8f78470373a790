package cli

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func escapeInPieces(t *testing.T, text []byte, size int) string {
	t.Helper()
	var out strings.Builder
	e := &escaper{out: &out}
	for piece := range slices.Chunk(text, size) {
		if n, err := e.Write(piece); n != len(piece) || err != nil {
			t.Fatalf("wrote %d of %d bytes: %v", n, len(piece), err)
		}
	}
	return out.String()
}

func FuzzEscapedOutputIsSafeAndMeansTheSame(f *testing.F) {
	f.Add("仓库\u202e\u009b\x7f\x1b[2J\\\U000e0001é\r", uint8(0))
	f.Add("a\x9b\xe2\x80", uint8(2))
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		if shown := escapeInPieces(t, []byte(text+"\n"), int(size)+1); !utf8.ValidString(shown) || strings.ContainsFunc(shown, invisible) {
			t.Errorf("%q is shown as %q", text, shown)
		}
		encoded, err := json.Marshal(text)
		var decoded string
		if err == nil {
			err = json.Unmarshal([]byte(escapeInPieces(t, encoded, int(size)+1)), &decoded)
		}
		if err != nil || decoded != string([]rune(text)) {
			t.Errorf("%q is read back as %q (%v)", text, decoded, err)
		}
	})
}

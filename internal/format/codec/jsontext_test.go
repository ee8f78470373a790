package codec

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestJSONTextReadsBackWhereverItsSpecialCharactersFall(t *testing.T) {
	pieces := []string{"a", "plain text", strings.Repeat("long", 7), " ", "!", "#", "[", "]", "\x7f", `"`, `\`, "\x00", "\x1f", "\n", "ö", "語", "\uFFFD", "\uFFFF", "😀", "\xff"}
	random := rand.New(rand.NewPCG(1, 0))
	for range 20_000 {
		var text string
		for range random.IntN(8) {
			text += pieces[random.IntN(len(pieces))]
		}
		quoted, valid := appendJSONString(nil, []byte(text))
		var back string
		err := json.Unmarshal(quoted, &back)
		if err != nil || !utf8.Valid(quoted) || back != strings.ReplaceAll(text, "\xff", "\uFFFD") || valid != utf8.ValidString(text) {
			t.Fatalf("%q became %s, valid: %v (%v)", text, quoted, valid, err)
		}
	}
}
